"""A dataset's steps with their roles, and the probe that the `fit` episodes give."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from vlascope.analysis.folds import inner_folds, role_of
from vlascope.analysis.ridge import nested_ridge
from vlascope.analysis.steps import layer_matrix, step_table
from vlascope.errors import TooFewEpisodesError
from vlascope.taps.edits import ReadOut
from vlascope.worlds.protocol import EpisodeKey

KEY = ["task", "initial_state"]


def steps_with_roles(dataset: xr.Dataset, *labels: str) -> pd.DataFrame:
    steps = step_table(dataset, *labels)
    starts = steps.groupby("start")[KEY].first()
    roles = np.array([role_of(EpisodeKey(task, int(state))) for task, state in starts.itertuples(index=False)], str)
    return steps.assign(role=roles[steps["start"]])


def starting_value(steps: pd.DataFrame, target: str) -> float:
    return float(steps.groupby("episode")[target].first().mean())


def require_variation(steps: pd.DataFrame, target: str) -> None:
    if steps[target].nunique() < 2:
        raise TooFewEpisodesError(f"{target!r} never varies in the episodes that a probe would be fitted on.")


@dataclass(frozen=True)
class Chosen:
    layer: int
    read_out: ReadOut


def best_probe(dataset: xr.Dataset, steps: pd.DataFrame, target: str, device: str) -> Chosen:
    """Ridge on these steps, at the layer and penalty that they favour."""
    require_variation(steps, target)
    label, folds = steps[[target]].to_numpy(float), inner_folds(steps["start"])
    fits = {
        int(layer): nested_ridge(layer_matrix(dataset.sel(layer=layer), steps), [label], folds, device=device)[0]
        for layer in dataset["layer"].to_numpy()
    }
    layer = min(fits, key=lambda layer: fits[layer].inner_error.sum())
    return Chosen(layer, ReadOut(fits[layer].weights[:, 0], float(fits[layer].bias[0])))


def episode_r2(steps: pd.DataFrame, target: str, prediction: np.ndarray) -> pd.Series:
    """For each episode, against the variance over all these steps."""
    errors = (steps[target] - prediction) ** 2
    return 1 - errors.groupby([steps[name] for name in KEY]).mean() / steps[target].var(ddof=0)
