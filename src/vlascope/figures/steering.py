"""The steering study's figure: a row for each target."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from vlascope.figures import style
from vlascope.figures.caption import Caption
from vlascope.store.tables import read_table

_ARMS: dict[str, dict[str, Any]] = {
    "steered": {"color": style.RED, "marker": "o"},
    "opposite sign": {"color": style.ORANGE, "marker": "v"},
    "zero dose": {"color": style.BLUE, "marker": "s"},
    "random, isotropic": {"color": style.GREY, "marker": "."},
    "random, covariance": {"color": style.GREY, "marker": "x"},
    "whole patch": {"color": style.GREEN, "marker": "D"},
    "no edit": {"color": "black", "marker": "+"},
}
_NOTE = (
    "Directions are fitted on some episodes, the setting (star) is picked on others, and both are tested on the rest. "
    "Effects are paired with the zero dose, in standard deviations of the unsteered action; toward a task, they are "
    "the share of the way to the action that its instruction gives, and in closed loop the share of episodes that meet "
    "its goal. Bars are 95% intervals over episodes; each grey mark offline is one random direction of equal size. "
    "Verdicts are corrected for the number of targets."
)


def draw(output: Path, tables: Path, caption: Caption) -> None:
    found = {path.stem: read_table(tables, path.stem) for path in tables.glob("*.csv")}
    verdicts = found["verdicts"]
    pairs = [verdicts.iloc[start : start + 2] for start in range(0, len(verdicts), 2)]
    with style.page(output, "Steering", caption, 0.9 + 2.15 * len(pairs), _NOTE) as figure:
        for band, pair in zip(np.atleast_1d(style.bands(figure, *[1] * len(pairs))), pairs, strict=True):
            name = pair["claim"].iloc[0].split()[0]
            own = {key: table[table["target"].astype(str) == name] for key, table in found.items() if "target" in table}
            if not own or own["targets"].empty:
                style.explain(band.subplots(), f"{name}: {pair['reason'].iloc[0]}")
            else:
                _target(band, name, own, pair["verdict"].tolist())


def _target(band: Any, name: str, tables: dict[str, pd.DataFrame], verdicts: list[str]) -> None:
    target = tables["targets"].iloc[0]
    band.suptitle(
        f"{name}: {target['aim']}, by “{target['edit']}” at {target['site']}, dose {target['dose']:g}",
        x=0.008,
        ha="left",
        fontsize=7.5,
    )
    sweep, offline, closed, success = band.subplots(1, 4, width_ratios=[1.15, 1.1, 1.1, 0.8])
    _sweep(sweep, tables["sweep"])
    present = {*tables["offline"]["arm"], *tables["closed_loop"]["arm"]}
    places = {arm: place for place, arm in enumerate(arm for arm in _ARMS if arm in present)}
    for axes, rows, title, verdict in zip(
        (offline, closed), (tables["offline"], tables["closed_loop"]), ("Offline", "Closed loop"), verdicts, strict=True
    ):
        _effects(axes, rows, places)
        axes.set(title=f"{title}:\n{verdict}", xlabel=f"Effect ({rows['episodes'].max()} episodes)")
    _success(success, tables["closed_loop"], places)
    for axes in (offline, closed, success):
        axes.set_yticks([*places.values()], [*places] if axes is offline else [""] * len(places))
        axes.set_ylim(len(places) - 0.5, -0.5)
        axes.grid(axis="y", color="#EEEEEE", linewidth=0.5)
        axes.set_axisbelow(True)


def _sweep(axes: Axes, sweep: pd.DataFrame) -> None:
    sites = [rows.sort_values("dose") for _, rows in sweep.groupby("site", sort=False)]
    colours = mpl.colormaps["viridis"](np.linspace(0, 0.85, len(sites)))
    for rows, colour in zip(sites, colours, strict=True):
        axes.plot(rows["dose"], rows["estimate"], ".-", color=colour, linewidth=0.8, markersize=2.5)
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
    ends = sorted({0, len(sites) - 1})
    names = [sites[end]["site"].iloc[0].split(",")[0].removeprefix("backbone ") for end in ends]
    axes.legend([axes.lines[end] for end in ends], names, handlelength=1, borderpad=0, labelspacing=0.2, loc="best")
    axes.set(title="Sweep over\nsites and doses", xlabel=f"Dose ({sweep['episodes'].max()} episodes)", ylabel="Effect")


def _effects(axes: Axes, effects: pd.DataFrame, places: dict[str, int]) -> None:
    axes.axvline(0, color="black", linewidth=0.5)
    for arm, rows in effects.groupby("arm", sort=False):
        look = _ARMS[str(arm)]
        if len(rows) > 1:
            heights = places[str(arm)] + np.linspace(-0.25, 0.25, len(rows))
            axes.plot(rows["estimate"], heights, linestyle="", markersize=2.5, markeredgewidth=0.5, **look)
        else:
            axes.errorbar(rows["estimate"], [places[str(arm)]], xerr=style.error_bars(rows["estimate"], rows), **look)


def _success(axes: Axes, closed_loop: pd.DataFrame, places: dict[str, int]) -> None:
    for row in closed_loop.itertuples():
        axes.plot([100 * row.success_low, 100 * row.success_high], [places[row.arm]] * 2, color=_ARMS[row.arm]["color"])
        axes.plot(100 * row.successes / row.episodes, places[row.arm], **_ARMS[row.arm])
        axes.text(108, places[row.arm], f"{row.successes}/{row.episodes}", va="center", fontsize=6)
    axes.set(title="Prompted task\nin closed loop", xlabel="Success (%)", xlim=(-6, 106))
