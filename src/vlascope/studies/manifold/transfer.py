"""Whether the Mine vector of one scene works in the others, beside what the policy can do there when it is told to."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from vlascope.analysis.intervals import ALPHA, wilson
from vlascope.studies.findings import save_findings
from vlascope.studies.manifold.design import Interventions
from vlascope.studies.manifold.evidence import Evidence
from vlascope.studies.manifold.outcomes import Outcomes
from vlascope.studies.manifold.pushes import TRANSFERRED
from vlascope.worlds.protocol import World


def analyse(
    output: Path,
    policy: str,
    design: Interventions,
    margin: float,
    evidence: Evidence,
    natural: Sequence[str],
    world: World,
    trained_on: Sequence[str] | None,
) -> None:
    competence = _competence(natural, world, trained_on, evidence).assign(
        source=lambda each: each["scene"] == design.scene
    )
    outcomes, verdicts = Outcomes.of(evidence, [TRANSFERRED]), []
    others = competence[~competence["source"]].drop_duplicates("scene")
    for scene, exposure in others[["scene", "exposure"]].itertuples(index=False):
        alpha, place = ALPHA / len(others), f"{scene} ({exposure})"
        stated = outcomes.judge_offline(f"the intent to Mine transfers to {place}", TRANSFERRED, scene, margin, alpha)
        claim = f"mining transfers to {place}"
        verdicts += [stated, outcomes.judge_closed_loop(claim, TRANSFERRED, scene, design.count_margin, alpha, stated)]
    save_findings(output, "manifold", policy, outcomes.tables() | {"competence": competence}, {policy: verdicts})


def _competence(
    natural: Sequence[str], world: World, trained_on: Sequence[str] | None, evidence: Evidence
) -> pd.DataFrame:
    episodes = pd.DataFrame(
        [
            (each.key.task, each.success, each.strays.sum(), len(each.strays))
            for each in map(evidence.store.read, natural)
        ],
        columns=["task", "success", "malformed", "replies"],
    )
    rows = []
    for number, group in episodes.groupby("task"):
        task, successes = world.tasks[number], int(group["success"].sum())
        exposure = "training unknown" if trained_on is None else "trained on" if task.scene in trained_on else "unseen"
        counts = (
            len(group),
            successes,
            *wilson(successes, len(group)),
            group["malformed"].sum() / group["replies"].sum(),
        )
        rows.append((task.scene, exposure, task.verb, *counts))
    columns = ["scene", "exposure", "asked", "episodes", "successes", "ci_low", "ci_high", "malformed"]
    return pd.DataFrame(rows, columns=columns)
