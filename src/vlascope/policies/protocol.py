"""What the engine needs from a family of policies.

A `Checkpoint` is a light description that planning can read. Its `Adapter` holds the weights.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np

from vlascope.taps.sites import Stream
from vlascope.worlds.protocol import Observation, View

if TYPE_CHECKING:
    from vlascope.taps.hooks import Hooks

DType = Literal["float32", "bfloat16"]


@dataclass(frozen=True)
class Prompt:
    """Text for a policy.

    An `instruction` goes into the family's template, `bare` text into its turn markers alone, and `raw` text is
    tokenised as it stands.
    """

    text: str
    style: Literal["instruction", "bare", "raw"] = "instruction"


@dataclass(frozen=True)
class Query:
    observation: Observation
    prompt: Prompt
    noise_seed: int = 0  # the only randomness that a policy may use


@dataclass(frozen=True)
class Response:
    actions: np.ndarray  # [row, chunk, action], ready for the simulator
    tokens: np.ndarray  # [row, token] generated ids; none for a policy that generates no text


@dataclass(frozen=True)
class BatchShape:
    """At one padded shape, a row's result does not depend on the other rows."""

    rows: int
    prompt_tokens: int


class Adapter(Protocol):
    def prompt_length(self, prompt: Prompt) -> int: ...

    def respond(self, queries: Sequence[Query], prompt_tokens: int, hooks: "Hooks") -> Response:
        """Pad each prompt to `prompt_tokens`, and pass every block's output through `hooks`."""
        ...


class Checkpoint(Protocol):
    @property
    def folder(self) -> Path: ...

    @property
    def view(self) -> View:
        """The pictures that the policy reads."""
        ...

    @property
    def streams(self) -> Mapping[str, Stream]: ...

    @property
    def worlds(self) -> tuple[str, ...]:
        """The names of the worlds that it has action statistics for."""
        ...

    def load(self, world: str, device: str, dtype: DType) -> Adapter: ...
