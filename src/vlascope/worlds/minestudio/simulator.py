"""Starts MineStudio's engine, once, and builds each episode's world afresh in it."""

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vlascope.errors import SimulatorError
from vlascope.worlds.arenas import KILL, VERBS, scene_and_verb
from vlascope.worlds.descendants import MARK
from vlascope.worlds.minestudio.episode import MineStudioEpisode, engine_faults
from vlascope.worlds.minestudio.scenes import Scene, lay_out
from vlascope.worlds.protocol import EpisodeKey, Observation, View

JAR = Path("engine/build/libs/mcprec-6.13.jar")
SWORD = "diamond_sword"
LOGS = "results/logs/minestudio"


class MineStudioSimulator:
    def __init__(self, scenes: Sequence[Scene], engine: str | None) -> None:
        self._scenes = scenes
        self._sim: Any = None
        usual = os.environ.get("MINESTUDIO_DIR") or Path(tempfile.gettempdir(), "MineStudio")
        self._folder = Path(engine or usual).expanduser().absolute()
        # Without its engine MineStudio asks a question on standard input, and a "no" exits as if all were well.
        if not (self._folder / JAR).is_file():
            raise SimulatorError(
                f"Minecraft's engine is missing: there is no {self._folder / JAR}. Unpack engine.zip of the hub's "
                "CraftJarvis/SimulatorEngine in a folder, and name that folder as the world's `engine`."
            )
        if missing := [program for program in ("java", "xvfb-run") if not shutil.which(program)]:
            raise SimulatorError(f"Minecraft needs {' and '.join(missing)} on the PATH. Install JDK 8 and xvfb.")

    def start(self, key: EpisodeKey) -> MineStudioEpisode:
        index, verb = scene_and_verb(key.task)
        scene = self._scenes[index]
        layout = lay_out(scene, SWORD if verb == KILL else scene.tool, key.seed_for("layout"))
        with engine_faults("start an episode"), contextlib.redirect_stdout(io.StringIO()):  # it prints each callback
            sim = self._sim = self._sim or self._launch()
            from minestudio.simulator.callbacks import CommandsCallback

            sim.callbacks = [CommandsCallback(layout.commands)]
            sim.info = {}  # or the last episode's counters would be merged into this one's
            sim.env.seed(key.seed_for("world"))  # a seed is forgotten after each reset
            sim.reset()
        return MineStudioEpisode(sim, scene, layout, key.task, len(VERBS) * len(self._scenes))

    def render(self, task: int, pose: np.ndarray, view: View) -> Observation:  # noqa: ARG002 (it cannot)
        raise SimulatorError("Minecraft cannot draw a moment again. Its frames are those that were recorded.")

    def upright(self, frame: np.ndarray) -> np.ndarray:
        return frame

    def renderer(self) -> str:
        return "Minecraft, in software"

    def _launch(self) -> Any:
        # MineStudio keeps locks and process numbers beside its engine, and a killed job would leave them there.
        # This folder is in the worker's scratch space, which goes with the worker.
        own = Path(os.environ.get(MARK) or tempfile.mkdtemp())
        for part in ("engine", "runtime"):
            if (self._folder / part).is_dir():
                (own / part).symlink_to(self._folder / part)
        os.environ["MINESTUDIO_DIR"] = str(own)
        os.environ.setdefault("MALMO_MINECRAFT_OUTPUT_LOGDIR", LOGS)
        from minestudio.simulator import MinecraftSim

        return MinecraftSim(action_type="env")
