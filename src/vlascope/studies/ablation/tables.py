"""The ablation's tables, from one row for each episode."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from vlascope.analysis.intervals import wilson
from vlascope.digests import digest
from vlascope.store.records import Record
from vlascope.studies.arms import Condition, Sample


def episode_row(sample: Sample, condition: Condition, episode: str, record: Record) -> dict[str, Any]:
    """`goal_<task>` is 1 if that task's goal was ever met, and empty if it belongs to another scene."""
    prompted = sample.prompted_task(condition, record.key.task)
    met = {task: int(record.first_met(task) is not None) for task in np.flatnonzero(record.goals[0] >= 0).tolist()}
    return {
        "condition": condition,
        "task": record.key.task,
        "initial_state": record.key.initial_state,
        "prompt": record.prompt["text"],
        "success": int(record.success),
        "steps": record.steps,
        "prompted_task": prompted,
        "prompted_success": None if prompted is None else met.get(prompted),
        "prompted_step": None if prompted is None else record.first_met(prompted),
        **{f"goal_{task}": met.get(task) for task in range(len(sample.world.tasks))},
        "generated_tokens": record.tokens.size,
        "stray_tokens": int(record.strays.sum()),
        "wall_seconds": record.wall_seconds,
        "machine_seconds": record.machine_seconds,
        "device": record.provenance["device"],
        "hardware": record.provenance["hardware"],
        "renderer": record.provenance["renderer"],
        "trajectory": digest(record.states),
        "episode": episode,
    }


def success_table(episodes: pd.DataFrame) -> pd.DataFrame:
    return _table(
        {
            "condition": condition,
            "task": task,
            "episodes": len(group),
            "successes": group["success"].sum(),
            "prompted_successes": group["prompted_success"].sum(skipna=False),
            **_interval(group["success"]),
        }
        for condition, task, group in _by_task(episodes)
    )


def prompted_table(episodes: pd.DataFrame) -> pd.DataFrame:
    """The prompted goal, wherever there is one and the scene can meet it."""
    return _table(
        (
            {"condition": condition, "task": task, **_rate(group["prompted_success"], "prompted_successes")}
            for condition, task, group in _by_task(episodes.dropna(subset="prompted_success"))
        ),
        columns=["condition", "task", "episodes", "prompted_successes", "rate", "ci_low", "ci_high"],
    )


def steps_table(episodes: pd.DataFrame) -> pd.DataFrame:
    """Steps to the scored goal, and under `wrong` to the prompted goal too, among the episodes that met it."""
    rows = []
    for condition, task, group in _by_task(episodes):
        goals = {("scored", task): group["steps"][group["success"] == 1]}
        if condition == "wrong":
            prompted = task if task == "all" else group["prompted_task"].iloc[0]
            goals["prompted", prompted] = group["prompted_step"].dropna()
        for (goal, goal_task), steps in goals.items():
            spread = {"successes": len(steps), "median": steps.median(), "min": steps.min(), "max": steps.max()}
            rows.append({"condition": condition, "task": task, "goal": goal, "goal_task": goal_task, **spread})
    return _table(rows)


def goal_matrix(episodes: pd.DataFrame) -> pd.DataFrame:
    """How often each goal of the scene was met, for each prompted task."""
    return _table(
        {
            "condition": condition,
            "prompted_task": prompted,
            "goal": int(column.removeprefix("goal_")),
            **_rate(group[column].dropna(), "met"),
        }
        for (condition, prompted), group in episodes.groupby(["condition", "prompted_task"], sort=False, dropna=False)
        for column in episodes.filter(regex=r"^goal_")
        if group[column].notna().any()
    )


def cost_table(episodes: pd.DataFrame, latency: Mapping[str, Any]) -> pd.DataFrame:
    rows = []
    for condition, group in episodes.groupby("condition", sort=False):
        timing = latency[str(condition)]
        query_ms = 1000 * np.median(timing["query_seconds"])
        rows.append(
            {
                "condition": condition,
                "episodes": len(group),
                "batch_1_ms_per_query": query_ms,
                "batch_1_ms_per_step": query_ms / timing["steps_per_query"],
                "batch_1_hardware": timing["hardware"],
                "steps_per_second": group["steps"].sum() / group["machine_seconds"].sum(),
                "wall_seconds_per_episode": group["wall_seconds"].mean(),
                "machine_minutes": group["machine_seconds"].sum() / 60,
                "gpu_minutes": group["machine_seconds"][group["device"] == "cuda"].sum() / 60,
                "generated_tokens": group["generated_tokens"].sum(),
                "stray_tokens": group["stray_tokens"].sum(),
                "hardware": "; ".join(group["hardware"].unique()),
            }
        )
    return pd.DataFrame(rows)


def _by_task(episodes: pd.DataFrame) -> Iterator[tuple[Any, Any, pd.DataFrame]]:
    for condition, arm in episodes.groupby("condition", sort=False):
        for task, group in arm.groupby("task"):
            yield condition, task, group
        yield condition, "all", arm


def _rate(outcomes: pd.Series, name: str) -> dict[str, Any]:
    return {"episodes": len(outcomes), name: outcomes.sum(), "rate": outcomes.mean(), **_interval(outcomes)}


def _interval(outcomes: pd.Series) -> dict[str, float]:
    return dict(zip(("ci_low", "ci_high"), wilson(int(outcomes.sum()), len(outcomes)), strict=True))


def _table(rows: Any, columns: list[str] | None = None) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=columns).convert_dtypes()
