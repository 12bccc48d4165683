"""The alarm's figure."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vlascope.figures import style
from vlascope.figures.caption import Caption
from vlascope.store.tables import tables_in

TITLE = "Progress as an alarm"
_ALARM = "progress alarm"


def draw(tables: Path, caption: Caption) -> Figure:
    found = tables_in(tables)
    if "auroc" not in found or found["auroc"].empty:
        return style.untested(TITLE, caption, found["verdicts"])
    areas, traces = found["auroc"], found["traces"]
    looks = dict(zip(areas["detector"].unique(), style.series_styles(), strict=False))
    episodes = traces.groupby(["kind", "task", "initial_state"]).ngroups
    note = (
        f"{episodes} test episodes. AUROCs compare episodes of one task, in b also of one kind, cut "
        "at the same step; n counts the bad ones compared, and bars are conservative 95% intervals. "
        "Delays are over whole "
        "episodes, from the perturbation's start or else step 0, at conformal thresholds (median and quartiles of "
        "those detected). " + style.verdict_note(found["verdicts"])
    )
    with style.page(TITLE, caption, 7.2, note) as figure:
        top, middle, bottom = style.bands(figure, 1.1, 1, 1.1)
        for axes, letter, label in zip(top.subplots(1, 2, sharey=True), "ab", ("perturbed", "failed"), strict=True):
            _areas(axes, areas[(areas["label"] == label) & (areas["kind"] == "all")], "setting", looks)
            axes.set_title(f"{letter}  Which episodes {'were perturbed' if label == 'perturbed' else 'failed'}?")
        by_kind = middle.subplots()
        _areas(by_kind, areas[(areas["label"] == "perturbed") & (areas["kind"] != "all")], "kind", looks)
        by_kind.set_title("c  Each kind of perturbation")
        middle.legend(
            *by_kind.get_legend_handles_labels(), loc="outside upper center", ncols=len(looks), handletextpad=0.2
        )
        scores, delays = bottom.subplots(1, 2)
        _traces(scores, traces, found.get("delays"))
        if "omitted" in found or found["delays"].empty:
            style.explain(delays, found["omitted"]["reason"][0] if "omitted" in found else "No test episode succeeded.")
        else:
            _delays(delays, found["delays"], looks)
    return figure


def _areas(axes: Axes, areas: pd.DataFrame, by: str, looks: dict[str, dict[str, Any]]) -> None:
    if areas.empty:
        style.explain(axes, "No task has good and bad test episodes that can be compared.")
        return
    counts = areas.groupby(by, sort=False)["bad"].max()
    for shift, (detector, look) in zip(np.linspace(-0.3, 0.3, len(looks)), looks.items(), strict=True):
        rows = areas[areas["detector"] == detector]
        places, bars = counts.index.get_indexer(rows[by]) + shift, style.error_bars(rows["estimate"], rows)
        axes.errorbar(places, rows["estimate"], bars, linestyle="", elinewidth=0.6, label=detector, **look)
    axes.axhline(0.5, color="black", linewidth=0.5)
    names = counts.index.str.replace("_", " ").str.replace(" and ", "\nand ")
    axes.set_xticks(range(len(counts)), [f"{name}\n(n = {count})" for name, count in zip(names, counts, strict=True)])
    axes.set(ylabel="AUROC", ylim=(-0.02, 1.04), xlim=(-0.5, len(counts) - 0.5))


def _traces(axes: Axes, traces: pd.DataFrame, delays: pd.DataFrame | None) -> None:
    usual = (traces["kind"] == "none") & ~traces["failed"]
    groups = {
        "failed": (traces["failed"], style.RED, ":"),
        "perturbed, succeeded": (~usual & ~traces["failed"], style.ORANGE, "--"),
    }
    for name, (members, colour, line) in (groups | {"undisturbed success": (usual, style.BLUE, "-")}).items():
        for _, episode in traces[members].groupby(["kind", "task", "initial_state"]):
            axes.plot(episode["t"], episode["score"], line, color=colour, linewidth=0.5, alpha=0.7)
        axes.plot([], [], line, color=colour, label=name)
    if delays is not None and len(delays):
        threshold = delays.loc[delays["detector"] == _ALARM, "threshold"].iloc[0]
        axes.axhline(threshold, color="black", linewidth=0.8, label=f"threshold at {delays['alpha'][0]:.0%}")
    axes.set(title="d  The alarm's score", xlabel="Policy step", ylabel="Read-out less the usual remaining")
    axes.legend(fontsize=5.5)


def _delays(axes: Axes, delays: pd.DataFrame, looks: dict[str, dict[str, Any]]) -> None:
    names = []
    for place, row in enumerate(delays.itertuples()):
        axes.plot([row.delay_q25, row.delay_q75], [place] * 2, color=looks[row.detector]["color"], linewidth=0.8)
        axes.plot(row.delay_median, place, **looks[row.detector])
        names.append(
            f"{row.detector}, {row.label}: {row.detected}/{row.bad} caught, {row.false_alarms}/{row.usual} false"
        )
    axes.set_yticks(range(len(names)), names, fontsize=5.8)
    axes.set(title="e  Delay", xlabel="Policy steps", ylim=(len(names) - 0.5, -0.5), xlim=(-3, None))
