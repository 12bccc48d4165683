"""The things that an edit can do. All but `Patch` move every token of the site alike, and so move its mean exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from unittest import mock

import numpy as np

from vlascope.errors import TapError
from vlascope.taps.edits import Operation, ReadOut, check_vector

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, eq=False)
class Add:
    """At dose 1 the change is as long as the site's mean activation. The direction's own length does not matter."""

    direction: np.ndarray

    def __post_init__(self) -> None:
        check_vector(self.direction, "A direction")

    def change(self, tokens: "Tensor", _step: int) -> "Tensor":
        return _unit(tokens, self.direction) * tokens.mean(dim=0).norm()


@dataclass(frozen=True, eq=False)
class Shift:
    """Adds a vector as it is, for a change that is meant in a read-out's units."""

    vector: np.ndarray

    def change(self, tokens: "Tensor", _step: int) -> "Tensor":
        return _like(tokens, self.vector)


@dataclass(frozen=True, eq=False)
class Clamp:
    """The smallest change that brings a read-out into a band, or to a value when `low` equals `high`."""

    read_out: ReadOut
    low: float
    high: float

    def __post_init__(self) -> None:
        if not self.low <= self.high:
            raise ValueError(f"A band cannot run from {self.low} to {self.high}.")

    def change(self, tokens: "Tensor", _step: int) -> "Tensor":
        weights = _like(tokens, self.read_out.weights)
        reading = tokens.mean(dim=0) @ weights + self.read_out.bias
        return (reading.clamp(self.low, self.high) - reading) * weights / weights.square().sum()


@dataclass(frozen=True, eq=False)
class Patch:
    """Puts in a donor run's tokens, from its latest query so far. Where their number differs, it puts in their mean."""

    donor: Sequence[np.ndarray]  # [token, hidden] for each of the donor's queries
    steps: Sequence[int] = (0,)  # and the policy step of each

    def __post_init__(self) -> None:
        if len(self.donor) != len(self.steps) or any(np.ndim(tokens) != 2 for tokens in self.donor):
            raise ValueError("A donor is a list of [token, hidden] arrays, with a step for each.")

    def change(self, tokens: "Tensor", step: int) -> "Tensor":
        donor = _like(tokens, self.donor[max(int(np.searchsorted(self.steps, step, "right")) - 1, 0)])
        return donor - tokens if donor.shape == tokens.shape else donor.mean(dim=0) - tokens.mean(dim=0)


@dataclass(frozen=True, eq=False)
class Erase:
    """LEACE (Belrose et al.): the smallest change after which no linear reader of the site's mean finds a concept."""

    origin: np.ndarray  # [hidden]
    readers: np.ndarray  # [rank, hidden]
    writers: np.ndarray  # [rank, hidden]

    @classmethod
    def fit(cls, activations: np.ndarray, concept: np.ndarray) -> "Erase":
        """From [step, hidden] activations and a number, or a class, for each step."""
        import torch

        # PyTorch 2.16 has no TorchScript, with which the library decorates two functions that LEACE never calls.
        with mock.patch.object(torch.jit, "script", lambda function: function, create=True):
            from concept_erasure import LeaceEraser

        concept = np.asarray(concept)
        if concept.dtype.kind in "iu" and len(np.unique(concept)) > 2:
            raise ValueError("Integers could be numbers or classes. Give `.astype(float)` or `.astype(str)`.")
        columns = concept[:, None] if concept.dtype.kind == "f" else concept[:, None] == np.unique(concept)
        if not columns.std(axis=0).all():
            raise ValueError("A concept that never varies cannot be erased.")
        standard = columns / columns.std(axis=0)  # the library ignores a covariance that is small in these units
        eraser = LeaceEraser.fit(
            torch.tensor(activations, dtype=torch.float64), torch.tensor(standard, dtype=torch.float64)
        )
        return cls(eraser.bias.numpy(), eraser.proj_right.numpy(), eraser.proj_left.numpy().T)

    def change(self, tokens: "Tensor", _step: int) -> "Tensor":
        centred = tokens.mean(dim=0) - _like(tokens, self.origin)
        return -(_like(tokens, self.readers) @ centred) @ _like(tokens, self.writers)


@dataclass(frozen=True, eq=False)
class Slide:
    """Moves along a curve from its nearest point, and keeps the activation's offset from the curve."""

    curve: np.ndarray  # [point, hidden], evenly spaced
    by: float  # a share of the curve's length; it stops at the ends

    def change(self, tokens: "Tensor", _step: int) -> "Tensor":
        curve, last = _like(tokens, self.curve), len(self.curve) - 1
        nearest = (curve - tokens.mean(dim=0)).norm(dim=1).argmin(dim=0, keepdim=True)  # a scalar index would wait
        place = (nearest.to(curve.dtype) + self.by * last).clamp(0, last)
        return (curve[place.floor().long()].lerp(curve[place.ceil().long()], place.frac()) - curve[nearest])[0]


@dataclass(frozen=True, eq=False)
class Redirect:
    """A control: a change as large as another operation's, in another direction."""

    operation: Operation
    direction: np.ndarray

    def change(self, tokens: "Tensor", step: int) -> "Tensor":
        return _unit(tokens, self.direction) * typical_size(self.operation.change(tokens, step))


@dataclass(frozen=True, eq=False)
class Own:
    """A user's operation with the digest of its maker's name and code, so that an episode's key covers those."""

    operation: Operation
    code: str

    def change(self, tokens: "Tensor", step: int) -> "Tensor":
        return self.operation.change(tokens, step)


def typical_size(change: "Tensor") -> "Tensor":
    """The root mean square, over tokens, of a change's length."""
    return change.square().sum(dim=-1).mean(dim=-1).sqrt()


def _like(tokens: "Tensor", array: np.ndarray) -> "Tensor":
    if np.shape(array)[-1] != tokens.shape[-1]:
        raise TapError(f"An edit is {np.shape(array)[-1]} wide, and the activations at its site {tokens.shape[-1]}.")
    return tokens.new_tensor(np.ascontiguousarray(array), device="cpu").to(tokens.device, non_blocking=True)


def _unit(tokens: "Tensor", direction: np.ndarray) -> "Tensor":
    direction = np.asarray(direction, float)  # the norm overflows in float16
    return _like(tokens, direction / np.linalg.norm(direction))
