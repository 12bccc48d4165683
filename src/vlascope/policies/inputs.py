"""An observation's frames and robot state, as the fine-tunes read them."""

import numpy as np

from vlascope.errors import CheckpointError
from vlascope.worlds.protocol import Observation

LIBERO_CAMERAS = {"agentview": "agentview_image", "wrist": "robot0_eye_in_hand_image"}
STATE = "observation.state"


def frame(observation: Observation, camera: str) -> np.ndarray:
    """robosuite's `<camera>_image` is turned half way round, as in every fine-tune's data. A data set's is not."""
    image = _read(observation, camera)
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
        raise ValueError(f"{camera} must be uint8 [height, width, 3], not {image.dtype} {list(image.shape)}.")
    return image[::-1, ::-1] if camera.endswith("_image") and "." not in camera else image


def camera_group(camera: str) -> str:
    """The name of a camera's token group."""
    groups = {name: group for group, name in LIBERO_CAMERAS.items()}
    return groups.get(camera, f"{camera.rpartition('.')[2]}_camera")


def robot_state(observation: Observation, size: int = 8) -> np.ndarray:
    """A data set's own state, or else LIBERO's: the hand's position (3), its axis-angle (3) and the fingers (2)."""
    if STATE in observation:
        state = np.asarray(observation[STATE])
    else:
        *axis, w = _read(observation, "robot0_eef_quat")
        w = np.clip(w, -1, 1)  # never flipped when negative: the checkpoints were trained on the long way round
        sine = np.sqrt(1 - w * w)
        rotation = np.array(axis) * 2 * np.arccos(w) / sine if sine else np.zeros(3)
        state = np.r_[_read(observation, "robot0_eef_pos"), rotation, _read(observation, "robot0_gripper_qpos")]
    if state.shape != (size,):
        raise CheckpointError(
            f"The checkpoint's statistics are for a state of {size} numbers, and this robot's has {state.size}. "
            "It was trained for another robot."
        )
    return state


def _read(observation: Observation, name: str) -> np.ndarray:
    if name not in observation:
        raise CheckpointError(
            f"The policy reads {name!r}, but the observation has only: {', '.join(observation)}. "
            "The checkpoint's `cameras` setting gives a camera another name."
        )
    return np.asarray(observation[name])
