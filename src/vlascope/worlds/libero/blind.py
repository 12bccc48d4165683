"""LIBERO with black cameras: how much of a policy's success needs no sight?"""

from dataclasses import dataclass

import numpy as np

from vlascope.worlds.libero.world import Libero
from vlascope.worlds.protocol import Observation, Simulator, View


@dataclass(frozen=True)
class BlindLibero(Libero):
    def simulator(self) -> Simulator:
        from vlascope.worlds.libero.simulator import LiberoSimulator

        class Blind(LiberoSimulator):
            def render(self, task: int, pose: np.ndarray, view: View) -> Observation:  # noqa: ARG002
                return {camera: np.zeros((view.size, view.size, 3), np.uint8) for camera in view.cameras}

        return Blind(self.suite)
