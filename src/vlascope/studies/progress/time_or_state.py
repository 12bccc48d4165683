"""Does a probe follow the time that has passed, or how far the task has got? Interruptions pull the two apart."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.isotonic import IsotonicRegression

from vlascope.analysis.effects import effect_by_start
from vlascope.analysis.intervals import ALPHA
from vlascope.analysis.steps import layer_matrix
from vlascope.analysis.verdicts import Contrast, PositiveControl, Verdict, judge
from vlascope.errors import TooFewEpisodesError
from vlascope.studies.progress.splits import KEY, best_probe, steps_with_roles

CLAIM = "the probe follows advancement, not time"
STATE = "advancement"


def follow(
    plain: xr.Dataset, interrupted: Mapping[str, xr.Dataset], target: str, margin: float, device: str
) -> tuple[dict[str, pd.DataFrame], Verdict]:
    """All three read-outs are fitted on undisturbed episodes that no interrupted one starts like."""
    usual = steps_with_roles(plain, target, STATE)
    train, unseen = usual[usual["role"] != "test"], usual[usual["role"] == "test"]
    probe = best_probe(plain, train, target, device)
    traces = []
    for kind, dataset in interrupted.items():
        steps = steps_with_roles(dataset, STATE, "since")
        steps = steps[steps["task"].isin(train["task"])]
        readings = {"probe": probe.read_out(layer_matrix(dataset.sel(layer=probe.layer), steps))}
        readings |= {
            name: _from(column, train, steps, target) for name, column in {"time": "t", "state": STATE}.items()
        }
        traces.append(steps[[*KEY, "t", "since"]].assign(kind=kind, **readings))
    trace = pd.concat(traces, ignore_index=True)
    after = trace[trace["since"] > 0]
    episodes = _leaning(after, after["probe"]).reset_index(name="leaning")
    if len(episodes) < 2:
        raise TooFewEpisodesError("Fewer than two episodes lasted until their interruption.")
    by_start = episodes.groupby(KEY)["leaning"].mean()  # a pause and a setback from one start are one sample
    effect = effect_by_start(by_start)

    def planted() -> PositiveControl:
        """A read-out with the probe's usual errors, which leans toward the state by just the margin."""
        errors = probe.read_out(layer_matrix(plain.sel(layer=probe.layer), unseen)) - unseen[target].to_numpy()
        leaning = after["time"] + (1 + margin) / 2 * (after["state"] - after["time"]) + np.resize(errors, len(after))
        found = _leaning(after, leaning).groupby(KEY).mean()
        passed = len(errors) and effect_by_start(found).interval(ALPHA)[0] > 0
        return PositiveControl(bool(passed), f"a planted leaning of that size was {'' if passed else 'not '}found")

    contrast = Contrast("leaning equally to time and to advancement", effect.estimate, effect.interval)
    return {"interruptions": trace, "leaning": episodes}, judge(CLAIM, [contrast], margin, lambda _: planted())


def _leaning(steps: pd.DataFrame, reading: pd.Series) -> pd.Series:
    """The state's coefficient less the time's: 1 for a reading of the state, −1 of the time, and 0 for a constant.

    One episode cannot tell the two from an offset. So each kind is fitted whole, and an episode's value is that fit
    plus its own influence on it. Their mean is the fit, and their spread gives its error.
    """
    influence = pd.Series(np.nan, steps.index)
    for _, rows in steps.groupby("kind"):
        guesses, read = rows[["state", "time"]].assign(offset=1.0).to_numpy(), reading[rows.index].to_numpy()
        solver = np.linalg.pinv(guesses)
        weights, episodes = solver[0] - solver[1], rows.groupby(KEY)["t"]
        residuals = read - guesses @ (solver @ read)
        influence[rows.index] = weights @ read / episodes.transform("size") + episodes.ngroups * weights * residuals
    return influence.groupby([steps[name] for name in ("kind", *KEY)]).sum()


def _from(column: str, train: pd.DataFrame, steps: pd.DataFrame, target: str) -> pd.Series:
    """The label as each task's undisturbed episodes have it at this time, or this state."""
    guess = pd.Series(np.nan, steps.index)
    for task, rows in steps.groupby("task"):
        seen = train[train["task"] == task]
        curve = IsotonicRegression(increasing="auto", out_of_bounds="clip").fit(seen[column], seen[target])
        guess[rows.index] = curve.predict(rows[column])
    return guess
