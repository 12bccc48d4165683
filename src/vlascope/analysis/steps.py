"""Reads an activation dataset: its table of steps, and one layer at a time."""

import numpy as np
import pandas as pd
import xarray as xr

from vlascope.errors import DataError


def step_table(dataset: xr.Dataset, *labels: str) -> pd.DataFrame:
    """The steps that have all the labels, in order of episode and time. The index is the step's place in `dataset`.

    `episode` counts from 0. `start` numbers the pairs of task and initial state, the unit of evidence.
    """
    per_step = [str(name) for name, array in dataset.variables.items() if array.dims == ("step",)]
    for name in ("episode", "task", "t", *labels):
        if name not in per_step:
            raise DataError(f"The dataset has no per-step {name!r}. It has: {', '.join(per_step)}.")
    names = {"episode", "task", "t", *labels} | ({"initial_state"} & set(per_step))
    steps = pd.DataFrame({name: dataset[name].to_numpy().tolist() for name in names})
    # An episode's number need only be unique within its task.
    steps["episode"] = steps.groupby(["task", "episode"], sort=False).ngroup()
    if "initial_state" not in steps:
        steps["initial_state"] = steps.groupby("task")["episode"].rank(method="dense").astype(int) - 1
    steps = steps.dropna(subset=labels).sort_values(["episode", "t"], kind="stable")
    return steps.assign(start=steps.groupby(["task", "initial_state"]).ngroup())


def layer_matrix(dataset: xr.Dataset, steps: pd.DataFrame) -> np.ndarray:
    """[step, hidden] for a dataset of one layer."""
    activation = dataset["activation"]
    if activation.sizes.get("layer", 1) != 1:
        raise DataError("Choose one layer first, as in dataset.sel(layer=3).")
    one_layer = activation.squeeze("layer") if "layer" in activation.dims else activation
    matrix = one_layer.transpose("step", "hidden").to_numpy()
    if not np.array_equal(steps.index, np.arange(len(matrix))):
        matrix = matrix[steps.index]
    if not np.isfinite(matrix.sum(axis=1, dtype=float)).all():
        raise DataError("The dataset holds activations that are not finite. If it lost a file, extract it again.")
    return matrix
