"""From the offline sweeps and the closed-loop episodes to the steering study's tables and verdicts."""

import json
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from vlascope.analysis.intervals import ALPHA
from vlascope.analysis.typical import median_place
from vlascope.analysis.verdicts import Verdict
from vlascope.store.episodes import EpisodeStore
from vlascope.store.tables import read_table
from vlascope.studies.findings import save_findings, untestable_in
from vlascope.studies.steering import arms, tables
from vlascope.studies.steering.claims import claims, judge_closed_loop, judge_offline
from vlascope.studies.steering.design import Steering, Target
from vlascope.worlds.protocol import World


def analyse(
    output: Path, policy: str, design: Steering, world: World, offline: Path, closed_loop: Path, store: EpisodeStore
) -> None:
    episodes, alpha = json.loads(closed_loop.read_text()), ALPHA / len(design.targets)
    found: dict[str, list[pd.DataFrame]] = defaultdict(list)
    verdicts: list[Verdict] = []
    (output / "edits").mkdir(parents=True)
    for name, target in design.targets.items():
        if name not in episodes:
            verdicts += untestable_in(offline / name, claims(name))
            continue
        own, test = _tables(target, world, offline / name, episodes[name], store), read_table(offline / name, "test")
        for table, rows in own.items():
            found[table].append(rows.assign(target=name)[["target", *rows.columns]])
        verdicts.append(judge_offline(name, test, design.margin, alpha))
        verdicts.append(judge_closed_loop(name, own["episodes"], target.goal is not None, test, design.margin, alpha))
        shutil.copyfile(offline / name / "picked.npz", output / "edits" / f"{name}.npz")
    save_findings(
        output, "steering", policy, {table: pd.concat(parts) for table, parts in found.items()}, {policy: verdicts}
    )


def _tables(
    target: Target, world: World, folder: Path, ids: Mapping[str, Sequence[str]], store: EpisodeStore
) -> dict[str, pd.DataFrame]:
    with np.load(folder / "reference.npz") as saved:
        reference = dict(saved)
    records = {arm: [*map(store.read, episodes)] for arm, episodes in ids.items()}
    episodes = tables.episode_rows(target, world, float(reference["unit"]), records, ids)
    typical = median_place(episodes.loc[episodes["arm"] == arms.STEERED, "effect"].fillna(0))
    swept = read_table(folder, "sweep")
    picked = swept[swept["picked"]].iloc[0]
    more = f"{'less' if target.decrease else 'more'} {target.outcome}"
    aim = more if target.goal is None else world.tasks[target.goal].instruction
    return {
        "targets": pd.DataFrame([{"aim": aim, "goal": target.goal, "edit": target.edit, **picked[["site", "dose"]]}]),
        "sweep": tables.summarise(swept, ["site", "dose", "picked"], tables.sweep_alpha(swept)),
        "offline": tables.summarise(read_table(folder, "test"), ["arm", "direction"]),
        "closed_loop": tables.closed_loop_table(episodes, binary=target.goal is not None),
        "episodes": episodes,
        "traces": pd.concat(
            tables.trace(records[arm][typical], reference).assign(arm=arm, episode=ids[arm][typical])
            for arm in (arms.ZERO, arms.STEERED)
        ),
        **{name: read_table(folder, name) for name in ("points", "centroids", "spline")},
    }
