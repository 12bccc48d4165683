"""What the interventions push for, under which task, and what they count."""

from dataclasses import dataclass

from vlascope.worlds.arenas import APPROACH, KILL, MINE

CONSTANT, RANDOM_CONSTANT, FORCED, DOSED = "constant", "random, constant", "forced as text", "other dose"


@dataclass(frozen=True)
class Push:
    name: str
    phase: str  # of its site
    under: str  # the verb of a task that does not ask for it
    outcome: str
    sign: int = 1  # of the change in the outcome that would be success


CADENCE = Push("cadence", "click", KILL, "toggles")
VERB_PUSHES = (
    Push(MINE, "verb", APPROACH, "blocks"),
    Push(KILL, "verb", APPROACH, "kills"),
    Push(APPROACH, "verb", MINE, "blocks", -1),
)
TRANSFERRED = VERB_PUSHES[0]
PUSHES = {push.name: push for push in (*VERB_PUSHES, CADENCE)}
