"""A LIBERO suite under the evaluation protocol of OpenVLA."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from vlascope.worlds.libero import files
from vlascope.worlds.libero.paraphrases import PARAPHRASES, SWAPPED_OBJECTS
from vlascope.worlds.protocol import Measure, Simulator, Task

STEP_LIMITS = {"libero_spatial": 220, "libero_object": 280, "libero_goal": 300, "libero_10": 520, "libero_90": 400}
INITIAL_STATES = 50
PHASES = ("reach", "grasp", "carry", "place")


@dataclass(frozen=True)
class Libero:
    suite: Literal["libero_spatial", "libero_object", "libero_goal", "libero_10", "libero_90"] = "libero_goal"
    """One of LIBERO's five."""
    max_steps: int | None = None
    """Policy steps in an episode, up to 10,000. The suite's usual limit when left out."""

    main_camera = "agentview_image"
    motion = (0, 1, 2, 3, 4, 5)
    disturbances = ("lighting", "camera_shift", "moved_object")
    packages = ("hf-libero", "robosuite", "mujoco")

    def __post_init__(self) -> None:
        if self.max_steps is not None and not 1 <= self.max_steps <= 10_000:
            raise ValueError("max_steps must be between 1 and 10000")

    @property
    def name(self) -> str:
        return self.suite

    @property
    def tasks(self) -> tuple[Task, ...]:
        return _tasks(self.suite)

    @property
    def step_limit(self) -> int:
        return self.max_steps or STEP_LIMITS[self.suite]

    @property
    def labels(self) -> Mapping[str, tuple[str, ...] | None]:
        return {"phase": PHASES, "distance": None, "gripper": None, "subgoals": None, "advancement": None}

    @property
    def measures(self) -> Mapping[str, Measure]:
        moves = {"forward": (0,), "leftward": (1,), "upward": (2,), "speed": (0, 1, 2), "turning": (3, 4, 5)}
        return {name: Measure(dimensions) for name, dimensions in (moves | {"closing": (6,)}).items()}

    def simulator(self) -> Simulator:
        from vlascope.worlds.libero.simulator import LiberoSimulator

        return LiberoSimulator(self.suite)


def instruction_of(task_name: str) -> str:
    return re.sub(r"^.*SCENE\d+_", "", task_name).replace("_", " ")


@functools.cache
def _tasks(suite: str) -> tuple[Task, ...]:
    instructions = map(instruction_of, files.task_names(suite))
    return tuple(
        Task(
            text, INITIAL_STATES, PARAPHRASES.get(text, ()), SWAPPED_OBJECTS.get(text), files.goal_subjects(suite, task)
        )
        for task, text in enumerate(instructions)
    )
