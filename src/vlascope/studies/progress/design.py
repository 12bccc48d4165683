"""In what sense does the policy represent how far along it is?"""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from vlascope.studies.settings import Episodes, Finite, Margin, NamedPolicy
from vlascope.taps.sites import Capture

Part = Literal["interruptions", "counterfactual", "steerability", "alarms"]
Baseline = Literal["proprioception", "pixels", "untrained"]
Kind = Literal["noise", "blur", "occlusion", "lighting", "camera_shift", "moved_object", "wrong_instruction"]
STRENGTHS: dict[Kind, float] = {
    "noise": 0.2,
    "blur": 0.02,
    "occlusion": 0.45,
    "lighting": 0.6,
    "camera_shift": 0.15,
    "moved_object": 0.08,
    "wrong_instruction": 1,
}


@dataclass(frozen=True)
class Interruptions:
    episodes: Episodes = 40
    """Of each kind, over all tasks."""
    pause: Annotated[int, Field(ge=1)] = 40
    """Its length in steps."""
    setback: Annotated[int, Field(ge=1)] = 20
    """Its length in steps."""


@dataclass(frozen=True)
class Counterfactual:
    loss_weights: Annotated[tuple[Annotated[Finite, Field(gt=0)], ...], Field(min_length=1)] = (0.1, 0.3, 1, 3, 10)
    """λ, beside 0."""


@dataclass(frozen=True)
class Steerability:
    step: Annotated[Finite, Field(gt=0)] = 0.2
    """How much further on, in the label's units."""
    doses: Annotated[tuple[Annotated[Finite, Field(gt=0)], ...], Field(min_length=1)] = (1, 2, 4, 8)
    """Multiples of that step."""
    frames: Annotated[int, Field(ge=1)] = 8
    """Of each episode."""
    random_directions: Annotated[int, Field(ge=19, le=1000)] = 19
    """Of each kind."""


@dataclass(frozen=True)
class Alarms:
    episodes: Episodes = 40
    """Of each kind to test on, and as many to train the supervised detectors on."""
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """The false-alarm rate."""
    start: Annotated[int, Field(ge=1)] = 16
    """The step at which perturbations begin."""
    perturbations: Annotated[dict[Kind, Annotated[float, Field(gt=0, le=1)]], Field(min_length=1)] | None = None
    """From a kind to [its strength](progress.md#alarm). All when left out."""


@dataclass(frozen=True)
class Progress:
    episodes: Episodes = 20
    """For each task."""
    target: str = "remaining"
    """Any numeric label. The alarm always uses `remaining`."""
    captures: Annotated[tuple[Capture, ...], Field(min_length=1)] | None = None
    """Every token group of the backbone when left out. The verdicts and the other parts use the first, so that no
    choice is made on test episodes."""
    compare: tuple[NamedPolicy, ...] = ()
    """Other checkpoints, replayed on the same frames at the first capture."""
    baselines: tuple[Baseline, ...] = ("proprioception", "pixels", "untrained")
    """Beside the clock."""
    parts: tuple[Part, ...] | None = None
    """Beside level 1. They need a world. All that the experiment supports when left out."""
    interruptions: Interruptions = field(default_factory=Interruptions)
    """Pauses and setbacks, which tell time from advancement."""
    counterfactual: Counterfactual = field(default_factory=Counterfactual)
    """Level 2."""
    steerability: Steerability = field(default_factory=Steerability)
    """Level 3."""
    alarms: Alarms = field(default_factory=Alarms)
    """The read-out as an alarm."""
    margin: Margin = 0.1
    """The smallest effect of interest."""
