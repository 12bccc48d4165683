"""What the engine needs from a family of policies.

A `Checkpoint` is a light description that planning can read. Its `Adapter` holds the weights.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from vlascope.policies.sources import Source
from vlascope.policies.spec import DType, PolicySpec
from vlascope.taps.edits import Edit, History, Landing
from vlascope.taps.sites import Stream
from vlascope.worlds.protocol import Observation, View

if TYPE_CHECKING:
    from vlascope.taps.hooks import Hooks


@dataclass(frozen=True)
class Prompt:
    """Text for a policy.

    An `instruction` goes into the family's template, `bare` text into its turn markers alone, and `raw` text is
    tokenised as it stands.
    """

    text: str
    style: Literal["instruction", "bare", "raw"] = "instruction"
    # For a policy that writes a Chain of Action, text that is put in its mouth:
    verb: str | None = None
    alternate_clicks: bool = False  # a click on each tick that follows one without


@dataclass(frozen=True)
class Query:
    observation: Observation
    prompt: Prompt
    noise_seed: int = 0  # the only randomness that a policy may use
    edits: tuple[Edit, ...] = ()
    history: History = History()  # noqa: RUF009 (frozen)
    reply: str | None = None  # one that was recorded, for a policy to read again in place of writing its own
    prepared: Any = None  # what an adapter's optional `prepare(observation)` gave, on another thread


@dataclass(frozen=True)
class Response:
    actions: np.ndarray  # [row, chunk, action], ready for the simulator
    tokens: np.ndarray  # [row, token] generated ids; none for a policy that generates no text
    strays: np.ndarray  # [row] how many of those are not action tokens; for a reply, 1 if it is malformed
    landings: Sequence[tuple[Landing, ...]] = ()  # for each row and edit; an adapter leaves this to its caller
    stated: Mapping[str, np.ndarray] = field(default_factory=dict)  # [row] what it wrote: `reply`, and its chances

    @classmethod
    def of_actions(cls, actions: np.ndarray) -> "Response":
        return cls(actions, np.zeros((len(actions), 0), np.int64), np.zeros(len(actions), np.int64))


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
    """Built as `Family(spec, source, locate)`, from the small files alone and without importing PyTorch."""

    spec: PolicySpec
    sources: tuple[Source, ...]  # its own first, then those that it borrows a tokenizer or processors from
    view: View  # the pictures that the policy reads
    streams: Mapping[str, Stream]
    worlds: tuple[str, ...]  # the names of its sets of action statistics, if they have names
    dtype: DType  # what its makers evaluate it in
    acts: bool  # a bare backbone can only replay
    environment: str  # the folder in envs/ whose Python can load it

    def load(self, statistics: str | None, device: str, dtype: DType) -> Adapter: ...
