"""Runs one job under its log. As a program, it takes the job from the main environment on standard input."""

import contextlib
import logging
import os
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path

from vlascope.errors import VlascopeError
from vlascope.workflow.jobs import Job

log = logging.getLogger("vlascope")


@contextlib.contextmanager
def logged(path: Path) -> Iterator[None]:
    """The terminal keeps the progress bar and the errors. The log gets the errors and everything else."""
    logging.basicConfig(filename=path, format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    try:
        yield
    except Exception as error:
        log.exception("Failed")
        if isinstance(error, VlascopeError):
            sys.exit(f"Error: {error}")
        raise


def execute(job: Job) -> None:
    if not job.function.endswith(":download"):
        os.environ["HF_HUB_OFFLINE"] = "1"  # no library may fetch what the plan does not know of
    log.info("Making %s with %s from [%s]", job.output, job.function, ", ".join(map(str, job.inputs)))
    job.run()
    log.info("Done")


if __name__ == "__main__":
    with logged(Path(sys.argv[1])):
        execute(pickle.load(sys.stdin.buffer))
