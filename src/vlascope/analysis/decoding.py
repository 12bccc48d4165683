"""The claims that a probe can decide."""

import functools
from collections.abc import Mapping

import numpy as np
import xarray as xr

from vlascope.analysis.intervals import ALPHA
from vlascope.analysis.probes import ProbeTask
from vlascope.analysis.resampling import Resampled, shuffled_rows
from vlascope.analysis.ridge import nested_ridge
from vlascope.analysis.steps import layer_matrix
from vlascope.analysis.verdicts import Contrast, PositiveControl, Verdict, judge

_SHUFFLED, _CLOCK = "shuffled labels", "a clock"


def decoding_claims(target: str) -> tuple[str, str]:
    return f"{target} is decodable", f"{target} is decodable beyond {_CLOCK}"


def judge_decoding(
    dataset: xr.Dataset,
    probe: xr.Dataset,
    margin: float,
    device: str = "cpu",
    baselines: Mapping[str, xr.Dataset] | None = None,
    overall: str | None = None,
) -> list[Verdict]:
    """A verdict for each of `decoding_claims` and each baseline's probe. The effect is a gain in held-out R².

    `overall` names a claim that has all of these controls at once, and comes first.
    """
    target = probe.attrs["target"]
    task = ProbeTask.of(dataset, target, classify="class" in probe.dims)

    def columns(fitted: xr.Dataset, name: str) -> np.ndarray:
        return fitted[name].to_numpy().reshape(task.target.shape)

    scores = {
        _SHUFFLED: task.r2(columns(probe, "shuffled_prediction"), columns(probe, "shuffled_label")),
        _CLOCK: task.r2(columns(probe, "clock_prediction")),
        **{name: task.r2(columns(other, "selected_prediction")) for name, other in (baselines or {}).items()},
    }
    # A control that does worse than the mean must not make the probe look better.
    controls = {name: Resampled(max(score.estimate, 0), score.draws.clip(min=0)) for name, score in scores.items()}
    gains = {name: task.r2(columns(probe, "selected_prediction")) - control for name, control in controls.items()}
    contrasts = [Contrast(name, gain.estimate, gain.interval) for name, gain in gains.items()]

    @functools.cache
    def planted(control: str) -> PositiveControl:
        return _planted_signal(dataset.sel(layer=probe["best_layer"].item()), task, controls[control], margin, device)

    claims = {overall: contrasts} if overall else {}
    for contrast in contrasts:
        beyond = "" if contrast.control == _SHUFFLED else f" beyond {contrast.control}"
        claims[f"{target} is decodable{beyond}"] = [contrast]
    return [judge(claim, own, margin, planted) for claim, own in claims.items()]


def _planted_signal(
    layer: xr.Dataset, task: ProbeTask, control: Resampled, margin: float, device: str
) -> PositiveControl:
    """Shuffle the activations, add a feature that beats the control by just the margin, and see if a probe finds it."""
    share = control.estimate + margin
    if share >= 1:
        return PositiveControl(False, f"that control reaches R² {control.estimate:.3f}, so no probe could gain as much")
    noise = np.random.default_rng(0).normal(size=task.target.shape) * task.target.std(axis=0)
    unrelated = task.steps.iloc[shuffled_rows(task.steps["episode"].to_numpy())]
    features = layer_matrix(layer, unrelated, beside=task.target + noise * np.sqrt((1 - share) / share))
    (fit,) = nested_ridge(features, [task.target], task.folds, device=device)
    if (task.r2(fit.held_out) - control).interval(ALPHA)[0] > 0:
        return PositiveControl(True, "a planted signal of that size was found")
    return PositiveControl(False, "a planted signal of that size was not found either: more episodes are needed")
