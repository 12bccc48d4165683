"""What the interventions did, offline and in closed loop, as tables and verdicts."""

import dataclasses
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from vlascope.analysis.effects import mean_effect
from vlascope.analysis.intervals import ALPHA
from vlascope.analysis.verdicts import Contrast, PositiveControl, Verdict, judge, untestable
from vlascope.store.records import Record
from vlascope.store.tables import read_table
from vlascope.studies.manifold.evidence import Evidence
from vlascope.studies.manifold.pushes import CADENCE, FORCED, Push
from vlascope.studies.steering import arms
from vlascope.studies.steering.claims import judge_offline
from vlascope.worlds.keyboard import ATTACK

_SETTING = ["push", "scene", "arm", "layer", "dose"]
_MEASURES = ("blocks", "kills", "toggles", "intent", "malformed")


@dataclass(frozen=True)
class Outcomes:
    effects: pd.DataFrame  # offline: a row for each setting and episode
    episodes: pd.DataFrame  # closed loop
    omitted: Mapping[str, str]  # why a push has no vector

    @classmethod
    def of(cls, evidence: Evidence, pushes: Collection[Push]) -> "Outcomes":
        names, omitted = {push.name for push in pushes}, read_table(evidence.offline, "omitted")
        reasons = {name: reason for name, reason in omitted.itertuples(index=False) if name in names}
        if reasons.keys() == names:
            return cls(pd.DataFrame(), pd.DataFrame(), reasons)
        effects = read_table(evidence.offline, "effects")
        rows = [row for path in evidence.closed_loop for row in json.loads(path.read_text()) if row["push"] in names]
        episodes = pd.DataFrame(row | _counts(evidence.store.read(row["episode"]), row["push"]) for row in rows)
        ordered = episodes.sort_values([*_SETTING, "initial_state"], ignore_index=True)
        return cls(effects[effects["push"].isin(names)], ordered, reasons)

    def tables(self) -> dict[str, pd.DataFrame]:
        if self.episodes.empty:
            return {}
        offline = _summary(self.effects, [*_SETTING, "role", "direction", "picked"], ("chance", "effect"))
        return {
            "offline": offline,
            "episodes": self.episodes,
            "closed_loop": _summary(self.episodes, _SETTING, _MEASURES),
        }

    def judge_offline(self, claim: str, push: Push, scene: str, margin: float, alpha: float) -> Verdict:
        if push.name in self.omitted:
            return untestable(claim, self.omitted[push.name])
        own = self.effects[(self.effects["push"] == push.name) & (self.effects["scene"] == scene)]
        test = own[(own["role"] == "test") & own["picked"]]
        return dataclasses.replace(judge_offline(push.name, test, margin, alpha), claim=claim)

    def judge_closed_loop(
        self,
        claim: str,
        push: Push,
        scene: str,
        margin: float,
        alpha: float,
        offline: Verdict | None,
        treated: pd.DataFrame | None = None,
        controls: Sequence[str] = (arms.ZERO, *arms.RANDOM.values()),
    ) -> Verdict:
        """It is supported only if the `offline` claim is too, where each random direction met every frame."""
        if push.name in self.omitted:
            return untestable(claim, self.omitted[push.name])
        own = self.episodes[(self.episodes["push"] == push.name) & (self.episodes["scene"] == scene)]

        def contrast(rows: pd.DataFrame, control: str) -> Contrast:
            # Every arm has the same keys, in the same order.
            differences = rows[push.outcome].to_numpy() - own.loc[own["arm"] == control, push.outcome].to_numpy()
            effect = mean_effect(push.sign * differences, rows["task"])
            return Contrast(f"the arm “{control}”", effect.estimate, effect.interval)

        def forcing(_: str) -> PositiveControl:
            passed = contrast(own[own["arm"] == FORCED], arms.ZERO).interval(alpha)[0] > margin
            what = "alternate clicks" if push.phase == CADENCE.phase else "the verb"
            return PositiveControl(
                passed, f"forcing {what} as text {'has' if passed else 'is not shown to have'} the effect"
            )

        treated = own[own["arm"] == arms.STEERED] if treated is None else treated
        verdict = judge(claim, [contrast(treated, control) for control in controls], margin, forcing, alpha)
        if offline:
            return verdict.unless(offline.verdict != "supported", f"But “{offline.claim}” is not supported.")
        return verdict


def _counts(record: Record, push: str) -> dict[str, Any]:
    return {
        "task": record.key.task,
        "initial_state": record.key.initial_state,
        "steps": record.steps,
        "blocks": record.labels["blocks"][-1],
        "kills": record.labels["kills"][-1],
        "toggles": np.count_nonzero(np.diff(record.actions[:, ATTACK], prepend=0)),
        "intent": np.nan if push == CADENCE.name else record.stated[f"p_{push}"].mean(),
        "malformed": record.strays.mean(),
        "landed": record.edits["landed"].mean() if record.edits else 0,
    }


def _summary(episodes: pd.DataFrame, by: list[str], measures: Sequence[str]) -> pd.DataFrame:
    """Each measure's mean over episodes, with its interval."""
    rows = []
    for setting, group in episodes.groupby(by, sort=False):
        for measure in measures:
            if group[measure].notna().all():
                # No floor on the width: these describe an arm, and the verdicts have intervals of their own.
                mean = dataclasses.replace(mean_effect(group[measure], group["task"]), unseen=0)
                rows.append((*setting, measure, len(group), mean.estimate, *mean.interval(ALPHA)))
    return pd.DataFrame(rows, columns=[*by, "measure", "episodes", "estimate", "ci_low", "ci_high"])
