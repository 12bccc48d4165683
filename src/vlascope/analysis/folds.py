"""Which episodes are held out together."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from vlascope.digests import seed_from
from vlascope.errors import TooFewEpisodesError
from vlascope.worlds.protocol import EpisodeKey

Role = Literal["fit", "pick", "test"]
FOLDS, _INNER_FOLDS = 5, 4
ROLES: tuple[Role, ...] = ("fit", "fit", "pick", "test", "test")


def fold_of(task: int | str, initial_state: int) -> int:
    """Depends on nothing else, so adding episodes moves none, and each task is spread evenly over the folds."""
    return (seed_from("fold", str(task)) + initial_state) % FOLDS


def role_of(key: EpisodeKey) -> Role:
    """Things are fitted on some episodes, settings picked or calibrated on others, and both tested on the rest."""
    return ROLES[fold_of(key.task, key.initial_state)]


def inner_folds(episodes: Iterable[int]) -> np.ndarray:
    """From each step's episode, for choosing a penalty or a layer among these steps alone."""
    places: dict[int, int] = {}  # not pandas' factorize, as planning imports this module
    order = np.array([places.setdefault(episode, len(places)) for episode in episodes])
    if len(places) < 3:
        raise TooFewEpisodesError("Fewer than three episodes that have the label are left to fit a probe on.")
    return order % _INNER_FOLDS
