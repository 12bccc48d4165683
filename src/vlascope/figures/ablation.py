"""The ablation's figure."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vlascope.figures import style
from vlascope.figures.caption import Caption
from vlascope.store.tables import read_table

_PROMPTED = "wrong: prompted goal"
_MAX_NUMBERED_GOALS = 12


def draw(tables: Path, caption: Caption) -> Figure:
    ablation, prompted, steps, goals, tasks, verdicts = (
        read_table(tables, name) for name in ("ablation", "prompted", "steps", "goals", "tasks", "verdicts")
    )
    wrong = prompted[prompted["condition"] == "wrong"].rename(columns={"prompted_successes": "successes"})
    arms = pd.concat([ablation, wrong.assign(condition=_PROMPTED)]).astype({"task": str})
    arms["rate"] = arms["successes"] / arms["episodes"]
    order = ["original", "paraphrase", _PROMPTED, "wrong", "blank", "no_prompt"]
    styles = dict(zip(order, style.series_styles(), strict=False))
    per_task = arms[arms["task"] != "all"]
    note = (
        f"{per_task['episodes'].max()} episodes for each task and condition, paired by initial state. Bars in a and c "
        "are 95% Wilson intervals. Under “wrong” the scored goal is task i and the prompt names task i + 1. "
        + style.verdict_note(verdicts)
    )
    with style.page("Prompt ablation", caption, 6.6, note) as figure:
        top, middle, bottom = style.bands(figure, 1.5, 1.6, 2.7)
        total_axes, steps_axes = top.subplots(1, 2)
        _totals(total_axes, arms[arms["task"] == "all"], styles)
        _steps(steps_axes, steps, styles)
        _by_task(middle.subplots(), per_task, styles)
        _matrix(bottom.subplots(), goals, tasks)
    return figure


def _totals(axes: Axes, totals: pd.DataFrame, styles: dict[str, dict[str, Any]]) -> None:
    totals = totals.set_index("condition")
    names = [name for name in styles if name in totals.index]
    for place, name in enumerate(names):
        row = totals.loc[[name]]
        axes.errorbar(100 * row["rate"], [place], xerr=100 * style.error_bars(row["rate"], row), **styles[name])
        axes.text(104, place, f"{row['successes'].item()}/{row['episodes'].item()}", va="center")
    axes.set_yticks(range(len(names)), names)
    axes.set(
        title="a  All tasks", xlabel="Episodes that meet the goal (%)", xlim=(-3, 103), ylim=(len(names) - 0.5, -0.5)
    )


def _by_task(axes: Axes, arms: pd.DataFrame, styles: dict[str, dict[str, Any]]) -> None:
    tasks = [*arms["task"].unique()]
    names = [name for name in styles if name in set(arms["condition"])]
    for name, shift in zip(names, _shifts(len(names)), strict=True):
        arm = arms[arms["condition"] == name]
        places = arm["task"].map(tasks.index) + shift
        bars = 100 * style.error_bars(arm["rate"], arm)
        axes.errorbar(places, 100 * arm["rate"], bars, linestyle="", elinewidth=0.6, label=name, **styles[name])
    _task_axis(axes, tasks)
    axes.set(title="c  Each task", xlabel="Scored task", ylabel="Meet the goal (%)", ylim=(-5, 105))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), handletextpad=0.2)


def _steps(axes: Axes, steps: pd.DataFrame, styles: dict[str, dict[str, Any]]) -> None:
    axes.set_title("b  Steps to the goal (median and range)")
    steps = steps[steps["task"] != "all"]
    met = steps[steps["successes"] > 0]
    tasks = sorted({*steps["task"], *met["goal_task"]}, key=int)
    if met.empty:
        style.explain(axes, "No episode met its goal.")
        return
    arms = met.groupby(met["condition"].where(met["goal"] == "scored", _PROMPTED), sort=False)
    for (name, arm), shift in zip(arms, _shifts(arms.ngroups), strict=True):
        bars = [arm["median"] - arm["min"], arm["max"] - arm["median"]]
        places = arm["goal_task"].map(tasks.index) + shift
        axes.errorbar(places, arm["median"], bars, linestyle="", elinewidth=0.6, markersize=2.5, **styles[str(name)])
    _task_axis(axes, tasks)
    axes.set(xlabel="Task whose goal was met", ylabel="Policy steps", ylim=(0, None))


def _matrix(axes: Axes, goals: pd.DataFrame, tasks: pd.DataFrame) -> None:
    """The `wrong` arm, where only the text can name the goal, above the arms that name none."""
    named = "wrong" if "wrong" in set(goals["condition"]) else goals["condition"].iloc[0]
    shown = goals[(goals["condition"] == named) | goals["prompted_task"].isna()]
    shown = shown.sort_values(["prompted_task", "condition"])
    instructions = {row.task: textwrap.shorten(row.instruction, 60, placeholder="…") for row in tasks.itertuples()}
    rows = [
        row.condition if pd.isna(row.prompted_task) else f"{instructions[row.prompted_task]}  {row.prompted_task:.0f}"
        for row in shown.itertuples()
    ]
    cells = shown.assign(row=rows).set_index(["row", "goal"])
    rates = cells["rate"].unstack().loc[[*dict.fromkeys(rows)]]
    image = axes.imshow(100 * rates, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    if rates.shape[1] <= _MAX_NUMBERED_GOALS:
        for (row, goal), cell in cells[cells["met"] > 0].iterrows():
            place = rates.columns.get_loc(goal), rates.index.get_loc(row)
            colour = "white" if cell["rate"] > 0.55 else "black"
            axes.text(*place, f"{cell['met']}/{cell['episodes']}", ha="center", va="center", color=colour, fontsize=6)
    axes.set_xticks(range(rates.shape[1]), rates.columns)
    axes.set_yticks(range(len(rates)), rates.index, fontsize=min(7, 150 / len(rates)))
    axes.set(title=f"d  What was asked (“{named}” arm) against what was done", xlabel="Task whose goal was met")
    axes.set_ylabel("Prompt")
    axes.spines[:].set_visible(True)
    axes.figure.colorbar(image, ax=axes, label="Episodes (%)", pad=0.02)


def _task_axis(axes: Axes, tasks: list[str]) -> None:
    every = -(-len(tasks) // 15)
    axes.set_xticks(range(0, len(tasks), every), tasks[::every])
    for place in range(1, len(tasks), 2):
        axes.axvspan(place - 0.5, place + 0.5, color="#F3F3F3", linewidth=0, zorder=0)
    axes.set_xlim(-0.5, len(tasks) - 0.5)


def _shifts(count: int) -> np.ndarray:
    return (np.arange(count) - (count - 1) / 2) * 0.85 / count
