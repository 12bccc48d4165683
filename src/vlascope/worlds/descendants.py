"""Ends what a worker started. A game engine detaches its processes, so they are known by a mark that they inherit."""

import contextlib
import os

import psutil

MARK = "VLASCOPE_WORKER"  # its value is the worker's scratch folder


def end_marked(mark: str) -> None:
    while marked := [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get(MARK) == mark and process.pid != os.getpid()
    ]:
        for process in marked:  # and then again, for any that these were just starting
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
