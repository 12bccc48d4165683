"""The robot's state as the LIBERO fine-tunes read it."""

import numpy as np

from vlascope.errors import CheckpointError
from vlascope.worlds.protocol import Observation


def robot_state(observation: Observation) -> np.ndarray:
    """The hand's position (3), its axis-angle (3) and the finger positions (2)."""
    *axis, w = read(observation, "robot0_eef_quat")
    w = np.clip(w, -1, 1)  # never flipped when negative: the checkpoints were trained on the long way round
    sine = np.sqrt(1 - w * w)
    rotation = np.array(axis) * 2 * np.arccos(w) / sine if sine else np.zeros(3)
    return np.concatenate([read(observation, "robot0_eef_pos"), rotation, read(observation, "robot0_gripper_qpos")])


def read(observation: Observation, name: str) -> np.ndarray:
    if name not in observation:
        raise CheckpointError(f"The policy reads {name!r}, but the observation has only: {', '.join(observation)}.")
    return np.asarray(observation[name])
