"""The claims that a probe can decide."""

import numpy as np
import xarray as xr

from vlascope.analysis.intervals import ALPHA
from vlascope.analysis.probes import ProbeTask
from vlascope.analysis.resampling import Resampled, shuffled_rows
from vlascope.analysis.ridge import nested_ridge
from vlascope.analysis.steps import layer_matrix
from vlascope.analysis.verdicts import Contrast, PositiveControl, Verdict, judge


def decoding_claims(target: str) -> tuple[str, str]:
    return f"{target} is decodable", f"{target} is decodable beyond a clock"


def judge_decoding(dataset: xr.Dataset, probe: xr.Dataset, margin: float, device: str = "cpu") -> list[Verdict]:
    """One verdict for each of `decoding_claims`. The effect is a gain in held-out R²."""
    task = ProbeTask.of(dataset, probe.attrs["target"], classify="class" in probe.dims)

    def columns(name: str) -> np.ndarray:
        return probe[name].to_numpy().reshape(task.target.shape)

    score = task.r2(columns("selected_prediction"))
    controls = {
        "shuffled labels": task.r2(columns("shuffled_prediction"), columns("shuffled_label")),
        "a per-task clock": task.r2(columns("clock_prediction")),
    }

    def against(claim: str, name: str) -> Verdict:
        # A control that does worse than the mean must not make the probe look better.
        control = Resampled(max(controls[name].estimate, 0), controls[name].draws.clip(min=0))
        gain = score - control
        layer = dataset.sel(layer=probe["best_layer"].item())
        contrast = Contrast(name, gain.estimate, gain.interval)
        return judge(claim, [contrast], margin, lambda: _planted_signal(layer, task, control, margin, device))

    return [against(claim, name) for claim, name in zip(decoding_claims(probe.attrs["target"]), controls, strict=True)]


def _planted_signal(
    layer: xr.Dataset, task: ProbeTask, control: Resampled, margin: float, device: str
) -> PositiveControl:
    """Shuffle the activations, add a feature that beats the control by just the margin, and see if a probe finds it."""
    share = control.estimate + margin
    if share >= 1:
        return PositiveControl(False, f"that control reaches R² {control.estimate:.3f}, so no probe could gain as much")
    noise = np.random.default_rng(0).normal(size=task.target.shape) * task.target.std(axis=0)
    planted = (task.target + noise * np.sqrt((1 - share) / share)).astype(np.float32)
    unrelated = layer_matrix(layer, task.steps)[shuffled_rows(task.steps["episode"].to_numpy())]
    (fit,) = nested_ridge(np.hstack([unrelated, planted]), [task.target], task.folds, device=device)
    if (task.r2(fit.held_out) - control).interval(ALPHA)[0] > 0:
        return PositiveControl(True, "a planted signal of that size was found")
    return PositiveControl(False, "a planted signal of that size was not found either: more episodes are needed")
