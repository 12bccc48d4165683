"""Which episodes are held out together."""

from vlascope.digests import seed_from

FOLDS = 5


def fold_of(task: int | str, initial_state: int) -> int:
    """Depends on nothing else, so adding episodes moves none, and each task is spread evenly over the folds."""
    return (seed_from("fold", str(task)) + initial_state) % FOLDS
