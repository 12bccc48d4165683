"""Which episodes are held out together."""

from typing import Literal

from vlascope.digests import seed_from
from vlascope.worlds.protocol import EpisodeKey

Role = Literal["fit", "pick", "test"]
FOLDS = 5
_ROLES: tuple[Role, ...] = ("fit", "fit", "pick", "test", "test")


def fold_of(task: int | str, initial_state: int) -> int:
    """Depends on nothing else, so adding episodes moves none, and each task is spread evenly over the folds."""
    return (seed_from("fold", str(task)) + initial_state) % FOLDS


def role_of(key: EpisodeKey) -> Role:
    """Things are fitted on some episodes, settings picked or calibrated on others, and both tested on the rest."""
    return _ROLES[fold_of(key.task, key.initial_state)]
