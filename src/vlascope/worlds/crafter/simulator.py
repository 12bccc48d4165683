"""Starts and draws Crafter's episodes."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from vlascope.errors import SimulatorError
from vlascope.worlds import keyboard
from vlascope.worlds.arenas import VERBS, scene_and_verb
from vlascope.worlds.crafter import tiles
from vlascope.worlds.crafter.episode import CrafterEpisode
from vlascope.worlds.crafter.skins import SKINS
from vlascope.worlds.protocol import EpisodeKey, Observation, View


class CrafterSimulator:
    def __init__(self, scenes: Sequence[str]) -> None:
        self._skins = [SKINS[scene] for scene in scenes]

    def start(self, key: EpisodeKey) -> CrafterEpisode:
        return CrafterEpisode(key.task, len(VERBS) * len(self._skins), key.seed_for("layout"))

    def render(self, task: int, pose: np.ndarray, view: View) -> Observation:
        if view.cameras != (keyboard.CAMERA,):
            raise SimulatorError(f"Crafter has the one camera {keyboard.CAMERA}, not {', '.join(view.cameras)}.")
        skin = self._skins[scene_and_verb(task)[0]]
        picture = tiles.assemble(tiles.atlas(skin), pose.reshape(tiles.SIDE, tiles.SIDE))
        return {keyboard.CAMERA: scaled(picture, view.size, view.size)}

    def upright(self, frame: np.ndarray) -> np.ndarray:
        return frame

    def renderer(self) -> str:
        return "software tiles"


def scaled(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    """A box filter, which mixes no tile with its neighbour."""
    return np.asarray(Image.fromarray(picture).resize((width, height), Image.Resampling.BOX))
