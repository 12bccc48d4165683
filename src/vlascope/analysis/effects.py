"""The mean effect of an edit, from one paired difference for each episode."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from vlascope.analysis.intervals import wilson
from vlascope.errors import TooFewEpisodesError


@dataclass(frozen=True)
class Effect:
    estimate: float
    error: float
    degrees: float  # of freedom. With a pilot's few episodes, a percentile bootstrap would be too narrow
    episodes: int

    def interval(self, alpha: float) -> tuple[float, float]:
        reach = float(stats.t.ppf(1 - alpha / 2, self.degrees)) * self.error
        if self.error < 1e-9:
            # Episodes that all agree, as they can on a gripper, do not show that all would. Allow for the share that
            # might not, each off by the whole effect or by one unit.
            reach = wilson(0, self.episodes, alpha)[1] * max(abs(self.estimate), 1)
        return self.estimate - reach, self.estimate + reach


def mean_effect(differences: np.ndarray, tasks: np.ndarray) -> Effect:
    """Episodes are a sample within each task, unless some task has only one."""
    if len(differences) < 2:
        raise TooFewEpisodesError("An effect needs at least two episodes.")
    values = pd.Series(np.asarray(differences, float))
    strata = values.groupby(np.asarray(tasks))
    if strata.size().min() < 2:
        strata = values.groupby(np.zeros(len(values)))
    return _combined(
        values.mean(), (strata.size() * strata.var()).to_numpy() / len(values) ** 2, strata.size() - 1, len(values)
    )


def effect_over_random(effects: np.ndarray, nulls: np.ndarray, tasks: np.ndarray) -> Effect:
    """[episode] effects less the mean of [direction, episode] nulls. The directions are a sample too."""
    paired = mean_effect(effects - nulls.mean(axis=0), tasks)
    between_directions = nulls.mean(axis=1).var(ddof=1) / len(nulls)
    return _combined(
        paired.estimate, np.array([paired.error**2, between_directions]), [paired.degrees, len(nulls) - 1], len(effects)
    )


def _combined(estimate: float, variances: np.ndarray, degrees: object, episodes: int) -> Effect:
    """Welch and Satterthwaite's degrees of freedom for a sum of variances."""
    total, each = variances.sum(), np.asarray(degrees, float)
    pooled = total**2 / (variances**2 / each).sum() if total > 1e-100 else each.sum()
    return Effect(float(estimate), float(np.sqrt(total)), pooled, episodes)
