"""Panels for the effects of edits."""

import itertools
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from vlascope.figures import style

ARMS: dict[str, dict[str, Any]] = {
    "steered": {"color": style.RED, "marker": "o"},
    "single injection": {"color": style.PURPLE, "marker": "^"},
    "opposite sign": {"color": style.ORANGE, "marker": "v"},
    "zero dose": {"color": style.BLUE, "marker": "s"},
    "random, isotropic": {"color": style.GREY, "marker": "."},
    "random, covariance": {"color": style.GREY, "marker": "x"},
    "whole patch": {"color": style.GREEN, "marker": "D"},
    "told to": {"color": style.GREEN, "marker": "P"},
    "no edit": {"color": "black", "marker": "+"},
}


def draw_sweep(axes: Axes, sweep: pd.DataFrame, legend: bool = True) -> None:
    sites = {str(site): rows.sort_values("dose") for site, rows in sweep.groupby("site", sort=False)}
    single = [site for site in sites if "together" not in site]
    for site, colour in zip(single, mpl.colormaps["viridis"](np.linspace(0, 0.85, len(single))), strict=True):
        name = site.split(",")[0].removeprefix("backbone ") if site in (single[0], single[-1]) else None
        axes.plot(
            sites[site]["dose"], sites[site]["estimate"], ".-", color=colour, linewidth=0.8, markersize=2.5, label=name
        )
    for site, dashes in zip((site for site in sites if site not in single), itertools.cycle(("--", ":", "-."))):
        axes.plot(
            sites[site]["dose"], sites[site]["estimate"], dashes, color="black", linewidth=0.7, label=site.split(",")[0]
        )
    picked = sweep[sweep["picked"]]
    axes.plot(
        picked["dose"],
        picked["estimate"],
        "*",
        color=style.RED,
        markersize=8,
        markeredgecolor="black",
        markeredgewidth=0.4,
    )
    if legend:
        axes.legend(handlelength=1.4, borderpad=0, labelspacing=0.2, loc="best")
    axes.set(xlabel=f"Dose ({style.episodes_behind(sweep)})", ylabel="Effect")


def draw_effects(axes: Axes, effects: pd.DataFrame, places: dict[str, int]) -> None:
    axes.axvline(0, color="black", linewidth=0.5)
    for arm, rows in effects.groupby("arm", sort=False):
        look = ARMS[str(arm)]
        if len(rows) > 1:
            heights = places[str(arm)] + np.linspace(-0.25, 0.25, len(rows))
            axes.plot(rows["estimate"], heights, linestyle="", markersize=2.5, markeredgewidth=0.5, **look)
        else:
            axes.errorbar(rows["estimate"], [places[str(arm)]], xerr=style.error_bars(rows["estimate"], rows), **look)


def name_arms(axes: Axes, places: dict[str, int], labelled: bool) -> None:
    axes.set_yticks([*places.values()], [*places] if labelled else [""] * len(places))
    axes.set_ylim(len(places) - 0.5, -0.5)
    axes.grid(axis="y", color="#EEEEEE", linewidth=0.5)
    axes.set_axisbelow(True)
