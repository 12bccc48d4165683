"""What a policy was shown, for people to look at."""

import numpy as np

from vlascope.policies.inputs import frame
from vlascope.store.episodes import EpisodeStore
from vlascope.worlds.protocol import View


def stills(store: EpisodeStore, episode: str, view: View | None) -> list[np.ndarray]:
    """The first camera at each query, turned as the policy reads it."""
    camera, shots = next(iter(store.read_frames(episode, view).items()))
    return [np.ascontiguousarray(frame({camera: shot}, camera)) for shot in shots]
