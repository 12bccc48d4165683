"""Reading each verb's chance, and steering it in the scene that its vector was built in."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from vlascope.analysis.intervals import ALPHA
from vlascope.analysis.manifold import fit_manifold
from vlascope.analysis.steps import layer_matrix, step_table
from vlascope.analysis.terms import AXES
from vlascope.store.edits import load_edits
from vlascope.studies.findings import save_findings
from vlascope.studies.manifold.design import Interventions
from vlascope.studies.manifold.evidence import Evidence
from vlascope.studies.manifold.outcomes import Outcomes
from vlascope.studies.manifold.pushes import TRANSFERRED, VERB_PUSHES
from vlascope.studies.opening import open_reading
from vlascope.studies.readings import Reading
from vlascope.studies.stills import stills
from vlascope.worlds.arenas import APPROACH, KILL, MINE, VERBS
from vlascope.worlds.protocol import View, World

CHANCES = [f"p_{verb}" for verb in (*VERBS, "other")]
_SHOWN = ((MINE, "approach"), (MINE, "strike"), (KILL, "strike"), (APPROACH, "orient"))  # what is asked, and the phase


def analyse(
    output: Path,
    policy: str,
    design: Interventions,
    margin: float,
    evidence: Evidence,
    reading: Reading,
    world: World,
    view: View | None,
) -> None:
    outcomes, alpha, verdicts = Outcomes.of(evidence, VERB_PUSHES), ALPHA / len(VERB_PUSHES), []
    for push in VERB_PUSHES:
        stated = outcomes.judge_offline(f"the intent to {push.name} is steerable", push, design.scene, margin, alpha)
        claim = f"the {push.name} vector {'raises' if push.sign > 0 else 'lowers'} {push.outcome}"
        verdicts += [stated, outcomes.judge_closed_loop(claim, push, design.scene, design.count_margin, alpha, stated)]
    tables = outcomes.tables()
    tables = {name: table[table["scene"] == design.scene] for name, table in tables.items()}
    tables["pushes"] = pd.DataFrame(VERB_PUSHES)
    tables |= _read(output, reading, world, view, evidence)
    if TRANSFERRED.name not in outcomes.omitted:
        tables |= _arrow(reading, evidence.offline / TRANSFERRED.name / "picked.npz")
    save_findings(output, "manifold", policy, tables, {policy: verdicts})


def _read(
    output: Path, reading: Reading, world: World, view: View | None, evidence: Evidence
) -> dict[str, pd.DataFrame]:
    """Each scene in turn shows its first frame of one kind, or its first frame if it has none such."""
    dataset = open_reading(reading)
    steps = step_table(dataset, "phase", *CHANCES)
    for column, field in {"scene": "scene", "asked": "verb", "instruction": "instruction"}.items():
        steps[column] = [getattr(world.tasks[task], field) for task in steps["task"]]
    scenes: Sequence[str] = [*steps["scene"].unique()]
    shown = []
    output.mkdir()
    for number, (asked, phase) in enumerate(_SHOWN):
        own = steps[steps["scene"] == scenes[number % len(scenes)]]
        step = pd.concat([own[(own["asked"] == asked) & (own["phase"] == phase)], own]).iloc[0]
        query = int((steps["t"][steps["episode"] == step["episode"]] < step["t"]).sum())
        frames = stills(evidence.store, dataset.attrs["episode_ids"][step["episode"]], view)
        Image.fromarray(frames[query]).save(output / f"scene{number}.png")
        shown.append(step[["scene", "instruction", "phase", "initial_state", "t", *CHANCES]])
    means = steps.groupby(["scene", "asked", "phase"], sort=False)[CHANCES]
    return {"scenes": pd.DataFrame(shown), "chances": means.mean().assign(steps=means.size()).reset_index()}


def _arrow(reading: Reading, picked: Path) -> dict[str, pd.DataFrame]:
    """The edit, from the centroid of Approach, among the principal components of its layer."""
    (edit,) = load_edits(picked)
    dataset = open_reading(reading).sel(layer=edit.site.layer)
    manifold, steps = fit_manifold(dataset, "verb", VERBS), step_table(dataset, "verb")
    start = layer_matrix(dataset, steps[steps["verb"] == APPROACH])
    direction = edit.operation.direction  # type: ignore[attr-defined]
    change = edit.dose * np.linalg.norm(start, axis=1).mean() * direction / np.linalg.norm(direction)
    ends = np.array([start.mean(axis=0), start.mean(axis=0) + change]) - manifold.origin
    arrow = pd.DataFrame(ends @ manifold.axes.T, columns=AXES).assign(end=["tail", "head"], layer=edit.site.layer)
    return {"points": manifold.points, "variance": manifold.variance, "arrow": arrow}
