"""The inside of a worker process. With only NumPy, psutil and the world, it can run under another Python."""

import contextlib
import os
import shutil
import signal
import sys
import threading
import time
import traceback
from dataclasses import dataclass
from importlib import metadata
from multiprocessing.connection import Connection

import numpy as np

from vlascope.errors import VlascopeError
from vlascope.worlds.descendants import MARK, end_marked
from vlascope.worlds.perturbations import Perturbation
from vlascope.worlds.protocol import Episode, EpisodeKey, Moment, Observation, View, World


@dataclass
class _Running:
    episode: Episode
    key: EpisodeKey
    disturbance: Perturbation | None
    steps: int = 0


class Host:
    def __init__(self, world: World) -> None:
        self._world, self._simulator = world, world.simulator()
        self._rows: dict[int, _Running] = {}

    def start(self, row: int, key: EpisodeKey, perturbation: Perturbation | None = None) -> Moment:
        own = perturbation if perturbation and perturbation.kind in self._world.disturbances else None
        self._rows[row] = _Running(self._simulator.start(key), key, own)
        return self._rows[row].episode.moment

    def advance(self, row: int, actions: np.ndarray, until_success: bool = True) -> list[Moment]:
        running, moments = self._rows[row], []
        for action in actions:
            running.steps += 1
            if (disturbance := running.disturbance) and running.steps == disturbance.start:
                running.episode.disturb(disturbance.kind, disturbance.strength, running.key.seed_for(disturbance.kind))
            moments.append(running.episode.step(action))
            if until_success and moments[-1].goals[running.key.task] == 1:
                break
        return moments

    def render(self, task: int, pose: np.ndarray, view: View, upright: bool = False) -> Observation:
        frames = self._simulator.render(task, pose, view)
        return {camera: self._simulator.upright(frame) if upright else frame for camera, frame in frames.items()}

    def versions(self) -> dict[str, str]:
        return {package: metadata.version(package) for package in self._world.packages}

    def renderer(self) -> str:
        return self._simulator.renderer()


def serve(connection: Connection) -> None:
    """Answer each (method, arguments) with (result, problem), until the engine hangs up."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the engine decides what an interrupt means
    sys.path[:] = dict.fromkeys([*sys.path, *connection.recv()])
    world, host = connection.recv(), None
    while True:
        try:
            method, arguments = connection.recv()
        except (EOFError, ConnectionError):
            return
        try:
            host = host or Host(world)
            connection.send((getattr(host, method)(*arguments), None))
        except VlascopeError as error:
            connection.send((None, str(error)))
        except Exception:  # noqa: BLE001 (the engine raises it)
            connection.send((None, f"The simulator failed.\n{traceback.format_exc()}"))


def _leave_nothing() -> None:
    """For when the engine was killed, and cannot stop this worker."""
    end_marked(os.environ[MARK])
    shutil.rmtree(os.environ[MARK], ignore_errors=True)
    os._exit(0)


def _watch(parent: int) -> None:
    """A simulator that hangs never comes back to see that the engine has hung up."""
    while os.getppid() == parent:
        time.sleep(1)
    _leave_nothing()


if __name__ == "__main__":
    threading.Thread(target=_watch, args=(os.getppid(),), daemon=True).start()
    with contextlib.suppress(ConnectionError):  # it hung up before an answer
        serve(Connection(int(sys.argv[1])))
    _leave_nothing()
