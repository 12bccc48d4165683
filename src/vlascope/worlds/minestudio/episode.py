"""An episode in Minecraft. The engine names no target under the crosshair, so labels come from the scene's layout."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from vlascope.errors import SimulatorError
from vlascope.worlds import keyboard
from vlascope.worlds.arenas import Bearing, Standing
from vlascope.worlds.minestudio.scenes import Layout, Scene
from vlascope.worlds.protocol import Moment

SETTLING_TICKS = 30
EYE_HEIGHT, HALF_SIZE = 1.62, 0.5
BLOCK_REACH, MOB_REACH = 4.5, 3.0  # from the eye to the target's surface
_POSE = ("x", "y", "z", "pitch", "yaw")


@contextlib.contextmanager
def engine_faults(doing: str) -> Iterator[None]:
    """A lost engine surfaces from MineStudio as any of several unrelated exceptions."""
    try:
        yield
    except (OSError, EOFError, RuntimeError, TypeError, AttributeError, KeyError, SystemExit) as error:
        raise SimulatorError(
            f"Minecraft's engine failed to {doing} ({type(error).__name__}: {error}). "
            "Its own log is under results/logs/minestudio."
        ) from error


class MineStudioEpisode:
    def __init__(self, sim: Any, scene: Scene, layout: Layout, task: int, task_count: int) -> None:
        self._sim, self._scene, self._task, self._task_count = sim, scene, task, task_count
        self._blocks, self._mobs = [*layout.blocks], [*layout.mobs]
        for _ in range(SETTLING_TICKS):
            info = self._tick(sim.noop_action())
        if not np.allclose(
            [info["player_pos"][axis] for axis in "xyz"], np.add(scene.position, (0.5, 0, 0.5)), atol=0.6
        ):
            raise SimulatorError(f"The scene was not built: the player is at {info['player_pos']}, not on its floor.")
        self._at_start = self._counts(info)  # they are running totals
        self.moment = self._look(info, clicked=False)

    def step(self, action: np.ndarray) -> Moment:
        buttons, command = keyboard.pressed(action), self._sim.noop_action()
        command |= {button: int(button in buttons) for button in keyboard.BUTTONS if button in command}
        command["camera"] = np.array([action[keyboard.PITCH], action[keyboard.YAW]])
        self.moment = self._look(self._tick(command), "attack" in buttons)
        return self.moment

    def disturb(self, kind: str, strength: float, seed: int) -> None:  # noqa: ARG002 (it has none)
        raise ValueError(f"MineStudio has no disturbance {kind!r}.")

    def _tick(self, command: Mapping[str, Any]) -> Mapping[str, Any]:
        with engine_faults("take a step"):
            *_, ended, _, info = self._sim.step(command)
            if "error" in info or ended:  # with an error, the frame is random noise
                raise RuntimeError(info.get("error", "it ended the mission"))
        return info

    def _counts(self, info: Mapping[str, Any]) -> np.ndarray:
        mined, killed = info["mine_block"].get(self._scene.block, 0), info["kill_entity"].get(self._scene.mob, 0)
        return np.array([mined, killed], int)

    def _look(self, info: Mapping[str, Any], clicked: bool) -> Moment:
        pose = np.array([info["player_pos"][name] for name in _POSE], float)
        mined, killed = (self._counts(info) - self._at_start).tolist()
        for targets, left in ((self._blocks, self._scene.blocks - mined), (self._mobs, self._scene.mobs - killed)):
            while len(targets) > max(left, 0):  # the one that went is the one nearest the crosshair
                del targets[np.argmin([bearing(pose, target, 0).angle for target in targets])]
        blocks = [bearing(pose, block, BLOCK_REACH) for block in self._blocks]
        standing = Standing(blocks, [bearing(pose, mob, MOB_REACH) for mob in self._mobs], mined, killed, clicked)
        goals, frames = standing.goals(self._task, self._task_count), {keyboard.CAMERA: info["pov"].copy()}
        return Moment(pose, pose, {}, goals, standing.labels(self._task), frames)


def bearing(pose: np.ndarray, target: np.ndarray, reach: float) -> Bearing:
    """At a yaw of 0 Minecraft looks along +z, and a positive pitch looks down."""
    pitch, yaw = np.radians(pose[3:])
    gaze = np.array([-np.sin(yaw) * np.cos(pitch), -np.sin(pitch), np.cos(yaw) * np.cos(pitch)])
    offset = target - pose[:3] - (0, EYE_HEIGHT, 0)
    distance = float(np.linalg.norm(offset))
    angle = np.arctan2(np.linalg.norm(np.cross(gaze, offset)), gaze @ offset)
    aimed_at = bool(angle <= np.arctan2(HALF_SIZE, distance - HALF_SIZE))
    return Bearing(distance, float(np.degrees(angle)), distance - HALF_SIZE <= reach, aimed_at)
