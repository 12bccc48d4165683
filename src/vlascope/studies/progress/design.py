"""Can a linear probe read how far along the policy is?"""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from vlascope.studies.settings import Episodes, Margin, NamedPolicy
from vlascope.taps.sites import Capture


@dataclass(frozen=True)
class Progress:
    episodes: Episodes = 20
    target: str = "remaining"
    # The verdicts are about the first, so that no choice among them is made on test episodes.
    captures: Annotated[tuple[Capture, ...], Field(min_length=1)] = (Capture(),)
    compare: tuple[NamedPolicy, ...] = ()  # other checkpoints, replayed on the same episodes at the first capture
    margin: Margin = 0.1
