"""Starts and draws the episodes of one suite."""

import functools

import numpy as np

from vlascope.worlds import opengl
from vlascope.worlds.libero import files
from vlascope.worlds.libero.episode import LiberoEpisode
from vlascope.worlds.libero.renderer import Renderer
from vlascope.worlds.libero.scene import Scene, scene_goals
from vlascope.worlds.protocol import EpisodeKey, Observation, View

KEPT_SCENES = 10  # a whole ten-task suite


class LiberoSimulator:
    def __init__(self, suite: str) -> None:
        self._suite = suite
        self._scenes = functools.lru_cache(KEPT_SCENES)(functools.partial(Scene, suite))
        self._renderers = functools.lru_cache(KEPT_SCENES)(Renderer)

    def scene(self, task: int) -> Scene:
        return self._scenes(min(scene_goals(self._suite, task)))

    def start(self, key: EpisodeKey) -> LiberoEpisode:
        # An official state leaves out the fixtures, which the reset draws.
        self.scene(key.task).reset(key.seed_for("layout"))
        return self.start_from(key.task, files.initial_states(self._suite, key.task)[key.initial_state])

    def start_from(self, task: int, state: np.ndarray) -> LiberoEpisode:
        """Begin at any state, in the layout that the task's scene has just been reset to."""
        return LiberoEpisode(self.scene(task), task, len(files.task_names(self._suite)), state)

    def render(self, task: int, pose: np.ndarray, view: View) -> Observation:
        scene = self.scene(task)
        return self._renderers(scene.xml, view.quality, view.size).draw(scene, pose, view)

    def upright(self, frame: np.ndarray) -> np.ndarray:
        return frame[::-1]

    def renderer(self) -> str:
        return opengl.renderer_name()
