"""The steering study's tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from vlascope.analysis.effects import mean_effect
from vlascope.analysis.intervals import ALPHA, paired_difference, wilson
from vlascope.analysis.verdicts import Contrast
from vlascope.errors import TooFewEpisodesError
from vlascope.store.records import Record
from vlascope.studies.steering import arms
from vlascope.studies.steering.design import Target
from vlascope.worlds.protocol import World


def summarise(episodes: pd.DataFrame, by: list[str], alpha: float = ALPHA) -> pd.DataFrame:
    """Offline effects, from a row for each episode to a row for each setting."""
    rows = []
    for values, group in episodes.groupby(by, sort=False):
        low, high = (
            mean_effect(group["effect"], group["task"]).interval(alpha)
            if len(group) > 1 and group["intended"].any()
            else (np.nan, np.nan)
        )
        means = group[["side_effect", "intended", "landed", "strays"]].mean().to_dict()
        effect = {"episodes": len(group), "estimate": group["effect"].mean(), "ci_low": low, "ci_high": high}
        rows.append(dict(zip(by, values, strict=True)) | effect | means)
    return pd.DataFrame(rows)


def episode_rows(
    target: Target, world: World, unit: float, records: Mapping[str, Sequence[Record]], ids: Mapping[str, Sequence[str]]
) -> pd.DataFrame:
    """`effect` is the outcome less that of the zero-dose episode with the same key. Sizes are while the edit acted."""
    rows = []
    # One horizon for all arms of a key, or a failure's length would pass for an effect.
    horizons = [min(record.steps for record in same_key) for same_key in zip(*records.values(), strict=True)]
    for arm, of_arm in records.items():
        for record, zero, episode, steps in zip(of_arm, records[arms.ZERO], ids[arm], horizons, strict=True):
            outcome, baseline = (_outcome(target, world, each, steps) for each in (record, zero))
            acted = record.edits["intended"] > 0 if record.edits else np.zeros(0, bool)
            sizes = {name: record.edits[name][acted].mean() if acted.any() else 0 for name in ("intended", "landed")}
            rows.append(
                {"arm": arm, "task": record.key.task, "initial_state": record.key.initial_state}
                | {"outcome": outcome, "effect": (outcome - baseline) / unit, "success": int(record.success)}
                | {"steps": record.steps, **sizes, "stray_tokens": int(record.strays.sum()), "episode": episode}
            )
    return pd.DataFrame(rows)


def closed_loop_contrast(episodes: pd.DataFrame, arm: str, control: str, binary: bool) -> Contrast:
    column = "outcome" if binary else "effect"
    pairs = episodes.pivot(index=["task", "initial_state"], columns="arm", values=column).dropna(subset=[arm, control])
    effect = mean_effect(pairs[arm] - pairs[control], pairs.index.get_level_values("task"))
    if binary:
        return Contrast(control, effect.estimate, lambda alpha: paired_difference(pairs[arm], pairs[control], alpha))
    return Contrast(control, effect.estimate, effect.interval)


def closed_loop_table(episodes: pd.DataFrame, binary: bool) -> pd.DataFrame:
    rows = []
    for arm, group in episodes.groupby("arm", sort=False):
        try:
            contrast = closed_loop_contrast(episodes, str(arm), arms.ZERO, binary)
            effect = (contrast.estimate, *((np.nan, np.nan) if arm == arms.ZERO else contrast.interval(ALPHA)))
        except TooFewEpisodesError:  # the verdict says so
            effect = (np.nan,) * 3
        successes = int(group["success"].sum())
        rows.append(
            {"arm": arm, "episodes": len(group), "outcome": group["outcome"].mean()}
            | dict(zip(("estimate", "ci_low", "ci_high"), effect, strict=True))
            | dict(
                zip(
                    ("successes", "success_low", "success_high"),
                    (successes, *wilson(successes, len(group))),
                    strict=True,
                )
            )
            | group[["steps", "intended", "landed", "stray_tokens"]].mean().to_dict()
        )
    return pd.DataFrame(rows)


def sweep_alpha(swept: pd.DataFrame) -> float:
    """Each setting's share."""
    return ALPHA / swept[swept["dose"] != 0].groupby(["site", "dose"]).ngroups


def trace(record: Record, reference: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The first edit's site at each query, before and after the edit: its read-out and its place on the manifold."""
    columns: dict[str, Any] = {"t": record.query_steps, "landed": record.edits["landed"][:, 0]}
    for moment in ("before", "after"):
        means = record.edits[f"{moment}0"]
        first, second, _ = reference["axes"] @ (means - reference["origin"]).T
        read_out = means @ reference["weights"] + reference["bias"]
        columns |= {f"read_out_{moment}": read_out, f"pc1_{moment}": first, f"pc2_{moment}": second}
    return pd.DataFrame(columns)


def _outcome(target: Target, world: World, record: Record, steps: int) -> float:
    if target.goal is not None:
        return float(record.first_met(target.goal) is not None) if record.goals[0, target.goal] >= 0 else np.nan
    queried_at = record.query_steps[np.searchsorted(record.query_steps, np.arange(steps), "right") - 1]
    start, stop = (target.window.start, target.window.stop) if target.window else (0, steps)
    edited = record.actions[:steps][(start <= queried_at) & (queried_at < stop)]
    return float(world.measures[str(target.outcome)](edited).mean()) if len(edited) else np.nan
