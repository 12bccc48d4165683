"""What a policy is given, in the layout of activations, so that the same probe can be fitted to it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from vlascope.engine.queries import all_coordinates, episode_ids
from vlascope.store.activations import ActivationWriter
from vlascope.store.episodes import EpisodeStore
from vlascope.worlds.protocol import View

THUMBNAIL = 12  # pixels a side


def extract_inputs(output: Path, episodes: Sequence[str] | Path, view: View | None, store: EpisodeStore) -> None:
    """Write `proprioception.zarr` and `pixels.zarr`, each with one layer."""
    ids = episode_ids(episodes)
    coordinates = all_coordinates(map(store.read, ids))
    sensors, pixels = (
        ActivationWriter(output / f"{name}.zarr", coordinates, [0], {"episode_ids": ids})
        for name in ("proprioception", "pixels")
    )
    for episode in ids:
        record = store.read(episode)
        steps = record.query_steps
        readings = [values[steps].reshape(len(steps), -1) for values in record.sensors.values()]
        sensors.append(np.hstack(readings or [np.zeros((len(steps), 1))])[:, None])
        shots = zip(*store.read_frames(episode, view).values(), strict=True)
        pixels.append(np.array([np.ravel([*map(_thumbnail, frames)]) for frames in shots], np.float32)[:, None])
    sensors.close()
    pixels.close()


def _thumbnail(frame: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(frame).resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BOX))
