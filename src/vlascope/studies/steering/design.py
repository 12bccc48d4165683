"""Does writing to the policy change what it does, in the way that was meant?"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from vlascope.analysis.folds import FOLDS
from vlascope.studies.settings import Finite, Margin, Name
from vlascope.taps.edits import Window
from vlascope.taps.sites import Capture

READ_OUT = "read_out"


@dataclass(frozen=True)
class Direction:
    """Toward higher values of a numeric label, toward one state of a label, or as a file has it."""

    label: str | None = None
    method: Literal["means", "probe"] = "means"
    toward: int | str | None = None
    away_from: int | str | None = None  # all other states when left out
    file: str | None = None

    def __post_init__(self) -> None:
        if (self.label is None) == (self.file is None):
            raise ValueError("give a label or a file, and not both")
        if self.toward is None and self.away_from is not None:
            raise ValueError("away_from needs toward")


@dataclass(frozen=True)
class FeedbackSettings:
    signal: str  # a measure of the action, or "read_out"
    target: Finite
    gain: Finite = 1.0


@dataclass(frozen=True)
class Target:
    direction: Direction
    outcome: str | None = None  # a measure of the action
    goal: int | None = None  # or the task that the policy should do instead
    decrease: bool = False
    edit: Literal["add", "clamp", "erase", "slide", "patch"] = "add"
    band: tuple[float, float] | None = None
    by: Finite | None = None
    doses: Annotated[tuple[Finite, ...], Field(min_length=1)] | None = None
    sites: Annotated[tuple[Capture, ...], Field(min_length=1)] = (Capture(),)
    together: bool = False  # edit all the sites at once, and not one at a time
    window: Window | None = None
    feedback: FeedbackSettings | None = None
    tasks: Annotated[tuple[int, ...], Field(min_length=1)] | None = None

    def __post_init__(self) -> None:
        rules = {
            "give an outcome or a goal, and not both": (self.outcome is None) != (self.goal is None),
            "decrease needs an outcome": self.goal is None or not self.decrease,
            "give a window or feedback, and not both": not (self.window and self.feedback),
            "`band` goes with `edit: clamp`, and the reverse": (self.band is None) != (self.edit == "clamp"),
            "a band's low end comes first": self.band is None or self.band[0] <= self.band[1],
            "`by` goes with `edit: slide`, and the reverse": (self.by is None) != (self.edit == "slide"),
            f"`edit: {self.edit}` needs a label, not a file": self.edit in ("add", "clamp") or not self.direction.file,
            "only `edit: add` can act `together`: the others change size from site to site": not self.together
            or self.edit == "add",
            "a dose of 0 is always run, so leave it out": 0 not in (self.doses or ()),
        }
        for rule, holds in rules.items():
            if not holds:
                raise ValueError(rule)

    @property
    def swept_doses(self) -> tuple[float, ...]:
        if self.doses or self.edit != "add":
            return self.doses or (1.0,)
        return tuple(-dose if self.decrease and not self.feedback else dose for dose in (0.1, 0.2, 0.4, 0.8, 1.6))


@dataclass(frozen=True)
class Steering:
    targets: Annotated[dict[Name, Target], Field(min_length=1)]
    episodes: Annotated[int, Field(ge=FOLDS)] = 20  # per task; with fewer, some role would have none
    frames: Annotated[int, Field(ge=1)] = 8  # of each episode, offline
    random_directions: Annotated[int, Field(ge=19, le=1000)] = 19  # of each kind
    random_arms: bool = True  # in closed loop too
    margin: Margin = 0.1
