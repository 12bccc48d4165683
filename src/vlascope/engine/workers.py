"""Simulators in worker processes."""

import itertools
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import numpy as np

from vlascope.bundle import lend_package
from vlascope.engine.machine import Machine
from vlascope.errors import SimulatorError
from vlascope.worlds import host
from vlascope.worlds.descendants import MARK, end_marked
from vlascope.worlds.opengl import painters_for
from vlascope.worlds.protocol import EpisodeKey, ExternalWorld, View, World
from vlascope.worlds.threads import ONE_THREAD


class Worker:
    """A `Host` in another process. Any thread may call it; calls take turns."""

    def __init__(self, world: World, machine: Machine) -> None:
        self._timeout = machine.timeout
        self._turn = threading.Lock()
        self._connection, theirs = multiprocessing.Pipe()
        self._scratch = tempfile.TemporaryDirectory(prefix="vlascope-worker-")
        python = machine.interpreters[world.environment] if isinstance(world, ExternalWorld) else machine.python
        with theirs:
            self.process = subprocess.Popen(
                [python, "-m", host.__name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                # Without a safe path, a folder called libero would hide LIBERO.
                env=os.environ
                | ONE_THREAD
                | lend_package(self._scratch.name)
                | {"PYTHONSAFEPATH": "1", MARK: self._scratch.name},
            )
        # A user's world is found wherever the engine found it, but another Python's packages would not load.
        self._connection.send(sys.path if python == sys.executable else [str(Path.cwd())])
        self._connection.send(world)

    def call(self, method: str, *arguments: Any) -> Any:
        with self._turn:
            try:
                self._connection.send((method, arguments))
                if not self._connection.poll(self._timeout):
                    self.process.kill()
                    raise SimulatorError(
                        f"A simulator gave no answer for {self._timeout:g} s, and was stopped. "
                        "If this machine is merely slow, raise compute.timeout."
                    )
                result, problem = self._connection.recv()
            except (EOFError, OSError) as error:
                raise SimulatorError(f"A simulator's process ended with status {self.process.wait()}.") from error
        if problem:
            raise SimulatorError(problem)
        return result

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        end_marked(self._scratch.name)
        self._scratch.cleanup()
        with self._turn:
            self._connection.close()


class Workers:
    """One worker a core. With a graphics card a few of them draw for all; in software each does both jobs."""

    def __init__(self, world: World, machine: Machine) -> None:
        self._external = isinstance(world, ExternalWorld)
        self._all = [Worker(world, machine) for _ in range(machine.cores)]

    def __enter__(self) -> Self:
        try:
            self.renderer: str = self._all[0].call("renderer")
        except BaseException:
            self.stop()
            raise
        count = painters_for(self.renderer, len(self._all))
        self.painters = self._all[:count]
        self.physics = self._all[count:] if len(self._all) > 2 * count else self._all
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        for worker in self._all:
            worker.stop()

    def first_observation(self, key: EpisodeKey, view: View) -> dict[str, np.ndarray]:
        start = self.physics[0].call("start", 0, key)
        return {**start.sensors, **(start.frames or self.painters[0].call("render", key.task, start.pose, view))}

    def warm_up(self, key: EpisodeKey, view: View) -> None:
        """Has every worker load that episode's scene, which takes seconds."""
        if self._external:  # a game engine builds its world afresh at every start
            return
        with ThreadPoolExecutor(len(self.physics)) as threads:
            start, *_ = threads.map(lambda worker: worker.call("start", 0, key), self.physics)
        self.draw(key.task, [start.pose] * len(self.painters), view)

    def draw(self, task: int, poses: Sequence[np.ndarray], view: View, upright: bool = False) -> dict[str, np.ndarray]:
        """By camera, as [pose, y, x, channel]."""
        with ThreadPoolExecutor(len(self.painters)) as threads:
            drawn = list(
                threads.map(
                    lambda painter, pose: painter.call("render", task, pose, view, upright),
                    itertools.cycle(self.painters),
                    poses,
                )
            )
        return {camera: np.stack([frames[camera] for frames in drawn]) for camera in view.cameras}
