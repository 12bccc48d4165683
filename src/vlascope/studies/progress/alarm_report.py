"""From the detectors' scores to thresholds, AUROCs, delays and the alarm's verdicts."""

import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from vlascope.analysis.auroc import Auroc, auroc
from vlascope.analysis.conformal import alarm_threshold
from vlascope.analysis.intervals import ALPHA, wilson
from vlascope.analysis.verdicts import Contrast, PositiveControl, Verdict, judge, untestable
from vlascope.errors import TooFewEpisodesError
from vlascope.store.monitors import Alarm, load_probe, name_of_task, save_alarm
from vlascope.store.tables import read_table
from vlascope.studies.findings import save_findings, untestable_in
from vlascope.studies.progress.names import ALARM, NOMINAL, SEEN, SUPERVISED, TIMER

CLAIMS = {"perturbed": "the alarm works: it detects perturbed episodes", "failed": "the alarm foretells failure"}
# Perturbations cause failures, so across kinds an alarm that only saw the perturbation would seem to foretell them.
_ALIKE = {"perturbed": (), "failed": ("kind",)}
_EPISODE = ["half", "kind", "task", "initial_state"]


def report(output: Path, policy: str, alpha: float, margin: float, instructions: Sequence[str], scored: Path) -> None:
    if verdicts := untestable_in(scored, CLAIMS.values()):
        save_findings(output, "progress", policy, {}, {policy: verdicts})
        return
    scores = read_table(scored, "scores")
    peaks = peaks_at_equal_horizons(scores[scores["role"] == "test"])
    tables, verdicts = {"auroc": _auroc_table(peaks)}, [judge_alarm(peaks, label, margin) for label in CLAIMS]
    seen = scores[scores["setting"] == SEEN]
    try:
        thresholds = {key: _threshold(rows, alpha) for key, rows in seen.groupby(["label", "detector"], sort=False)}
    except TooFewEpisodesError as error:
        tables["omitted"] = pd.DataFrame([("thresholds", str(error))], columns=["part", "reason"])
    else:
        tables["delays"] = _delay_table(seen[seen["role"] == "test"], thresholds).assign(alpha=alpha)
        usual = {}
        for task, steps in read_table(scored, "usual_steps")[["task", "steps"]].itertuples(index=False):
            shared = instructions.count(instructions[task]) > 1
            usual[name_of_task(instructions[task], task if shared else None)] = float(steps)
        save_alarm(
            output / "alarm.npz", Alarm(load_probe(scored / "probe.npz"), usual, thresholds["failed", ALARM], alpha)
        )
    own = seen[(seen["role"] == "test") & (seen["label"] == "failed") & (seen["detector"] == ALARM)]
    tables["traces"] = own[[*_EPISODE[1:], "failed", "t", "score"]]
    save_findings(output, "progress", policy, tables, {policy: verdicts})


def peaks_at_equal_horizons(scores: pd.DataFrame) -> pd.DataFrame:
    """Each episode's highest score, up to the end of its task's shortest. Else a timer would spot any failure."""
    ends = scores.groupby(["setting", *_EPISODE])["t"].transform("max")
    within = scores[scores["t"] <= ends.groupby([scores["setting"], scores["task"]]).transform("min")]
    episodes = within.groupby(["setting", "label", "detector", "failed", *_EPISODE], sort=False, as_index=False)
    peaks = episodes[["score", "since"]].max()
    not_yet_perturbed = (peaks["label"] == "perturbed") & (peaks["kind"] != NOMINAL) & (peaks["since"] < 0)
    peaks = peaks[~not_yet_perturbed]
    return peaks.assign(bad=np.where(peaks["label"] == "failed", peaks["failed"], peaks["kind"] != NOMINAL))


