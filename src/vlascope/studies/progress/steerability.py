"""Level 3's tables and verdict: do the action and later layers behave as if the policy were further on?"""

from pathlib import Path

import pandas as pd

from vlascope.analysis.intervals import ALPHA
from vlascope.analysis.verdicts import Verdict, judge
from vlascope.store.tables import read_table
from vlascope.studies.findings import save_findings, untestable_in
from vlascope.studies.steering.claims import offline_contrasts, patch_works, unless_matched_by_chance
from vlascope.studies.steering.tables import summarise, sweep_alpha

LEVEL = "level 3: steerable"


def analyse(output: Path, policy: str, margin: float, injected: Path) -> None:
    if verdicts := untestable_in(injected, [LEVEL]):
        save_findings(output, "progress", policy, {}, {policy: verdicts})
        return
    swept, test = read_table(injected, "sweep"), read_table(injected, "test")
    tables = {
        "sweep": _by_measure(swept, ["site", "dose", "picked"], ["effect", "read_out", "computed"], sweep_alpha(swept)),
        "test": _by_measure(
            test, ["arm", "direction", "single_layer"], [*test.filter(regex="^(effect|read_out|computed)")]
        ),
    }
    save_findings(output, "progress", policy, tables, {policy: [judge_steerable(test, margin)]})


def judge_steerable(test: pd.DataFrame, margin: float) -> Verdict:
    """The action must move, and later read-outs must move by more than the skip path carries."""
    wordings = {"effect": "{} in the action", "computed": "{} in later read-outs, less what the skip path carries,"}
    contrasts = {column: offline_contrasts(test, column, wording) for column, wording in wordings.items()}
    column_of = {contrast.control: column for column, group in contrasts.items() for contrast in group}
    verdict = judge(
        LEVEL,
        [contrast for group in contrasts.values() for contrast in group],
        margin,
        lambda control: patch_works(test, margin, ALPHA, column_of[control]),
    )
    for column in wordings:
        verdict = unless_matched_by_chance(verdict, test, column)
    return verdict


def _by_measure(episodes: pd.DataFrame, by: list[str], columns: list[str], alpha: float = ALPHA) -> pd.DataFrame:
    return pd.concat(
        summarise(episodes.assign(effect=episodes[column]).dropna(subset="effect"), by, alpha).assign(
            measure="action" if column == "effect" else column
        )
        for column in columns
    )
