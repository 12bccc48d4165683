"""What Crafter and MineStudio share: scenes of blocks and mobs, three things to ask in each, and their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from vlascope.worlds import keyboard
from vlascope.worlds.protocol import Task

VERBS = APPROACH, MINE, KILL = "Approach", "Mine", "Kill"
PHASES = ("approach", "orient", "strike")
INITIAL_STATES = 1000  # each is a seeded layout


class Arena:
    """The part of the `World` protocol that follows from the keyboard and the labels."""

    main_camera = keyboard.CAMERA
    measures = keyboard.MEASURES
    motion = (keyboard.PITCH, keyboard.YAW)
    disturbances: tuple[str, ...] = ()
    labels: Mapping[str, tuple[str, ...] | None] = {
        "phase": PHASES,
        **dict.fromkeys(("angle", "distance", "blocks", "kills", "clicked")),
    }


def tasks_in(scenes: Mapping[str, tuple[str, str]]) -> tuple[Task, ...]:
    """For each scene's block and mob, a task for each verb. `scene_and_verb` undoes their order."""
    return tuple(
        Task(f"{verb} the {mob if verb == KILL else block}.", INITIAL_STATES, scene=scene, verb=verb)
        for scene, (block, mob) in scenes.items()
        for verb in VERBS
    )


def scene_and_verb(task: int) -> tuple[int, str]:
    return task // len(VERBS), VERBS[task % len(VERBS)]


@dataclass(frozen=True, order=True)
class Bearing:
    """How one target lies from the player. The least is the one that labels describe."""

    distance: float  # in blocks
    angle: float  # degrees from the crosshair
    in_reach: bool
    aimed_at: bool

    @property
    def phase(self) -> str:
        return PHASES[self.in_reach + (self.in_reach and self.aimed_at)]


@dataclass(frozen=True)
class Standing:
    """The state of an episode that goals and labels follow from."""

    blocks: Sequence[Bearing]
    mobs: Sequence[Bearing]
    mined: int
    killed: int
    clicked: bool  # on the tick before

    def goals(self, task: int, task_count: int) -> np.ndarray:
        goals = np.full(task_count, -1, np.int8)
        first = task - task % len(VERBS)
        faces_a_block = any(block.phase == "strike" for block in self.blocks)
        goals[first : first + len(VERBS)] = faces_a_block, self.mined > 0, self.killed > 0
        return goals

    def labels(self, task: int) -> dict[str, float | str]:
        targets = self.mobs if scene_and_verb(task)[1] == KILL else self.blocks
        struck = [target for target in targets if target.phase == "strike"]
        target = min(struck or targets, default=Bearing(np.nan, np.nan, False, False))
        counts = {"blocks": float(self.mined), "kills": float(self.killed), "clicked": float(self.clicked)}
        return {"phase": target.phase, "angle": float(target.angle), "distance": float(target.distance), **counts}
