"""Reads an activation dataset: its table of steps, and one layer at a time."""

import numpy as np
import pandas as pd
import xarray as xr

from vlascope.analysis.folds import FOLDS, fold_of
from vlascope.errors import DataError, StoreError

_PIECE = 8192  # steps read at a time
_NAN_AS_TEXT = ("", "nan")  # as xarray saves it, and as NumPy converts it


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
    steps = steps[~steps[[*labels]].isin(_NAN_AS_TEXT).any(axis=1)]
    steps = steps.dropna(subset=labels).sort_values(["episode", "t"], kind="stable")
    return steps.assign(start=steps.groupby(["task", "initial_state"]).ngroup())


def episode_folds(steps: pd.DataFrame) -> np.ndarray:
    """Each step's. Where a task's starts would all share one, as seeds 0, 10 and 20 would, they are dealt out."""
    starts = steps.groupby("start")[["task", "initial_state"]].first()
    folds = pd.Series([fold_of(task, int(state)) for task, state in starts.itertuples(index=False)], starts.index)
    by_task = folds.groupby(starts["task"])
    dealt = folds.where(by_task.transform("nunique") > 1, (folds + by_task.cumcount()) % FOLDS)
    return dealt[steps["start"]].to_numpy(int)


def layer_matrix(dataset: xr.Dataset, steps: pd.DataFrame, beside: np.ndarray | None = None) -> np.ndarray:
    """[step, hidden] for a dataset of one layer, with any columns `beside` it. No second copy is ever held."""
    activation = dataset["activation"]
    if activation.sizes.get("layer", 1) != 1:
        raise DataError("Choose one layer first, as in dataset.sel(layer=3).")
    one_layer = activation.squeeze("layer") if "layer" in activation.dims else activation
    places, width = steps.index.to_numpy(), activation.sizes["hidden"]
    matrix = np.empty(
        (len(places), width + (0 if beside is None else beside.shape[1])), np.result_type(activation.dtype, "f4")
    )
    for start in np.unique(places // _PIECE) * _PIECE:
        wanted = (start <= places) & (places < start + _PIECE)
        try:
            piece = one_layer.isel(step=slice(start, start + _PIECE)).to_numpy()
        except (OSError, ValueError, RuntimeError) as error:
            source = activation.encoding.get("source") or dataset.encoding.get("source", "The dataset")
            raise StoreError(f"{source} is damaged ({error}). Delete the folder that holds it.") from error
        piece = (piece if one_layer.dims[0] == "step" else piece.T)[places[wanted] - start]
        if not np.isfinite(piece).all():
            raise DataError("The dataset holds activations that are not finite. If it lost a file, extract it again.")
        matrix[wanted, :width] = piece
    if beside is not None:
        matrix[:, width:] = beside
    return matrix
