"""The steering study's verdicts."""

import dataclasses

import pandas as pd

from vlascope.analysis.effects import effect_over_random, mean_effect
from vlascope.analysis.verdicts import Contrast, PositiveControl, Verdict, judge, untestable
from vlascope.errors import TooFewEpisodesError
from vlascope.studies.steering import arms
from vlascope.studies.steering.tables import closed_loop_contrast


def claims(target: str) -> tuple[str, str]:
    return f"{target} is steerable offline", f"{target} is steerable in closed loop"


def judge_offline(target: str, test: pd.DataFrame, margin: float, alpha: float) -> Verdict:
    effects = test.pivot(index=["arm", "direction"], columns=["task", "initial_state"], values="effect")
    tasks, steered = effects.columns.get_level_values("task").to_numpy(), effects.loc[arms.STEERED, 0].to_numpy()
    over = {"a zero dose": mean_effect(steered, tasks)} | {
        f"{kind} random directions": effect_over_random(steered, effects.loc[arm].to_numpy(), tasks)
        for kind, arm in arms.RANDOM.items()
    }
    contrasts = [Contrast(control, effect.estimate, effect.interval) for control, effect in over.items()]
    return judge(claims(target)[0], contrasts, margin, lambda: _patch_works(test, margin, alpha), alpha)


def judge_closed_loop(
    target: str, episodes: pd.DataFrame, binary: bool, test: pd.DataFrame, margin: float, alpha: float
) -> Verdict:
    """It is supported only if the offline claim is too, where the many random directions were run."""
    claim = claims(target)[1]
    controls = [arm for arm in (arms.ZERO, *arms.RANDOM.values()) if arm in set(episodes["arm"])]
    try:
        contrasts = [closed_loop_contrast(episodes, arms.STEERED, control, binary) for control in controls]
    except TooFewEpisodesError:
        return untestable(claim, "Too few episodes reach the window, or the goal belongs to another scene.")
    contrasts = [dataclasses.replace(each, control=f"the arm “{each.control}”") for each in contrasts]
    verdict = judge(claim, contrasts, margin, lambda: _patch_works(test, margin, alpha), alpha)
    successes = episodes.groupby("arm")["success"].agg(lambda arm: f"{arm.sum()}/{len(arm)}")
    damage = f"The task succeeds in {successes[arms.STEERED]} episodes, and in {successes[arms.ZERO]} at zero dose."
    reason = f"{verdict.reason} {damage}"
    if verdict.verdict == "supported" and judge_offline(target, test, margin, alpha).verdict != "supported":
        return dataclasses.replace(
            verdict, verdict="inconclusive", reason=f"{reason} The offline claim is not supported."
        )
    return dataclasses.replace(verdict, reason=reason)


def _patch_works(test: pd.DataFrame, margin: float, alpha: float) -> PositiveControl:
    patched = test[test["arm"] == arms.PATCH]
    if mean_effect(patched["effect"], patched["task"]).interval(alpha)[0] > margin:
        return PositiveControl(True, "patching the whole activation at that site does have the effect")
    return PositiveControl(False, "patching the whole activation at that site is not shown to have it either")
