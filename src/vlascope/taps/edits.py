"""An edit: what to do at a site, how strongly, and when. It means the same offline and in closed loop."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from vlascope.taps.sites import Site
from vlascope.worlds.protocol import Measure, Observation

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, eq=False)
class Turn:
    """An earlier query of a policy that is shown its own past."""

    observation: Observation
    reply: str


@dataclass(frozen=True, eq=False)
class History:
    """What a query knows of its episode so far."""

    step: int = 0  # policy steps that have been taken
    action: np.ndarray | None = None  # the last one taken
    means: tuple[np.ndarray, ...] = ()  # for each edit, its site's mean at the last query, before any change
    turns: tuple[Turn, ...] = ()  # the oldest first


class Operation(Protocol):
    def change(self, tokens: "Tensor", step: int) -> "Tensor":
        """What to add to one row's [token, hidden] activations in float32: as much again, or one [hidden] for all."""
        ...


class Schedule(Protocol):
    def strength(self, step: int, action: np.ndarray | None, mean: np.ndarray | None) -> float:
        """A factor on the dose. `action` and the site's `mean` are the previous ones, and None at the start."""
        ...


@dataclass(frozen=True)
class Constant:
    def strength(self, *_: object) -> float:
        return 1.0


@dataclass(frozen=True)
class Window:
    """Acts on the queries from policy step `start` until before `stop`."""

    start: int
    """The first policy step."""
    stop: int
    """The step after the last."""

    def __post_init__(self) -> None:
        if not 0 <= self.start < self.stop:
            raise ValueError("a window must start at step 0 or later, and stop after that")

    def strength(self, step: int, *_: object) -> float:
        return float(self.start <= step < self.stop)


@dataclass(frozen=True)
class Oppose:
    """Pushes toward a button after a step without it, and away from it after a step with it."""

    button: Measure

    def strength(self, _step: int, action: np.ndarray | None, *_: object) -> float:
        return -1.0 if action is not None and self.button(action) > 0.5 else 1.0


@dataclass(frozen=True, eq=False)
class ReadOut:
    """A linear reading of a site's mean, such as a probe's."""

    weights: np.ndarray
    bias: float = 0.0

    def __post_init__(self) -> None:
        check_vector(self.weights, "A read-out's weights")

    def __call__(self, mean: np.ndarray) -> np.ndarray:
        # In the activations' precision, or a whole layer would be copied to match the weights.
        return mean @ np.asarray(self.weights, np.result_type(np.asarray(mean), np.float32)) + self.bias


@dataclass(frozen=True, eq=False)
class Feedback:
    """Pushes in proportion to how far the last action or read-out fell short of `target`, by at most one dose."""

    signal: Measure | ReadOut
    target: float
    gain: float = 1.0

    def strength(self, _step: int, action: np.ndarray | None, mean: np.ndarray | None) -> float:
        previous = mean if isinstance(self.signal, ReadOut) else action
        return 0.0 if previous is None else float(np.clip(self.gain * (self.target - self.signal(previous)), -1, 1))


@dataclass(frozen=True, eq=False)
class Edit:
    site: Site
    operation: Operation
    dose: float = 1.0  # a factor on the operation's change: 0 does nothing, and -1 the opposite
    schedule: Schedule = Constant()

    def __post_init__(self) -> None:
        if not np.isfinite(self.dose):
            raise ValueError(f"A dose must be finite, not {self.dose}.")


@dataclass(frozen=True, eq=False)
class Landing:
    """What an edit really did to one query. Sizes are a token's typical change, over the norm of `before`."""

    before: np.ndarray  # the site's mean
    after: np.ndarray  # the same, once the change was rounded to the policy's precision
    intended: float
    landed: float


def check_vector(vector: np.ndarray, name: str) -> None:
    if np.ndim(vector) != 1 or not np.isfinite(vector).all() or not np.any(vector):
        raise ValueError(f"{name} must be one vector of finite numbers that are not all zero.")
