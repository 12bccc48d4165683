"""Expert demonstrations from freshly drawn layouts. No official initial state is among them."""

import functools
import itertools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.progress import track

from vlascope.digests import seed_from
from vlascope.engine.machine import Machine
from vlascope.errors import SimulatorError
from vlascope.policies.inputs import LIBERO_CAMERAS, frame, robot_state
from vlascope.policies.openvla.checkpoint import CHUNK
from vlascope.training.libero.arm import Arm
from vlascope.training.libero.experts import EXPERTS
from vlascope.training.libero.recipe import RENDER_SIZE, WORLD
from vlascope.worlds.libero.simulator import LiberoSimulator
from vlascope.worlds.opengl import painters_for
from vlascope.worlds.protocol import View
from vlascope.worlds.threads import single_threaded

STRIDE = 3  # steps between kept observations
ATTEMPTS = 20
JOINT_NOISE = 0.02  # radians: the official states have it, and a reset does not
MAX_DRIFT, KICK, KICK_RATE, NOISE_MEMORY = 0.15, 0.5, 0.02, 0.7
NOISE_SHARE = np.array([1, 1, 1, 0.2, 0.2, 0.2, 0])


@dataclass(frozen=True)
class Demonstration:
    task: int
    poses: np.ndarray  # [observation, pose]
    states: np.ndarray  # [observation, state]
    actions: np.ndarray  # [observation, chunk, action]


def collect(output: Path, per_task: int, seed: int, machine: Machine) -> None:
    """Save `frames`, `state`, `task` and `actions`, one row an observation."""
    numbers, tasks = zip(*itertools.product(range(per_task), range(len(EXPERTS))), strict=True)
    workers = machine.cores
    spawn = multiprocessing.get_context("spawn")
    renderers = painters_for(_simulator().renderer(), workers)
    with single_threaded(), ProcessPoolExecutor(workers, spawn) as physics, ProcessPoolExecutor(renderers, spawn) as gl:
        made = physics.map(demonstrate, tasks, numbers, itertools.repeat(seed))
        drawn = [(one, gl.submit(_draw, one)) for one in track(made, "Demonstrations", total=len(tasks))]
        arrays = {
            "frames": np.concatenate([frames.result() for _, frames in track(drawn, "Frames")]),
            "state": np.concatenate([one.states for one, _ in drawn]),
            "task": np.concatenate([np.full(len(one.states), one.task) for one, _ in drawn]),
            "actions": np.concatenate([one.actions for one, _ in drawn]),
        }
    np.savez(output, allow_pickle=False, **arrays)


def demonstrate(task: int, number: int, seed: int) -> Demonstration:
    for attempt in range(ATTEMPTS):
        if demonstration := attempt_demonstration(task, seed_from("demonstration", task, number, attempt, seed)):
            return demonstration
    raise SimulatorError(f"The expert for task {task} failed {ATTEMPTS} times in a row.")


def attempt_demonstration(task: int, seed: int) -> Demonstration | None:
    """The arm is pushed off course while the labels stay clean, so the clone learns to recover."""
    rng = np.random.default_rng(seed)
    start = _simulator().scene(task).reset(seed)
    start[1:8] += rng.normal(0, JOINT_NOISE, 7)
    episode = _simulator().start_from(task, start)
    drift, kick_rate = rng.uniform(0, MAX_DRIFT), rng.choice([0, KICK_RATE])
    noise = np.zeros(7)
    moments, actions, solved_at = [], [], None
    for action in itertools.islice(EXPERTS[task](Arm(episode.scene)), WORLD.step_limit):
        if solved_at is not None and len(actions) == solved_at + CHUNK:
            break
        moments.append(episode.moment)
        actions.append(action)
        size = NOISE_MEMORY * drift + KICK * (rng.random() < kick_rate)
        noise = NOISE_MEMORY * noise + size * NOISE_SHARE * rng.normal(size=7)
        if episode.step(np.clip(action + noise, -1, 1)).goals[task] == 1 and solved_at is None:
            solved_at = len(actions)
    if solved_at is None:
        return None
    actions += actions[-1:] * CHUNK
    kept = sorted({0, *range(rng.integers(STRIDE), solved_at, STRIDE)})
    return Demonstration(
        task,
        np.stack([moments[step].pose for step in kept]),
        np.stack([robot_state(moments[step].sensors) for step in kept]),
        np.array([actions[step : step + CHUNK] for step in kept]),
    )


def _draw(demonstration: Demonstration) -> np.ndarray:
    view = View(tuple(LIBERO_CAMERAS.values()), RENDER_SIZE, "draft")
    drawn = (_simulator().render(demonstration.task, pose, view) for pose in demonstration.poses)
    return np.array([[frame(frames, camera) for camera in view.cameras] for frames in drawn])


@functools.cache
def _simulator() -> LiberoSimulator:
    return LiberoSimulator(WORLD.suite)
