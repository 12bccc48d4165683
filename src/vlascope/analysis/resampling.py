"""Resamples whose unit is the episode, never the frame."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

DRAWS = 2000


def bootstrap_weights(tasks: np.ndarray) -> np.ndarray:
    """[draw, episode] weights that resample episodes within their tasks.

    Each task draws one episode fewer than it has (Rao and Wu), since the plain bootstrap is too narrow for a few
    episodes a task. If any task has only one, all episodes are resampled together.
    """
    rng = np.random.default_rng(0)
    strata, _ = pd.factorize(tasks)
    if np.bincount(strata).min() < 2:
        strata = np.zeros_like(strata)
    weights = np.empty((DRAWS, len(tasks)))
    for stratum, size in enumerate(np.bincount(strata)):
        weights[:, strata == stratum] = rng.multinomial(size - 1, np.full(size, 1 / size), DRAWS) * size / (size - 1)
    return weights


@dataclass(frozen=True)
class Resampled:
    """An estimate and its bootstrap draws. Two that were made with the same weights can be subtracted."""

    estimate: float
    draws: np.ndarray

    def __sub__(self, other: "Resampled") -> "Resampled":
        return Resampled(self.estimate - other.estimate, self.draws - other.draws)

    def interval(self, alpha: float) -> tuple[float, float]:
        low, high = np.quantile(self.draws, [alpha / 2, 1 - alpha / 2])
        return float(low), float(high)


def shuffled_rows(episodes: np.ndarray) -> np.ndarray:
    """For each row, a row of another episode. Rows must be in order of episode and time.

    An episode takes the whole series of another, stretched to its length and started at a random point. That keeps
    the series' values and smoothness, and loses what it says about the episode and about the clock.
    """
    rng = np.random.default_rng(0)
    _, starts, lengths = np.unique(episodes, return_index=True, return_counts=True)
    order = rng.permutation(len(starts))
    rows = np.empty(len(episodes), int)
    for taker, giver in zip(order, np.roll(order, 1), strict=True):
        along = (np.arange(lengths[taker]) / lengths[taker] + rng.random()) % 1
        rows[starts[taker] : starts[taker] + lengths[taker]] = starts[giver] + (along * lengths[giver]).astype(int)
    return rows
