"""One episode, as it is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vlascope.worlds.protocol import EpisodeKey


@dataclass(frozen=True)
class Record:
    """Row `t` of a per-moment array is the episode after `t` policy steps, so it has one row more than `actions`."""

    key: EpisodeKey
    prompt: Mapping[str, Any]  # its text and style
    success: bool
    provenance: Mapping[str, Any]  # settings, weights, libraries, hardware and batch shape
    wall_seconds: float  # from start to end, while sharing the machine with other episodes
    machine_seconds: float  # this episode's share of the job's running time

    actions: np.ndarray  # [step, action]

    states: np.ndarray  # [moment, state]
    poses: np.ndarray  # [moment, pose]
    goals: np.ndarray  # [moment, task]
    sensors: Mapping[str, np.ndarray]
    labels: Mapping[str, np.ndarray]

    query_steps: np.ndarray  # [query] the moment that the policy saw
    noise_seeds: np.ndarray  # [query]
    tokens: np.ndarray  # [query, token]
    strays: np.ndarray  # [query] generated tokens that are not action tokens
    # [query, hidden] `before<n>` and `after<n>` for edit n, and [query, edit] `intended` and `landed`
    edits: Mapping[str, np.ndarray] = field(default_factory=dict)
    stated: Mapping[str, np.ndarray] = field(default_factory=dict)  # [query] a reply, its verb and click, their chances
    perturbation: Mapping[str, Any] = field(default_factory=dict)  # its kind, strength and start

    @property
    def steps(self) -> int:
        return len(self.actions)

    def first_met(self, task: int) -> int | None:
        """The number of policy steps after which that task's goal first held."""
        met = np.flatnonzero(self.goals[1:, task] == 1)
        return int(met[0]) + 1 if len(met) else None
