"""What shape do the policy's states take in its residual stream, and can its stated intent be written?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from vlascope.errors import UnsupportedError
from vlascope.studies.settings import Episodes, Margin, Positive
from vlascope.taps.sites import Capture

_DEFAULT_CAPTURE = Capture()


@dataclass(frozen=True)
class Interventions:
    """For a policy that writes a verb before each action."""

    scene: str = "overworld"
    """Where the vectors are built. The experiment needs at least one other scene."""
    layer: int | None = None
    """Where a verb's vector is added. Picked from those below the last when left out."""
    doses: Annotated[tuple[Positive, ...], Field(min_length=1, max_length=20)] = (0.25, 0.5, 1.0, 2.0)
    """Shares of the activation's norm."""
    episodes: Annotated[int, Field(ge=2, le=200)] = 20
    """Of each closed-loop arm. There are about 50 arms, and four more for each layer."""
    steps: Annotated[int, Field(ge=2, le=10_000)] = 200
    """Of each of those episodes, whatever happens in it."""
    frames: Annotated[int, Field(ge=1)] = 4
    """Of each episode, offline."""
    random_directions: Annotated[int, Field(ge=19, le=1000)] = 19
    """Of each kind, offline."""
    count_margin: Positive = 0.25
    """The smallest effect of interest, in blocks or kills an episode."""


@dataclass(frozen=True)
class Manifold:
    episodes: Episodes = 20
    """For each task. Interventions need at least 5."""
    label: str = "phase"
    """Any label that has states."""
    also: tuple[str, ...] = ()
    """Other labels to decode."""
    capture: Capture = _DEFAULT_CAPTURE
    """Where activations are read."""
    layer: int | None = None
    """The one that is drawn, and tested for dimension and shape. Three quarters of the way up when left out."""
    margin: Margin = 0.1
    """In R², in probability, in bridge density, or as a share of dimensions or of ticks."""
    interventions: Interventions | None = None
    """For a policy that writes a verb before each action."""

    def drawn_layer(self, captured: Sequence[int]) -> int:
        if self.layer is None:
            return captured[3 * len(captured) // 4]
        if self.layer not in captured:
            raise UnsupportedError(
                f"the manifold's layer {self.layer} is not among the captured layers {list(captured)}"
            )
        return self.layer
