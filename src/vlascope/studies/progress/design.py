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
    episodes: Episodes = 40  # of each kind, over all tasks
    pause: Annotated[int, Field(ge=1)] = 40  # steps
    setback: Annotated[int, Field(ge=1)] = 20


@dataclass(frozen=True)
class Counterfactual:
    loss_weights: Annotated[tuple[Annotated[Finite, Field(gt=0)], ...], Field(min_length=1)] = (0.1, 0.3, 1, 3, 10)


@dataclass(frozen=True)
class Steerability:
    step: Annotated[Finite, Field(gt=0)] = 0.2  # further on, in the label's units
    doses: Annotated[tuple[Annotated[Finite, Field(gt=0)], ...], Field(min_length=1)] = (1, 2, 4, 8)
    frames: Annotated[int, Field(ge=1)] = 8
    random_directions: Annotated[int, Field(ge=19, le=1000)] = 19


@dataclass(frozen=True)
class Alarms:
    episodes: Episodes = 40  # of each kind to test on, and as many to train the supervised detectors on
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.05
    start: Annotated[int, Field(ge=1)] = 16
    perturbations: Annotated[dict[Kind, Annotated[float, Field(gt=0, le=1)]], Field(min_length=1)] | None = None


@dataclass(frozen=True)
class Progress:
    episodes: Episodes = 20
    target: str = "remaining"
    # Verdicts are about the first, so that no choice among them is made on test episodes. All of the backbone's token
    # groups when left out.
    captures: Annotated[tuple[Capture, ...], Field(min_length=1)] | None = None
    compare: tuple[NamedPolicy, ...] = ()  # other checkpoints, replayed on the same episodes at the first capture
    baselines: tuple[Baseline, ...] = ("proprioception", "pixels", "untrained")  # beside the clock
    parts: tuple[Part, ...] | None = None  # beside level 1; all that the experiment can support when left out
    interruptions: Interruptions = field(default_factory=Interruptions)
    counterfactual: Counterfactual = field(default_factory=Counterfactual)
    steerability: Steerability = field(default_factory=Steerability)
    alarms: Alarms = field(default_factory=Alarms)
    margin: Margin = 0.1
