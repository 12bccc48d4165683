"""What can go wrong in an episode, on purpose."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vlascope.worlds.protocol import EpisodeKey, Observation

OF_PICTURES = ("noise", "blur", "occlusion")
OF_ACTIONS = ("pause", "setback")  # any other kind is one of the world's own disturbances


@dataclass(frozen=True)
class Perturbation:
    kind: str
    strength: float
    start: int  # the first policy step whose observation, or action, it changes

    def pictures(self, frames: Observation, key: EpisodeKey, step: int) -> Observation:
        """Strengths are shares of the brightness range, or of a picture's side, so they suit any size."""
        if self.kind not in OF_PICTURES or step < self.start:
            return frames
        return {camera: self._spoil(frame, key, camera, step) for camera, frame in frames.items()}

    def actions(self, taken: Sequence[np.ndarray], chunk: np.ndarray, motion: Sequence[int]) -> np.ndarray:
        """For `strength` steps the arm stands still, or retraces its last moves, with the gripper as it was."""
        if self.kind not in OF_ACTIONS:
            return chunk
        actions = np.array([*taken, *chunk])
        for step in range(max(self.start, len(taken)), min(self.start + int(self.strength), len(actions))):
            mirrored = 2 * self.start - 1 - step
            actions[step] = actions[self.start - 1]
            actions[step, motion] = -actions[mirrored, motion] if self.kind == "setback" and mirrored >= 0 else 0
        return actions[len(taken) :]

    def _spoil(self, frame: np.ndarray, key: EpisodeKey, camera: str, step: int) -> np.ndarray:
        side, image = len(frame), frame.astype(np.float32)
        if self.kind == "noise":
            image += (
                255
                * self.strength
                * np.random.default_rng(key.seed_for("grain", camera, step)).normal(size=image.shape)
            )
        elif self.kind == "blur":
            from scipy.ndimage import gaussian_filter

            image = gaussian_filter(image, self.strength * side, axes=(0, 1))
        else:  # one grey square, which stays where it is
            width = round(self.strength * side)
            top, left = (np.random.default_rng(key.seed_for("square", camera)).random(2) * (side - width)).astype(int)
            image[top : top + width, left : left + width] = 128
        return image.round().clip(0, 255).astype(np.uint8)
