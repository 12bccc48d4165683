"""From the ablation's episodes to its tables and verdicts."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from vlascope.store.episodes import EpisodeStore
from vlascope.studies.ablation import tables
from vlascope.studies.ablation.claims import judge_ablation
from vlascope.studies.arms import Condition, Sample
from vlascope.studies.findings import save_findings


def analyse(
    output: Path,
    policy: str,
    sample: Sample,
    arms: Sequence[tuple[Condition, Sequence[str]]],
    margin: float,
    latency: Path,
    store: EpisodeStore,
) -> None:
    episodes = pd.DataFrame(
        tables.episode_row(sample, condition, episode, store.read(episode))
        for condition, ids in arms
        for episode in ids
    ).convert_dtypes()
    episodes, repeats = _without_repeats(episodes)
    verdicts, caveats = judge_ablation(episodes, margin), _caveats(episodes, repeats)
    verdicts = [dataclasses.replace(verdict, reason=verdict.reason + caveats) for verdict in verdicts]
    found = {
        "ablation": tables.success_table(episodes),
        "prompted": tables.prompted_table(episodes),
        "steps": tables.steps_table(episodes),
        "goals": tables.goal_matrix(episodes),
        "cost": tables.cost_table(episodes, json.loads(latency.read_text())),
        "episodes": episodes,
        "tasks": pd.DataFrame(
            enumerate(task.instruction for task in sample.world.tasks), columns=["task", "instruction"]
        ),
    }
    save_findings(output, "ablation", policy, found, {policy: verdicts})


def _without_repeats(episodes: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """A key whose every arm retraces an earlier key's adds no evidence, and must not narrow an interval."""
    by_key = episodes.groupby(["task", "initial_state"])["trajectory"].agg(" ".join).reset_index()
    repeats = by_key.duplicated(["task", "trajectory"])
    return episodes.merge(by_key.loc[~repeats, ["task", "initial_state"]]), int(repeats.sum())


def _caveats(episodes: pd.DataFrame, repeats: int) -> str:
    caveats = f" {repeats} initial states exactly repeated another's episodes, and were left out." if repeats else ""
    if len(episodes.drop_duplicates(["hardware", "renderer"])) > 1:
        caveats += " The episodes ran on different hardware or renderers, which can itself change success."
    original = episodes[episodes["condition"] == "original"]
    if original["stray_tokens"].sum() > original["generated_tokens"].sum() / 10:
        caveats += " Even under the original prompt, many generated tokens are not actions: check the checkpoint."
    return caveats
