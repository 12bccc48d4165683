"""A world that costs nothing to step, and misbehaves on request. It offers LIBERO's observations."""

import os
import time
from dataclasses import dataclass

import numpy as np

from vlascope.worlds.protocol import Measure, Moment, Task

INSTRUCTIONS = ("turn on the stove", "put the bowl on the plate", "open the top drawer and put the bowl inside")


@dataclass(frozen=True)
class Toy:
    """An episode succeeds after `5 + 7 * initial_state + task` steps, whatever the policy does."""

    fault: str = ""  # in initial state 2: "raise", "exit", "hang", or "nan" for a sensor that is not a number
    delay: float = 0  # seconds that a start takes

    name = "libero_goal"
    tasks = tuple(Task(text, 50) for text in INSTRUCTIONS)
    step_limit = 30
    labels = {"phase": ("early", "late"), "height": None}  # noqa: RUF012
    measures = {"forward": Measure((0,)), "speed": Measure((0, 1, 2))}  # noqa: RUF012
    motion, disturbances = (0, 1, 2, 3, 4, 5), ()
    main_camera = "agentview_image"
    packages = ("numpy",)

    def simulator(self):
        return self

    def start(self, key):
        time.sleep(self.delay)
        return ToyEpisode(key, self.fault if key.initial_state == 2 else "")

    def render(self, task, pose, view):
        ramp = np.linspace(0, 1, view.size)[:, None, None] * pose[:3] * 40 + 9 * task
        return dict.fromkeys(view.cameras, (np.broadcast_to(ramp, (view.size, view.size, 3)) % 255).astype(np.uint8))

    def upright(self, frame):
        return frame

    def renderer(self):
        return "software toy"


class ToyEpisode:
    def __init__(self, key, fault):
        self.key, self.fault, self.steps = key, fault, 0
        self.position = np.random.default_rng(key.seed_for("layout")).normal(0, 0.1, 3)
        self.moment = self.look()

    def step(self, action):
        if self.fault == "raise":
            raise RuntimeError("the toy broke")
        if self.fault == "exit":
            os._exit(7)
        if self.fault == "hang":
            time.sleep(60)
        self.steps += 1
        self.position = self.position + 0.01 * action[:3]
        self.moment = self.look()
        return self.moment

    def look(self):
        goals = np.zeros(len(INSTRUCTIONS), np.int8)
        goals[self.key.task] = self.steps >= 5 + 7 * self.key.initial_state + self.key.task
        sensors = {
            "robot0_eef_pos": self.position + np.array([0, 0, np.nan if self.fault == "nan" else 1]),
            "robot0_eef_quat": np.array([1.0, 0, 0, 0]),
            "robot0_gripper_qpos": np.array([0.04, -0.04]),
        }
        labels = {"phase": "early" if self.steps < 8 else "late", "height": float(self.position[2])}
        return Moment(self.position, self.position, sensors, goals, labels)
