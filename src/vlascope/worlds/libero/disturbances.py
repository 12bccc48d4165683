"""Changes to a scene in mid-episode. All are part of a pose, so they can be drawn again."""

import numpy as np

from vlascope.worlds.libero.scene import Scene
from vlascope.worlds.libero.stock import mujoco

_DIRECTIONS = 12


def disturb(scene: Scene, kind: str, strength: float, target: int, seed: int) -> None:
    """`target` is the body that the task is about. Strengths are the share of light lost, or metres."""
    model, rng = scene.model, np.random.default_rng(seed)
    if kind == "lighting":
        for light in scene.lights():
            light *= 1 - strength
    elif kind == "camera_shift":
        direction = rng.normal(size=3)
        model.cam_pos[model.camera("agentview").id] += strength * direction / np.linalg.norm(direction)
    elif kind == "moved_object":
        _move(scene, model.body_rootid[target], strength, rng)
    else:
        raise ValueError(f"LIBERO has no disturbance {kind!r}")


def _move(scene: Scene, body: int, distance: float, rng: np.random.Generator) -> None:
    """Sideways, in the first of some directions that does not push it into anything, or else the least."""
    model, data = scene.model, scene.data
    joint = model.body_jntadr[body]
    is_free = joint >= 0 and model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_FREE
    place = data.qpos[model.jnt_qposadr[joint] :][:2] if is_free else model.body_pos[body, :2]
    angles = 2 * np.pi * (rng.random() + np.arange(_DIRECTIONS) / _DIRECTIONS)
    candidates = place + distance * np.c_[np.cos(angles), np.sin(angles)]

    def overlap(candidate: np.ndarray) -> float:
        place[:] = candidate
        mujoco.mj_fwdPosition(model, data)
        return max(-float(data.contact.dist.min(initial=0)), 0.002)  # resting contacts overlap by less

    place[:] = min(candidates, key=overlap)
