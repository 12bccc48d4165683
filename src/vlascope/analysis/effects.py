"""The mean effect of an edit, from one paired difference for each episode."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from vlascope.analysis.intervals import wilson
from vlascope.errors import TooFewEpisodesError


@dataclass(frozen=True)
class Effect:
    estimate: float
    error: float
    degrees: float  # of freedom. With a pilot's few episodes, a percentile bootstrap would be too narrow
    episodes: int
    # Episodes that all agree, as they can on a gripper, do not show that all would. This is then how far off the
    # others might be: the whole effect, or one unit.
    unseen: float = 0

    def interval(self, alpha: float) -> tuple[float, float]:
        reach = float(stats.t.ppf(1 - alpha / 2, self.degrees)) * self.error
        reach = max(reach, wilson(0, self.episodes, alpha)[1] * self.unseen)
        return self.estimate - reach, self.estimate + reach


def mean_effect(differences: ArrayLike, tasks: ArrayLike) -> Effect:
    """Episodes are a sample within each task, unless some task has only one. A NaN is no episode."""
    values = pd.Series(np.asarray(differences, float), np.asarray(tasks)).dropna()
    if len(values) < 2:
        raise TooFewEpisodesError("An effect needs at least two episodes.")
    strata = values.groupby(level=0)
    if strata.size().min() < 2:
        strata = values.groupby(np.zeros(len(values)))
    error, degrees = _pooled(strata.size() * strata.var() / len(values) ** 2, strata.size() - 1)
    return Effect(float(values.mean()), error, degrees, len(values), max(abs(values.mean()), 1) * (error < 1e-9))


def effect_by_start(differences: pd.Series) -> Effect:
    """For a series whose index has the task."""
    return mean_effect(differences, differences.index.get_level_values("task"))


def effect_over_random(effects: np.ndarray, nulls: np.ndarray, tasks: np.ndarray) -> Effect:
    """[episode] effects less the mean of [direction, episode] nulls. The directions are a sample too."""
    paired = mean_effect(effects - nulls.mean(axis=0), tasks)
    between_directions = nulls.mean(axis=1).var(ddof=1) / len(nulls)
    error, degrees = _pooled([paired.error**2, between_directions], [paired.degrees, len(nulls) - 1])
    return dataclasses.replace(paired, error=error, degrees=degrees, unseen=mean_effect(effects, tasks).unseen)


def _pooled(variances: ArrayLike, degrees: ArrayLike) -> tuple[float, float]:
    """The error of a sum, and Welch and Satterthwaite's degrees of freedom for it."""
    parts, each = np.asarray(variances, float), np.asarray(degrees, float)
    total = parts.sum()
    return float(np.sqrt(total)), float(total**2 / (parts**2 / each).sum() if total > 1e-100 else each.sum())
