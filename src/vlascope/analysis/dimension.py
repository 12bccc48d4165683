"""Intrinsic dimension from neighbour distances, without mistaking a trajectory for the manifold.

Consecutive frames lie close together, so plain estimators measure the curve that an episode traces. Here a frame's
neighbours come from other episodes only, thinned until their frames are no longer correlated.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats
from sklearn.metrics import pairwise_distances

from vlascope.analysis.intervals import ALPHA
from vlascope.analysis.steps import layer_matrix, step_table
from vlascope.analysis.surrogates import autocovariance
from vlascope.errors import TooFewEpisodesError

NEIGHBOURS = 10
MAX_POINTS = 2000
THINNINGS = 8
JACKKNIFE_GROUPS = 10


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    error: float
    groups: int  # of the jackknife


@dataclass(frozen=True)
class IntrinsicDimension:
    """Two scales of the same question. Both read low when the dimension is high for the number of episodes."""

    two_nn: Estimate  # from the two nearest neighbours (Facco et al.)
    mle: Estimate  # from the ten nearest (Levina and Bickel, pooled as by MacKay and Ghahramani)
    stride: int  # frames between those that count as independent
    episodes: int

    def __float__(self) -> float:
        return self.two_nn.value


def intrinsic_dimension(dataset: xr.Dataset) -> IntrinsicDimension:
    """For a dataset of one layer. Intervals are from a jackknife over episodes."""
    steps = step_table(dataset)
    return dimension_of(layer_matrix(dataset, steps), steps)


def dimension_of(points: np.ndarray, steps: pd.DataFrame) -> IntrinsicDimension:
    starts, episodes = steps["start"].to_numpy(), steps["episode"].to_numpy()
    rng = np.random.default_rng(0)
    stride = _decorrelation_lag(points, episodes)
    place = steps.groupby("episode").cumcount().to_numpy()
    lengths = np.bincount(episodes)
    group_count = min(JACKKNIFE_GROUPS, starts.max() + 1)
    groups = rng.permutation(starts.max() + 1)[starts] % group_count

    # Row 0 uses all episodes, and row g + 1 leaves out group g. The last axis is TwoNN, then MLE.
    log_ratios, counts = np.zeros((group_count + 1, 2)), np.zeros(group_count + 1)
    for _ in range(THINNINGS):
        offsets = rng.integers(np.minimum(stride, lengths))
        queries = _at_most(np.arange(len(points)), rng)
        others = _at_most(np.flatnonzero(place % stride == offsets[episodes]), rng)
        others = np.array([*{points[row].tobytes(): row for row in others[::-1]}.values()])  # a repeat is one point
        centre = points[others].mean(axis=0, dtype=float)
        distances = pairwise_distances(points[queries] - centre, points[others] - centre)
        distances[(starts[queries, None] == starts[others]) | (distances <= 1e-6 * distances.mean())] = np.inf
        # Whichever group is left out, a point's nearest are among its nearest in each group.
        by_group = [np.sort(distances[:, groups[others] == group])[:, :NEIGHBOURS] for group in range(group_count)]
        candidates, owners = np.hstack(by_group), np.repeat(range(group_count), [each.shape[1] for each in by_group])
        for row, left_out in enumerate(range(-1, group_count)):
            kept = candidates[groups[queries] != left_out][:, owners != left_out]
            if not kept.size or np.isfinite(kept).sum(axis=1).min() < NEIGHBOURS:
                raise TooFewEpisodesError(
                    f"{starts.max() + 1} episodes leave a frame fewer than {NEIGHBOURS} distinct, independent "
                    "neighbours. An intrinsic dimension needs more episodes."
                )
            nearest = np.log(np.sort(np.partition(kept, NEIGHBOURS - 1)[:, :NEIGHBOURS]))
            two_nn, mle = nearest[:, 1] - nearest[:, 0], (nearest[:, -1:] - nearest[:, :-1]).mean(axis=1)
            log_ratios[row] += two_nn.sum(), mle.sum()
            counts[row] += len(nearest)
    estimates = counts / log_ratios.T
    return IntrinsicDimension(_jackknife(estimates[0]), _jackknife(estimates[1]), stride, len(lengths))


def _decorrelation_lag(points: np.ndarray, episodes: np.ndarray) -> int:
    """The first lag at which frames of one episode correlate by less than 1/e; the longest episode if none does."""
    covariance = autocovariance(points, episodes).sum(axis=1)
    below = np.flatnonzero(covariance < covariance[0] / np.e)
    return int(below[0]) if len(below) else len(covariance)


def _at_most(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(rows, min(len(rows), MAX_POINTS), replace=False)


def _jackknife(estimates: np.ndarray) -> Estimate:
    value, groups = estimates[0], len(estimates) - 1
    error = float(np.sqrt((groups - 1) * estimates[1:].var()))
    reach = stats.t.ppf(1 - ALPHA / 2, groups - 1) * error
    return Estimate(float(value), float(max(value - reach, 0)), float(value + reach), error, groups)
