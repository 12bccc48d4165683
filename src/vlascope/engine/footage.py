"""An episode's pictures, one for each moment: drawn again from its poses, or as a game engine gave them."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image

from vlascope.engine.machine import Machine
from vlascope.engine.workers import Workers
from vlascope.store.episodes import EpisodeStore
from vlascope.worlds.protocol import ExternalWorld, View, World


@contextlib.contextmanager
def footage(world: World, view: View, store: EpisodeStore, machine: Machine) -> Iterator[Callable[[str], np.ndarray]]:
    """Gives a function from an episode's name to the upright [moment, y, x, channel] of the view's first camera."""

    def recorded(episode: str) -> np.ndarray:
        record, frames = store.read(episode), store.read_frames(episode, None)[view.cameras[0]]
        size = view.size, 2 * round(view.size * frames.shape[1] / frames.shape[2] / 2)
        latest = np.searchsorted(record.query_steps, np.arange(record.steps + 1), "right") - 1
        return np.array([Image.fromarray(frame).resize(size) for frame in frames])[latest]

    def redrawn(episode: str) -> np.ndarray:
        record = store.read(episode)
        return workers.draw(record.key.task, [*record.poses], view, upright=True)[view.cameras[0]]

    if isinstance(world, ExternalWorld):
        yield recorded
    else:
        with Workers(world, machine) as workers:
            yield redrawn
