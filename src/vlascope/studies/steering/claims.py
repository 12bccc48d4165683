"""The steering study's verdicts."""

import dataclasses

import pandas as pd

from vlascope.analysis.effects import effect_over_random, mean_effect
from vlascope.analysis.intervals import ALPHA
from vlascope.analysis.verdicts import Contrast, PositiveControl, Verdict, judge, untestable
from vlascope.errors import TooFewEpisodesError
from vlascope.studies.steering import arms
from vlascope.studies.steering.tables import closed_loop_contrast


def claims(target: str) -> tuple[str, str]:
    return f"{target} is steerable offline", f"{target} is steerable in closed loop"


def offline_contrasts(test: pd.DataFrame, column: str = "effect", wording: str = "{}") -> list[Contrast]:
    effects = test.pivot(index=["arm", "direction"], columns=["task", "initial_state"], values=column)
    tasks, steered = effects.columns.get_level_values("task").to_numpy(), effects.loc[arms.STEERED, 0].to_numpy()
    over = {"a zero dose": mean_effect(steered, tasks)} | {
        f"{kind} random directions": effect_over_random(steered, effects.loc[arm].to_numpy(), tasks)
        for kind, arm in arms.RANDOM.items()
    }
    return [Contrast(wording.format(control), effect.estimate, effect.interval) for control, effect in over.items()]


def judge_offline(target: str, test: pd.DataFrame, margin: float, alpha: float) -> Verdict:
    verdict = judge(
        claims(target)[0], offline_contrasts(test), margin, lambda _: patch_works(test, margin, alpha), alpha
    )
    return unless_matched_by_chance(verdict, test)


def unless_matched_by_chance(verdict: Verdict, test: pd.DataFrame, column: str = "effect") -> Verdict:
    """Beating the random directions' mean is not enough: one of them would often do that too."""
    means = test.groupby(["arm", "direction"])[column].mean()
    for kind, arm in arms.RANDOM.items():
        as_good = int((means[arm] >= means[arms.STEERED, 0]).sum())
        objection = f"But {as_good} of {len(means[arm])} {kind} random directions do as well."
        verdict = verdict.unless((1 + as_good) / (1 + len(means[arm])) > ALPHA, objection)
    return verdict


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

    def positive_control(_: str) -> PositiveControl:
        if not binary:
            patch = patch_works(test, margin, alpha)
            return dataclasses.replace(patch, outcome=f"offline, {patch.outcome}")
        passed = closed_loop_contrast(episodes, arms.TOLD, arms.ZERO, binary).interval(alpha)[0] > margin
        return PositiveControl(
            passed, f"the policy {'meets' if passed else 'is not shown to meet'} that goal when told to"
        )

    verdict = judge(claim, contrasts, margin, positive_control, alpha)
    successes = episodes.groupby("arm")["success"].agg(lambda arm: f"{arm.sum()}/{len(arm)}")
    damage = f"The task succeeds in {successes[arms.STEERED]} episodes, and in {successes[arms.ZERO]} at zero dose."
    return dataclasses.replace(verdict, reason=f"{verdict.reason} {damage}").unless(
        judge_offline(target, test, margin, alpha).verdict != "supported", "The offline claim is not supported."
    )


def patch_works(test: pd.DataFrame, margin: float, alpha: float, column: str = "effect") -> PositiveControl:
    patched = test[test["arm"] == arms.PATCH]
    if mean_effect(patched[column], patched["task"]).interval(alpha)[0] > margin:
        return PositiveControl(True, "patching the whole activation at that site does have the effect")
    return PositiveControl(False, "patching the whole activation at that site is not shown to have it either")
