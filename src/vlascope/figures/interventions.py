"""Panels that the intent, transfer and cadence figures share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from vlascope.figures import effects, style

ARMS: Mapping[str, Mapping[str, Any]] = {
    **effects.ARMS,
    "forced as text": {"color": style.GREEN, "marker": "P"},
    "random, constant": {"color": style.GREY, "marker": "1"},
}
CLOSED_LOOP = ("no edit", "zero dose", "random, isotropic", "random, covariance", "steered", "forced as text")


def where(table: pd.DataFrame, **values: Any) -> pd.DataFrame:
    return table[np.all([table[column] == value for column, value in values.items()], axis=0)]


def points(axes: Axes, places: Any, rows: pd.DataFrame, **look: Any) -> None:
    """Estimates with their intervals. A count or a chance is never below zero, so neither is its bar."""
    rows = rows.assign(ci_low=rows["ci_low"].clip(lower=0))
    axes.errorbar(places, rows["estimate"], style.error_bars(rows["estimate"], rows), elinewidth=0.7, **look)


def arms_by_group(axes: Axes, table: pd.DataFrame, column: str, groups: Sequence[str], arms: Sequence[str]) -> None:
    """Each arm side by side in each group. An arm with several rows, one a random direction, is a swarm."""
    for arm, shift in zip(arms, np.linspace(-0.32, 0.32, len(arms)), strict=True):
        for place, group in enumerate(groups):
            rows, label = where(table, arm=arm, **{column: group}), None if place else arm
            if len(rows) > 1:
                spread = place + shift + np.linspace(-0.05, 0.05, len(rows))
                axes.plot(spread, rows["estimate"], linestyle="", markersize=2.5, label=label, **ARMS[arm])
            else:
                points(axes, [place + shift] * len(rows), rows, linestyle="", label=label, **ARMS[arm])
    for border in np.arange(len(groups) - 1) + 0.5:
        axes.axvline(border, color="#DDDDDD", linewidth=0.6)
    axes.set_xlim(-0.5, len(groups) - 0.5)


def setting(closed_loop: pd.DataFrame) -> str:
    steered = where(closed_loop, arm="steered").iloc[0]
    return f"layer {steered['layer']}, dose {steered['dose']:g}"


def sample_note(episodes: pd.DataFrame) -> str:
    return (
        f"Each closed-loop arm is {episodes.groupby('task')['initial_state'].nunique().max()} episodes of "
        f"{episodes['steps'].iloc[0]} ticks at matched seeds; a random arm has another direction in each. A dose is a "
        "share of the activation's norm. Bars are 95% intervals over episodes."
    )
