"""The inside of a worker process. It needs only NumPy and the world, so it can run under another interpreter."""

import signal
import sys
import traceback
from importlib import metadata
from multiprocessing.connection import Connection

import numpy as np

from vlascope.errors import VlascopeError
from vlascope.worlds.protocol import Episode, EpisodeKey, Moment, Observation, View, World


class Host:
    def __init__(self, world: World) -> None:
        self._world, self._simulator = world, world.simulator()
        self._episodes: dict[int, tuple[Episode, int]] = {}

    def start(self, row: int, key: EpisodeKey) -> Moment:
        episode = self._simulator.start(key)
        self._episodes[row] = episode, key.task
        return episode.moment

    def advance(self, row: int, actions: np.ndarray) -> list[Moment]:
        """Take the actions in turn, stopping at success."""
        episode, task = self._episodes[row]
        moments = []
        for action in actions:
            moments.append(episode.step(action))
            if moments[-1].goals[task] == 1:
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


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
