"""Stock LIBERO in worker processes, each of which steps and renders its share of a batch."""

import multiprocessing
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from vlascope.worlds.protocol import EpisodeKey
from vlascope.worlds.threads import single_threaded

SUITE, CAMERA = "libero_goal", "agentview_image"


def _serve(connection: Connection, size: int) -> None:
    from vlascope.worlds.libero import files, stock
    from vlascope.worlds.libero.episode import WAIT, WAIT_STEPS

    envs: dict[int, Any] = {}

    def answer(row: int, request: EpisodeKey | np.ndarray) -> np.ndarray:
        if not isinstance(request, EpisodeKey):
            envs[row].env.sim._render_context_offscreen.gl_ctx.make_current()
            return envs[row].step(request)[0][CAMERA]
        if row not in envs:  # all tasks of the suite share one scene
            cameras = {"camera_names": ["agentview"], "camera_heights": size, "camera_widths": size}
            envs[row] = stock.ControlEnv(str(files.problem_file(SUITE, request.task)), hard_reset=False, **cameras)
        envs[row].env.sim._render_context_offscreen.gl_ctx.make_current()
        envs[row].seed(request.seed_for("layout"))
        envs[row].reset()
        envs[row].set_init_state(files.initial_states(SUITE, request.task)[request.initial_state])
        return [answer(row, WAIT) for _ in range(WAIT_STEPS)][-1]

    while True:
        connection.send({row: answer(row, request) for row, request in connection.recv().items()})


class StockLibero:
    def __init__(self, processes: int, size: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._connections, theirs = zip(*(context.Pipe() for _ in range(processes)), strict=True)
        self._processes = [context.Process(target=_serve, args=(end, size), daemon=True) for end in theirs]
        with single_threaded():
            for process, end in zip(self._processes, theirs, strict=True):
                process.start()
                end.close()

    def send(self, requests: Mapping[int, EpisodeKey | Sequence[float]]) -> dict[int, dict[str, np.ndarray]]:
        """A key starts a row's episode, and an action steps it. Gives each row's observation."""
        for number, connection in enumerate(self._connections):
            connection.send({row: each for row, each in requests.items() if row % len(self._connections) == number})
        frames = {row: frame for connection in self._connections for row, frame in connection.recv().items()}
        return {row: {CAMERA: frames[row]} for row in requests}

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.join()
