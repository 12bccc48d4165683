"""Level 3's figure."""

from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from vlascope.figures import style
from vlascope.figures.caption import Caption
from vlascope.figures.effects import ARMS, draw_effects, draw_sweep, name_arms
from vlascope.store.tables import tables_in

TITLE = "Progress, level 3: is it steerable?"
_MEASURES = {"action": "Action", "read_out": "Later read-outs", "computed": "Less the skip path"}


def draw(tables: Path, caption: Caption) -> Figure:
    found = tables_in(tables)
    if "test" not in found:
        return style.untested(TITLE, caption, found["verdicts"])
    sweep, test = found["sweep"], found["test"]
    picked = sweep[sweep["picked"]].iloc[0]
    note = (
        "“Further on” is written along the contrastive probes. An effect of 1 is the policy's action when "
        "it really is one step further on, or a later layer's read-out one step further. The single injection is "
        f"dose 1 at layer {test['single_layer'][0]}; “steered” is the sweep's pick (star), {picked['site']} at dose "
        f"{picked['dose']:g}. Bars and bands are 95% intervals over episodes; each grey mark is one random "
        f"direction of equal size. {style.verdict_note(found['verdicts'])}"
    )
    with style.page(TITLE, caption, 6.6, note) as figure:
        top, middle, bottom = style.bands(figure, 1, 1, 0.9)
        places = {arm: place for place, arm in enumerate(arm for arm in ARMS if arm in set(test["arm"]))}
        for swept, tested, (measure, name) in zip(
            top.subplots(1, 3), middle.subplots(1, 3), _MEASURES.items(), strict=True
        ):
            draw_sweep(swept, sweep[sweep["measure"] == measure], legend=measure == "action")
            swept.set_title(f"Sweep: {name.lower()}")
            draw_effects(tested, test[test["measure"] == measure], places)
            name_arms(tested, places, labelled=measure == "action")
            tested.update_datalim([(0, 0), (1, 0)])  # so that a trace of an effect looks like one
            tested.autoscale(axis="x")
            tested.set(title=name, xlabel=f"Effect ({test['episodes'].max()} test episodes)")
        for axes, arm in zip(bottom.subplots(1, 2), ("single injection", "steered"), strict=True):
            _by_layer(axes, test[test["arm"] == arm], arm)
    return figure


def _by_layer(axes: Axes, rows: pd.DataFrame, arm: str) -> None:
    parts = rows["measure"].str.extract(r"^(?P<part>read_out|computed)_(?P<layer>\d+)$")
    rows = (
        rows.assign(part=parts["part"], layer=parts["layer"].astype(float)).dropna(subset="part").sort_values("layer")
    )
    if rows.empty:
        style.explain(axes, f"The {arm} is at a layer that has no later one to read, or that cannot affect the action.")
        return
    for part, look in zip(("read_out", "computed"), style.series_styles(), strict=False):
        style.curve(axes, rows[rows["part"] == part], _MEASURES[part].lower(), **look)
    axes.axhline(0, color="black", linewidth=0.5)
    axes.set(title=f"By later layer: {arm}", ylabel="Effect")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend()