def judge_alarm(peaks: pd.DataFrame, label: str, margin: float) -> Verdict:
    own = peaks[(peaks["setting"] == SEEN) & (peaks["label"] == label)]
    try:
        found = {detector: auroc(rows, *_ALIKE[label]) for detector, rows in own.groupby("detector")}
    except TooFewEpisodesError as error:
        return untestable(CLAIMS[label], str(error))

    def over_timer(area: Auroc) -> Contrast:
        timer = found[TIMER].estimate  # a half, with no error: at one horizon it has one score for a whole task
        return Contrast(
            "a timer, in AUROC,",
            area.estimate - timer,
            lambda alpha: (area.interval(alpha)[0] - timer, area.interval(alpha)[1] - timer),
        )

    def supervised_works(_: str) -> PositiveControl:
        rivals = [over_timer(found[name]) for name in SUPERVISED if name in found]
        passed = any(rival.interval(ALPHA / len(rivals))[0] > margin for rival in rivals)
        return PositiveControl(
            passed, f"a supervised detector {'does better' if passed else 'is not shown to do better'}"
        )

    return judge(CLAIMS[label], [over_timer(found[ALARM])], margin, supervised_works)


def _auroc_table(peaks: pd.DataFrame) -> pd.DataFrame:
    """`all` kinds; and each kind against no perturbation, or for failure among that kind's own episodes."""
    rows = []
    for (setting, label, detector), group in peaks.groupby(["setting", "label", "detector"], sort=False):
        kinds = {"all": group} | {
            kind: group[group["kind"].isin([kind, NOMINAL] if label == "perturbed" else [kind])]
            for kind in group["kind"].unique()
            if setting == SEEN
        }
        for kind, episodes in kinds.items():
            with contextlib.suppress(TooFewEpisodesError):  # one class is missing, so there is no row
                by_half = episodes.assign(task=episodes.groupby(["half", "task"]).ngroup())  # halves are other fits
                area = auroc(by_half, *_ALIKE[label])
                once = episodes.drop_duplicates(_EPISODE[1:])  # but both may score one episode
                area = dataclasses.replace(area, starts=auroc(once, *_ALIKE[label]).starts)
                compared = once[once.groupby(["task", *_ALIKE[label]])["bad"].transform("nunique") == 2]
                counts = compared["bad"].sum(), (~compared["bad"]).sum()
                rows.append((setting, label, detector, kind, area.estimate, *area.interval(ALPHA), *counts))
    return pd.DataFrame(
        rows, columns=["setting", "label", "detector", "kind", "estimate", "ci_low", "ci_high", "bad", "good"]
    )


def _threshold(scores: pd.DataFrame, alpha: float) -> float:
    calibration = scores[(scores["role"] == "pick") & (scores["kind"] == NOMINAL) & ~scores["failed"]]
    return alarm_threshold(calibration.groupby(_EPISODE)["score"].max(), alpha)


def _delay_table(scores: pd.DataFrame, thresholds: dict) -> pd.DataFrame:
    """Over whole episodes. An alarm from before a perturbation began is no detection of it."""
    rows = []
    for (label, detector), group in scores.groupby(["label", "detector"], sort=False):
        ringing = group["score"] > thresholds[label, detector]
        episodes = group.assign(rang=ringing, delay=group["since"].where(ringing & (group["since"] >= 0)))
        summary = {"rang": "any", "delay": "min", "since": "max"}
        episodes = episodes.groupby([*_EPISODE, "failed"], as_index=False).agg(summary)
        perturbed = (episodes["kind"] != NOMINAL) & (episodes["since"] >= 0)
        usual = episodes[(episodes["kind"] == NOMINAL) & ~episodes["failed"]]
        bad = episodes[episodes["failed"] if label == "failed" else perturbed]
        if len(usual) and len(bad):
            alarms, caught = int(usual["rang"].sum()), bad["delay"].dropna()
            rows.append(
                {"label": label, "detector": detector, "threshold": thresholds[label, detector]}
                | {"usual": len(usual), "false_alarms": alarms}
                | dict(zip(("false_alarm_low", "false_alarm_high"), wilson(alarms, len(usual)), strict=True))
                | {"bad": len(bad), "detected": len(caught)}
                | dict(zip(("delay_q25", "delay_median", "delay_q75"), caught.quantile([0.25, 0.5, 0.75]), strict=True))
            )
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["label", "detector", "threshold"])
