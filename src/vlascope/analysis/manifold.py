"""A layer's geometry in three principal components: its points, a centroid per state and the spline through them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy.interpolate import CubicSpline
from sklearn.decomposition import PCA

from vlascope.analysis.intervals import ALPHA
from vlascope.analysis.resampling import bootstrap_weights
from vlascope.analysis.steps import layer_matrix, step_table
from vlascope.analysis.terms import AXES
from vlascope.errors import DataError, TooFewEpisodesError

SPECTRUM = 12  # components whose variance is reported
SPLINE_POINTS = 100
MAX_STATES = 20


@dataclass(frozen=True)
class Manifold:
    points: pd.DataFrame  # episode, task, t, state and the axes
    centroids: pd.DataFrame  # state, steps, episodes, and each axis with its interval
    spline: pd.DataFrame  # the axes; empty with fewer than two states
    variance: pd.DataFrame  # component, share, cumulative
    origin: np.ndarray  # [hidden]
    axes: np.ndarray  # [axis, hidden]


def fit_manifold(dataset: xr.Dataset, label: str, states: Sequence[str] | None = None) -> Manifold:
    """For a dataset of one layer."""
    steps = step_table(dataset, label)
    if (count := steps[label].nunique()) > MAX_STATES:
        raise DataError(f"{label!r} has {count} values, and a manifold takes a label of at most {MAX_STATES} states.")
    activations = layer_matrix(dataset, steps)
    if min(activations.shape) <= len(AXES) or steps["start"].max() < 1:
        raise TooFewEpisodesError("A manifold needs at least two episodes, and more steps than it has axes.")
    pca = PCA(min(SPECTRUM, min(activations.shape) - 1), random_state=0)
    projected = pca.fit_transform(activations)[:, : len(AXES)].astype(float)
    points = steps[["episode", "task", "t"]].assign(state=steps[label], **dict(zip(AXES, projected.T, strict=True)))

    weights = bootstrap_weights(steps.groupby("start")["task"].first().to_numpy())
    rows = []
    for state in states_in_order(steps, label, states):
        members = (steps[label] == state).to_numpy()
        row = {"state": state, "steps": members.sum(), "episodes": steps["episode"][members].nunique()}
        for axis, values in zip(AXES, projected.T, strict=True):
            totals, counts = (np.bincount(steps["start"], each) for each in (values * members, members))
            draws = np.ma.divide(weights @ totals, weights @ counts).compressed()
            low, high = np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2])
            row |= {axis: values[members].mean(), f"{axis}_low": low, f"{axis}_high": high}
        rows.append(row)
    centroids = pd.DataFrame(rows)

    shares = pca.explained_variance_ratio_
    variance = pd.DataFrame({"component": range(1, len(shares) + 1), "share": shares, "cumulative": shares.cumsum()})
    spline = pd.DataFrame(spline_through(centroids[AXES].to_numpy()) if len(centroids) > 1 else None, columns=AXES)
    return Manifold(points, centroids, spline, variance, pca.mean_, pca.components_[: len(AXES)])


def states_in_order(steps: pd.DataFrame, label: str, states: Sequence[str] | None) -> list[str]:
    """Those that occur, in the order given, or else of their mean time."""
    times = steps.groupby(label)["t"].mean().sort_values()
    return [state for state in states or times.index if state in times.index]


def spline_through(centroids: np.ndarray) -> np.ndarray:
    """[point, axis] along a natural cubic spline, evenly spaced in its length from chord to chord."""
    if len(centroids) < 2:
        raise TooFewEpisodesError("A spline needs at least two states.")
    lengths = np.r_[0, np.linalg.norm(np.diff(centroids, axis=0), axis=1).cumsum()]
    return CubicSpline(lengths / lengths[-1], centroids, bc_type="natural")(np.linspace(0, 1, SPLINE_POINTS))
