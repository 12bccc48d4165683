"""Privileged servoing for the scripted experts. A move is a generator that yields one action a step."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from vlascope.worlds.libero.scene import Scene

Move = Iterator[np.ndarray]
Target = np.ndarray | Callable[[], np.ndarray]

OPEN, CLOSED = -1.0, 1.0
_POSITION_GAIN = 30  # action per metre
_TURN_GAIN = 2  # action per radian
_TOP_TURN = 0.5
_ALIGNED = 0.12  # radians


def xyz(x: float = 0, y: float = 0, z: float = 0) -> np.ndarray:
    return np.array([x, y, z], float)


def tilted(pitch: float = 0, yaw: float = 0) -> np.ndarray:
    """The hand's orientation, in degrees from pointing straight down."""
    return Rotation.from_euler("zx", [yaw, pitch], degrees=True).as_matrix() @ [[0, 1, 0], [1, 0, 0], [0, 0, -1]]


class Arm:
    def __init__(self, scene: Scene) -> None:
        self._data = scene.data
        self._grip_site = scene.robot.eef_site_id
        self.orientation = tilted()
        self.fingers = OPEN

    @property
    def hand(self) -> np.ndarray:
        return self._data.site_xpos[self._grip_site].copy()

    def body(self, thing: str) -> np.ndarray:
        return self._data.body(f"{thing}_1_main").xpos.copy()

    def site(self, name: str) -> np.ndarray:
        return self._data.site(name).xpos.copy()

    def joint(self, name: str) -> float:
        return float(self._data.joint(name).qpos[0])

    def go(self, target: Target, within: float = 0.008, patience: int = 45, speed: float = 1) -> Move:
        """Servo until the hand is close and aligned. With `within=0` it servos for all of `patience` steps."""
        for _ in range(patience):
            offset = (target() if callable(target) else target) - self.hand
            facing = self._data.site_xmat[self._grip_site].reshape(3, 3)
            turn = Rotation.from_matrix(self.orientation @ facing.T).as_rotvec()
            if np.linalg.norm(offset) < within and np.linalg.norm(turn) < _ALIGNED:
                return
            yield np.r_[_capped(offset * _POSITION_GAIN, speed), _capped(turn * _TURN_GAIN, _TOP_TURN), self.fingers]

    def bring(self, thing: str, target: np.ndarray, within: float, patience: int = 45, speed: float = 1) -> Move:
        """Servo the held thing, and not the hand, to the target."""
        return self.go(lambda: target + self.hand - self.body(thing), within, patience, speed)

    def close(self) -> Move:
        self.fingers = CLOSED
        return self.go(self.hand, within=0, patience=12)

    def release(self) -> Move:
        self.fingers = OPEN
        return self.go(self.hand, within=0, patience=8)


def _capped(vector: np.ndarray, limit: float) -> np.ndarray:
    return vector / max(1, np.abs(vector).max() / limit)
