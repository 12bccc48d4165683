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

    scene: str = "overworld"  # where the vectors are built
    layer: int | None = None  # where a verb's vector is added; picked from those below the last when left out
    doses: Annotated[tuple[Positive, ...], Field(min_length=1, max_length=20)] = (0.25, 0.5, 1.0, 2.0)
    episodes: Annotated[int, Field(ge=2, le=200)] = 20  # of each arm
    steps: Annotated[int, Field(ge=2, le=10_000)] = 200  # of each of those, whatever happens in it
    frames: Annotated[int, Field(ge=1)] = 4  # of each episode, offline
    random_directions: Annotated[int, Field(ge=19, le=1000)] = 19  # of each kind, offline
    count_margin: Positive = 0.25  # blocks or kills an episode


@dataclass(frozen=True)
class Manifold:
    episodes: Episodes = 20
    label: str = "phase"
    also: tuple[str, ...] = ()  # other labels to decode
    capture: Capture = _DEFAULT_CAPTURE
    layer: int | None = None  # the one that is drawn; three quarters of the way up when left out
    margin: Margin = 0.1
    interventions: Interventions | None = None

    def drawn_layer(self, captured: Sequence[int]) -> int:
        if self.layer is None:
            return captured[3 * len(captured) // 4]
        if self.layer not in captured:
            raise UnsupportedError(
                f"the manifold's layer {self.layer} is not among the captured layers {list(captured)}"
            )
        return self.layer
