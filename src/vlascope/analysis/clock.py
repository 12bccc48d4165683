"""The baseline that looks at nothing: it knows the task and the step count."""

import numpy as np
import pandas as pd

from vlascope.analysis.ridge import PENALTIES, nested_ridge

KNOTS, LATE_STAGES = 10, 4


def clock_predictions(steps: pd.DataFrame, target: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Held out, as [step, column].

    One odd episode can pull the chosen penalty up and weaken the clock on all others, which would flatter the probe.
    So a clock with next to no penalty is fitted too, and the better of the two is the baseline.
    """
    features = _features(steps)
    clocks = [nested_ridge(features, [target], folds, grid)[0].held_out for grid in (PENALTIES, PENALTIES[:1])]
    return min(clocks, key=lambda clock: np.square(clock - target).sum())


def _features(steps: pd.DataFrame) -> np.ndarray:
    """[step, feature] for any smooth function of time, one for each task and one for them all."""
    everything = np.ones(len(steps), bool)
    blocks = []
    for members in (everything, *pd.get_dummies(steps["task"]).to_numpy().T):
        features = _time_basis(steps[members])
        blocks.append(np.zeros((len(steps), features.shape[1]), np.float32))
        blocks[-1][members] = features
    return np.hstack(blocks)


def _time_basis(steps: pd.DataFrame) -> np.ndarray:
    """Piecewise linear while most episodes last, then piecewise constant, so that no long one is extrapolated to."""
    t = steps["t"].to_numpy(float)
    usual_end = steps.groupby("episode")["t"].max().quantile(0.5, interpolation="lower")
    knots = np.unique(np.quantile(t[t <= usual_end], np.linspace(0, 1, KNOTS), method="nearest"))
    late = np.unique(np.quantile(t[t >= usual_end], np.arange(LATE_STAGES) / LATE_STAGES, method="nearest"))
    hats = [np.interp(t, knots, peak) for peak in np.eye(len(knots))]
    return np.stack([np.ones(len(t)), *hats, *(t > start for start in late)], axis=1)
