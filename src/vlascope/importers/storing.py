"""Puts an episode that was recorded elsewhere into the store."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from vlascope.store.episodes import EpisodeStore
from vlascope.store.records import Record
from vlascope.worlds.protocol import EpisodeKey


def query_steps(moments: int, stride: int) -> np.ndarray:
    """As in a rollout, the last moment is never shown to a policy."""
    return np.arange(0, moments - 1, stride)


def store_imported(
    store: EpisodeStore,
    episode: str,
    key: EpisodeKey,
    instruction: str,
    success: bool,
    actions: np.ndarray,
    sensors: Mapping[str, np.ndarray],
    labels: Mapping[str, np.ndarray],
    frames: Mapping[str, np.ndarray],
    steps: np.ndarray,
    provenance: Mapping[str, Any],
    states: np.ndarray | None = None,
) -> None:
    """`frames` are those of `steps`. They are stored as they came, since nothing can draw them again."""
    nothing = np.zeros((len(actions) + 1, 0))
    record = Record(
        key=key,
        prompt={"text": instruction, "style": "instruction"},
        success=success,
        provenance=provenance,
        wall_seconds=0,
        machine_seconds=0,
        actions=actions,
        states=nothing if states is None else states,
        poses=nothing,
        goals=nothing.astype(np.int8),
        sensors=sensors,
        labels=labels,
        query_steps=steps,
        noise_seeds=np.array([key.seed_for("noise", int(step)) for step in steps]),
        tokens=np.zeros((len(steps), 0), np.int64),
        strays=np.zeros(len(steps), np.int64),
    )
    store.write_frames(episode, None, frames, "imported")
    store.write(episode, record)
