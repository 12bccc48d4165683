"""Runs one job under its log. As a program, it takes the job from the main environment on standard input."""

import atexit
import contextlib
import dataclasses
import errno
import gc
import logging
import os
import pickle
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path

from vlascope.errors import MachineError, VlascopeError
from vlascope.workflow.home import allow_local_imports
from vlascope.workflow.jobs import Job

log = logging.getLogger("vlascope")
_KEPT = "Every finished episode is kept, and the job will go on from there."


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


def load(job: Job) -> None:
    """Imports what the job needs. Searching PyTorch's modules for garbage, now and at exit, would take two seconds."""
    if job.rule != "download":
        os.environ["HF_HUB_OFFLINE"] = "1"  # no library may fetch what the plan does not know of
    gc.disable()
    pkgutil.resolve_name(job.function)
    gc.freeze()
    gc.enable()
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    """Triton's native code would then list its uncollected objects as leaks. Python's own errors still get out."""
    gc.freeze()
    sys.stderr.flush()
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def execute(job: Job) -> None:
    log.info("Making %s with %s from [%s]", job.output, job.function, ", ".join(map(str, job.inputs)))
    while True:
        try:
            job.run()
            break
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise MachineError(f"There is no room for {job.output} ({error.strerror}). Free some. {_KEPT}") from error
        except RuntimeError as error:
            if type(error).__name__ != "OutOfMemoryError":  # PyTorch's, which only some jobs import
                raise
            job = _with_half_the_batch(job, error)
        gc.collect()  # the failed attempt's tensors
    log.info("Done")


def _with_half_the_batch(job: Job, error: Exception) -> Job:
    machine = job.arguments.get("machine")
    if not (job.subject and machine) or machine.batch or machine.halvings == 6:
        remedy = "Lower or remove compute.batch" if job.subject and machine and machine.batch else "Use a larger one"
        raise MachineError(f"The GPU ran out of memory. {remedy}. {_KEPT}") from error
    log.warning("The GPU ran out of memory. Going on with half the batch.")
    smaller = dataclasses.replace(machine, halvings=machine.halvings + 1)
    return dataclasses.replace(job, arguments={**job.arguments, "machine": smaller})


if __name__ == "__main__":
    allow_local_imports()
    with logged(Path(sys.argv[1])):
        sent = pickle.load(sys.stdin.buffer)
        load(sent)
        execute(sent)
