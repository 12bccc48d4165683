"""Does writing to the policy change what it does, in the way that was meant?"""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from vlascope.analysis.folds import FOLDS
from vlascope.studies.settings import IMPORT_PATH, Finite, Margin, Name
from vlascope.taps.edits import Window
from vlascope.taps.sites import Capture

READ_OUT = "read_out"
_OF_A_LABEL = ("erase", "slide", "patch")
EDITS = ("add", "clamp", *_OF_A_LABEL)


@dataclass(frozen=True)
class Direction:
    """Toward higher values of a numeric label, toward one state of a label, or as a file has it."""

    label: str | None = None
    """The world's or your own, a measure of the action, `remaining` or `task`."""
    method: Literal["means", "probe"] = "means"
    """A difference of means, or a ridge probe's weights."""
    toward: int | str | None = None
    """One state of the label."""
    away_from: int | str | None = None
    """Another. All other states when left out."""
    file: str | None = None
    """In place of a label: as saved by `numpy.save`, with the shape `(hidden,)` or `(layers, hidden)`."""

    def __post_init__(self) -> None:
        if (self.label is None) == (self.file is None):
            raise ValueError("give a label or a file, and not both")
        if self.toward is None and self.away_from is not None:
            raise ValueError("away_from needs toward")


@dataclass(frozen=True)
class FeedbackSettings:
    signal: str
    """A measure of the action, or `read_out`."""
    target: Finite
    """The value to hold it at."""
    gain: Finite = 1.0
    """The dose's factor for each unit of shortfall."""


@dataclass(frozen=True)
class Target:
    direction: Direction
    """[Where the edit points](steering.md#in-config)."""
    outcome: str | None = None
    """A measure of the action to increase. In LIBERO: `speed`, `turning`, `closing`, `forward`, `leftward`,
    `upward`."""
    goal: int | None = None
    """In place of `outcome`: the task that the policy should do instead."""
    decrease: bool = False
    """Aim to lower the outcome."""
    edit: str = "add"
    """The [operation](steering.md#operations): `add`, `clamp`, `erase`, `slide`, `patch`, or
    [your own](extending.md#an-edit) as `module:name`."""
    band: tuple[float, float] | None = None
    """For `clamp`: the read-out's lowest and highest value."""
    by: Finite | None = None
    """For `slide`: a share of the spline's length."""
    doses: Annotated[tuple[Finite, ...], Field(min_length=1)] | None = None
    """When left out, 0.1, 0.2, 0.4, 0.8 and 1.6 for `add`, negated for a decrease without feedback, and 1 for the
    others."""
    sites: Annotated[tuple[Capture, ...], Field(min_length=1)] = (Capture(),)
    """A capture that lists no layers takes every one that can affect the action."""
    together: bool = False
    """Edit all the sites at once, and not one at a time. Only for `add`."""
    window: Window | None = None
    """Act only on the queries in these steps."""
    feedback: FeedbackSettings | None = None
    """Scale the dose by how far a signal is from its target."""
    tasks: Annotated[tuple[int, ...], Field(min_length=1)] | None = None
    """Where it is steered: all but the goal when left out. Directions are fitted on all of the experiment's tasks."""

    def __post_init__(self) -> None:
        rules = {
            f"`edit` must be {', '.join(EDITS)}, or module:name": self.edit in EDITS or self.is_own,
            "give an outcome or a goal, and not both": (self.outcome is None) != (self.goal is None),
            "decrease needs an outcome": self.goal is None or not self.decrease,
            "give a window or feedback, and not both": not (self.window and self.feedback),
            "`band` goes with `edit: clamp`, and the reverse": (self.band is None) != (self.edit == "clamp"),
            "a band's low end comes first": self.band is None or self.band[0] <= self.band[1],
            "`by` goes with `edit: slide`, and the reverse": (self.by is None) != (self.edit == "slide"),
            f"`edit: {self.edit}` needs a label, not a file": self.edit not in _OF_A_LABEL or not self.direction.file,
            "only `edit: add` can act `together`: the others change size from site to site": not self.together
            or self.edit == "add",
            "a dose of 0 is always run, so leave it out": 0 not in (self.doses or ()),
        }
        for rule, holds in rules.items():
            if not holds:
                raise ValueError(rule)

    @property
    def is_own(self) -> bool:
        return bool(re.fullmatch(IMPORT_PATH, self.edit))

    @property
    def swept_doses(self) -> tuple[float, ...]:
        if self.doses or self.edit != "add":
            return self.doses or (1.0,)
        return tuple(-dose if self.decrease and not self.feedback else dose for dose in (0.1, 0.2, 0.4, 0.8, 1.6))


@dataclass(frozen=True)
class Steering:
    targets: Annotated[dict[Name, Target], Field(min_length=1)]
    """By name."""
    episodes: Annotated[int, Field(ge=FOLDS)] = 20
    """Unsteered, for each task. With fewer, fitting, picking or testing would have none."""
    frames: Annotated[int, Field(ge=1)] = 8
    """Of each episode, edited offline."""
    random_directions: Annotated[int, Field(ge=19, le=1000)] = 19
    """Of each kind."""
    random_arms: bool = True
    """Also run random directions in closed loop."""
    margin: Margin = 0.1
    """The smallest effect of interest."""
