"""The progress bar of long jobs."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn


@contextlib.contextmanager
def progress_bar(things: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function that counts finished things. Any thread may call it."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as progress:
        task = progress.add_task(things, total=total)
        yield lambda done: progress.advance(task, done)
