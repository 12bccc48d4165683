"""What the engine needs from a simulator.

A `World` is a light description that planning can read. Its `Simulator` lives in a worker process.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from vlascope.digests import seed_from

Quality = Literal["reference", "draft"]
Observation = Mapping[str, np.ndarray]


@dataclass(frozen=True, order=True)
class EpisodeKey:
    """The source of all of an episode's randomness, so that episodes with one key are paired across arms."""

    task: int
    initial_state: int
    seed: int = 0

    def seed_for(self, *purpose: str | int) -> int:
        return seed_from(self.task, self.initial_state, self.seed, *purpose)


@dataclass(frozen=True)
class View:
    """The pictures that a policy or a video needs."""

    cameras: tuple[str, ...]  # observation names, such as "agentview_image"
    size: int  # pixels a side
    quality: Quality = "reference"
    memory: int = field(default=0, compare=False)  # earlier queries that the policy is shown again, with its replies


@dataclass(frozen=True)
class Measure:
    """A number that describes an action: one of its dimensions, or the length of several."""

    dimensions: tuple[int, ...]
    limit: float = 1.0  # beyond it, the simulator does no more

    def __call__(self, actions: np.ndarray) -> np.ndarray:
        values = np.asarray(actions)[..., list(self.dimensions)].clip(-self.limit, self.limit)
        return values[..., 0] if len(self.dimensions) == 1 else np.linalg.norm(values, axis=-1)


@dataclass(frozen=True)
class Task:
    instruction: str
    initial_states: int
    paraphrases: tuple[str, ...] = ()
    swapped_object: str | None = None  # the instruction with another object in it
    moves: tuple[str, ...] = ()  # the things that its goal is about
    scene: str | None = None  # in a world whose tasks ask for each verb in each scene
    verb: str | None = None


@dataclass(frozen=True)
class Moment:
    """An episode at its start, or after a step."""

    state: np.ndarray  # the simulator's own state vector
    pose: np.ndarray  # all that `Simulator.render` needs to draw this moment's observation
    sensors: Observation  # the observation, less the cameras that `render` draws
    goals: np.ndarray  # per task of the world: 1 met, 0 not met, -1 belongs to another scene
    labels: Mapping[str, float | str]  # privileged: never shown to the policy
    frames: Observation | None = None  # from an `ExternalWorld`, which cannot draw them again


class Episode(Protocol):
    moment: Moment

    def step(self, action: np.ndarray) -> Moment: ...

    def disturb(self, kind: str, strength: float, seed: int) -> None:
        """One of the world's `disturbances`. The next step shows it."""
        ...


class Simulator(Protocol):
    """Holds any number of episodes at once. None may influence another."""

    def start(self, key: EpisodeKey) -> Episode: ...

    def render(self, task: int, pose: np.ndarray, view: View) -> Observation: ...

    def upright(self, frame: np.ndarray) -> np.ndarray:
        """A frame turned the way that people look at it."""
        ...

    def renderer(self) -> str:
        """The name of what draws the frames. Raises `SimulatorError` on a machine that cannot draw."""
        ...


class World(Protocol):
    """A frozen dataclass whose fields are its settings in config."""

    @property
    def name(self) -> str:
        """Also selects a checkpoint's action statistics."""
        ...

    @property
    def tasks(self) -> Sequence[Task]: ...

    @property
    def step_limit(self) -> int: ...

    @property
    def labels(self) -> Mapping[str, tuple[str, ...] | None]:
        """Each label's states in their natural order, or None for a number."""
        ...

    @property
    def measures(self) -> Mapping[str, Measure]:
        """What steering can aim at."""
        ...

    @property
    def motion(self) -> tuple[int, ...]:
        """The numbers of an action that are zero when standing still, and negated to go back."""
        ...

    @property
    def disturbances(self) -> tuple[str, ...]:
        """Those of `lighting`, `camera_shift` and `moved_object` that its episodes can undergo."""
        ...

    @property
    def main_camera(self) -> str: ...

    @property
    def packages(self) -> tuple[str, ...]:
        """Distributions whose version can change an episode."""
        ...

    def simulator(self) -> Simulator: ...


@runtime_checkable
class ExternalWorld(Protocol):
    """A world on a game engine. A worker runs one episode at a time, and frames exist only as they were recorded."""

    environment: str  # the folder in envs/ whose Python runs it


def stored_view(view: View, world: World | None) -> View | None:
    """What the store files a policy's frames under. None for those that were recorded, and cannot be drawn again."""
    return None if world is None or isinstance(world, ExternalWorld) else view
