"""The ablation's verdicts. A policy that merely breaks under another prompt passes neither."""

import functools

import numpy as np
import pandas as pd

from vlascope.analysis.intervals import paired_difference, wilson
from vlascope.analysis.verdicts import Contrast, PositiveControl, Verdict, judge, untestable

CLAIMS = {"wrong": "uses its instruction", "paraphrase": "follows a paraphrase"}


def judge_ablation(episodes: pd.DataFrame, margin: float) -> list[Verdict]:
    asked = [condition for condition in CLAIMS if condition == "wrong" or condition in set(episodes["condition"])]
    return [_against_blank(episodes, condition, margin) for condition in asked]


def _against_blank(episodes: pd.DataFrame, condition: str, margin: float) -> Verdict:
    """Is the prompted goal met more often than the same goal is, from the same start, with a blank instruction?"""
    claim = CLAIMS[condition]
    arms = {name: arm.set_index(["task", "initial_state"]) for name, arm in episodes.groupby("condition")}
    if missing := [name for name in (condition, "blank", "original") if name not in arms]:
        return untestable(claim, f"The study did not run {' or '.join(missing)}.")
    prompted = arms[condition].dropna(subset="prompted_success")
    if prompted.empty:
        return untestable(claim, "No prompted goal belongs to the scene that it was given in.")
    blank = arms["blank"].loc[prompted.index]
    with_prompt = prompted["prompted_success"].to_numpy(bool)
    without = np.array([blank.at[key, f"goal_{task}"] for key, task in prompted["prompted_task"].items()], bool)
    interval = functools.partial(paired_difference, with_prompt, without)
    contrast = Contrast("a blank instruction", with_prompt.mean() - without.mean(), interval)

    def original_succeeds(_: str) -> PositiveControl:
        """A goal that the policy cannot meet at all says nothing about its words."""
        own = arms["original"].reset_index()
        outcomes = own.loc[own["task"].isin(prompted["prompted_task"]), "success"]
        if outcomes.empty:
            return PositiveControl(False, "no prompted task is among the study's, so none is shown to be within reach")
        passed = wilson(int(outcomes.sum()), len(outcomes))[0] > margin
        count = f"{outcomes.sum()} of {len(outcomes)} episodes"
        return PositiveControl(passed, f"the original prompt succeeds in {'' if passed else 'only '}{count}")

    def original_gains(_: str) -> PositiveControl:
        """Where the scene gives the task away, no wording could gain anything."""
        passed = paired_difference(arms["original"].loc[prompted.index, "success"].to_numpy(bool), without)[0] > margin
        return PositiveControl(passed, f"the original prompt {'does' if passed else 'is not shown to'} gain as much")

    return judge(claim, [contrast], margin, original_gains if condition == "paraphrase" else original_succeeds)
