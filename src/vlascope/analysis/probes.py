"""Linear probes for every layer, scored on held-out episodes beside a clock and shuffled labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
import xarray as xr

from vlascope.analysis.clock import clock_predictions
from vlascope.analysis.folds import FOLDS
from vlascope.analysis.intervals import ALPHA
from vlascope.analysis.resampling import Resampled, bootstrap_weights, shuffled_rows
from vlascope.analysis.ridge import PENALTIES, RidgeFit, nested_ridge
from vlascope.analysis.steps import episode_folds, layer_matrix, step_table
from vlascope.errors import DataError, TooFewEpisodesError
from vlascope.store.formats import FORMAT_VERSION

HoldOut = Literal["episodes", "tasks"]
MIN_FOLDS = 3  # one to test on, one to choose on and one to fit on
MAX_CLASSES = 100


@dataclass(frozen=True)
class ProbeTask:
    """The labelled steps of a dataset, their folds and the weights that resample them."""

    steps: pd.DataFrame
    target: np.ndarray  # [step, column]: a number, or one column for each class
    classes: np.ndarray | None
    folds: np.ndarray
    weights: np.ndarray  # [draw, start]

    @classmethod
    def of(
        cls, dataset: xr.Dataset, target: str, classify: bool | None = None, hold_out: HoldOut = "episodes"
    ) -> "ProbeTask":
        if hold_out not in get_args(HoldOut):
            raise DataError(f"hold_out must be one of {', '.join(get_args(HoldOut))}, not {hold_out!r}.")
        steps = step_table(dataset, target)
        if hold_out == "tasks":  # a whole task is then the unit of evidence, as a start is otherwise
            steps["start"] = pd.factorize(steps["task"], sort=True)[0]
        starts = steps.groupby("start")[["task", "initial_state"]].first()
        folds = steps["start"].to_numpy() % FOLDS if hold_out == "tasks" else episode_folds(steps)
        if len(set(folds)) < MIN_FOLDS or steps[target].nunique() < 2:
            raise TooFewEpisodesError(
                f"Only {len(starts)} {hold_out} have {target!r}, with {steps[target].nunique()} distinct values. "
                f"A probe needs a label that varies, on episodes in at least {MIN_FOLDS} folds."
            )
        folds = np.unique(folds, return_inverse=True)[1]
        weights = bootstrap_weights(starts["task"].to_numpy())
        if not (steps[target].dtype.kind not in "fiu" if classify is None else classify):
            if steps[target].dtype.kind not in "fiub":
                raise DataError(f"{target!r} is not a number, so it cannot be regressed.")
            values = steps[[target]].to_numpy(float)
            if not np.isfinite(values).all():
                raise DataError(f"{target!r} has infinite values. Mark a step without a label as NaN.")
            return cls(steps, values, None, folds, weights)
        classes, members = np.unique(steps[target].tolist(), return_inverse=True)
        if len(classes) > MAX_CLASSES:
            raise DataError(f"{target!r} has {len(classes)} classes, and the limit is {MAX_CLASSES}.")
        return cls(steps, np.eye(len(classes))[members], classes, folds, weights)

    def r2(self, prediction: np.ndarray, target: np.ndarray | None = None) -> Resampled:
        """The share of the target's variance that is explained, over all of its columns."""
        target = self.target if target is None else target
        error = self._per_start(((prediction - target) ** 2).sum(axis=1))
        variation = self._per_start(((target - target.mean(axis=0)) ** 2).sum(axis=1))
        return Resampled(1 - error.sum() / variation.sum(), 1 - (self.weights @ error) / (self.weights @ variation))

    def accuracy(self, prediction: np.ndarray, target: np.ndarray | None = None) -> Resampled:
        """Balanced: the mean over classes of the share of a class's steps that are recognised."""
        target = self.target if target is None else target
        right = prediction.argmax(axis=1) == target.argmax(axis=1)
        members = target.T[target.any(axis=0)]
        hits = np.stack([self._per_start(member * right) for member in members], axis=1)
        totals = np.stack([self._per_start(member) for member in members], axis=1)
        recalls = np.ma.divide(self.weights @ hits, self.weights @ totals)  # a draw may miss a rare class
        return Resampled(float((hits.sum(axis=0) / totals.sum(axis=0)).mean()), np.asarray(recalls.mean(axis=1)))

    def _per_start(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.steps["start"], values)


def fit_probe(
    dataset: xr.Dataset,
    target: str = "remaining",
    *,
    classify: bool | None = None,
    hold_out: HoldOut = "episodes",
    penalties: Sequence[float] = PENALTIES,
    device: str = "cpu",
) -> xr.Dataset:
    """Probe each layer for a per-step label. Steps whose label is NaN are left out.

    Numbers are regressed, and text and booleans classified, unless `classify` says otherwise. Every score is on
    held-out episodes, or tasks, with penalties chosen on others. `selected_*` also chooses the layer that way.
    """
    if not len(penalties) or min(penalties) <= 0:
        raise DataError("Give at least one penalty, and only positive ones.")
    if "layer" not in dataset["activation"].dims:
        dataset = dataset.expand_dims("layer") if "layer" in dataset.coords else dataset.expand_dims(layer=[0])
    task = ProbeTask.of(dataset, target, classify, hold_out)
    shuffled = task.target[shuffled_rows(task.steps["episode"].to_numpy())]
    fits, nulls = zip(
        *(
            nested_ridge(
                layer_matrix(dataset.isel(layer=index), task.steps),
                [task.target, shuffled],
                task.folds,
                penalties,
                device,
            )
            for index in range(dataset.sizes["layer"])
        ),
        strict=True,
    )
    clock = clock_predictions(task.steps, task.target, task.folds)
    selected, layers = _select_layer(fits, task.folds), dataset["layer"].to_numpy()

    variables: dict[str, Any] = {
        "weights": (("layer", "hidden", "class"), np.stack([fit.weights for fit in fits])),
        "bias": (("layer", "class"), np.stack([fit.bias for fit in fits])),
        "penalty": ("layer", [fit.penalty for fit in fits]),
        "best_layer": layers[np.argmin([fit.inner_error.sum() for fit in fits])],
        "label": (("step", "class"), task.target),
        "prediction": (("step", "layer", "class"), np.stack([fit.held_out for fit in fits], axis=1)),
        "selected_prediction": (("step", "class"), selected),
        "clock_prediction": (("step", "class"), clock),
        "shuffled_label": (("step", "class"), shuffled),
        "shuffled_prediction": (("step", "class"), _select_layer(nulls, task.folds)),
    }
    for metric, score in {"r2": task.r2, **({} if task.classes is None else {"accuracy": task.accuracy})}.items():
        variables |= _scores(metric, [score(fit.held_out) for fit in fits])
        variables |= _scores(f"shuffled_{metric}", [score(null.held_out, shuffled) for null in nulls])
        variables |= _scores(f"selected_{metric}", score(selected))
        variables |= _scores(f"clock_{metric}", score(clock))
    per_step = {name: ("step", dataset[name].to_numpy()[task.steps.index]) for name in ("step", "episode", "task", "t")}
    probe = xr.Dataset(
        variables,
        coords={"layer": layers, "fold": ("step", task.folds), **per_step},
        attrs={"format_version": FORMAT_VERSION, "target": target, "episodes": task.steps["episode"].nunique()},
    )
    return probe.squeeze("class") if task.classes is None else probe.assign_coords({"class": task.classes})


def _select_layer(fits: Sequence[RidgeFit], folds: np.ndarray) -> np.ndarray:
    """Each fold's predictions, from the layer that did best without that fold."""
    choice = np.argmin([fit.inner_error for fit in fits], axis=0)
    return np.stack([fit.held_out for fit in fits])[choice[folds], np.arange(len(folds))]


def _scores(name: str, scores: Resampled | list[Resampled]) -> dict[str, Any]:
    dims, listed = (("layer",), scores) if isinstance(scores, list) else ((), [scores])
    values = np.array([(score.estimate, *score.interval(ALPHA)) for score in listed]).T
    return {
        f"{name}{suffix}": (dims, column if dims else column[0])
        for suffix, column in zip(("", "_low", "_high"), values, strict=True)
    }
