"""The steering study's figure: a row for each target."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vlascope.figures import style
from vlascope.figures.caption import Caption
from vlascope.figures.effects import ARMS, draw_effects, draw_sweep, name_arms
from vlascope.store.tables import tables_in

_NOTE = (
    "Directions are fitted on some episodes, the setting (star) is picked on others, and both are tested on the rest. "
    "Effects are paired with the zero dose, in standard deviations of the unsteered action; toward a task, they are "
    "the share of the way to the action that its instruction gives, and in closed loop the share of episodes that meet "
    "its goal. Bars are 95% intervals over episodes; each grey mark offline is one random direction of equal size. "
    "Verdicts are corrected for the number of targets."
)


def draw(tables: Path, caption: Caption) -> Figure:
    found = tables_in(tables)
    verdicts = found["verdicts"]
    pairs = [verdicts.iloc[start : start + 2] for start in range(0, len(verdicts), 2)]
    with style.page("Steering", caption, 0.9 + 2.15 * len(pairs), _NOTE) as figure:
        for band, pair in zip(np.atleast_1d(style.bands(figure, *[1] * len(pairs))), pairs, strict=True):
            name = pair["claim"].iloc[0].split()[0]
            own = {key: table[table["target"].astype(str) == name] for key, table in found.items() if "target" in table}
            if not own or own["targets"].empty:
                style.explain(band.subplots(), f"{name}: {pair['reason'].iloc[0]}")
            else:
                _target(band, name, own, pair["verdict"].tolist())
    return figure


def _target(band: Any, name: str, tables: dict[str, pd.DataFrame], verdicts: list[str]) -> None:
    target = tables["targets"].iloc[0]
    band.suptitle(
        f"{name}: {target['aim']}, by “{target['edit']}” at {target['site']}, dose {target['dose']:g}",
        x=0.008,
        ha="left",
        fontsize=7.5,
    )
    sweep, offline, closed, success = band.subplots(1, 4, width_ratios=[1.15, 1.1, 1.1, 0.8])
    draw_sweep(sweep, tables["sweep"])
    sweep.set_title("Sweep over\nsites and doses")
    present = {*tables["offline"]["arm"], *tables["closed_loop"]["arm"]}
    places = {arm: place for place, arm in enumerate(arm for arm in ARMS if arm in present)}
    for axes, rows, title, verdict in zip(
        (offline, closed), (tables["offline"], tables["closed_loop"]), ("Offline", "Closed loop"), verdicts, strict=True
    ):
        draw_effects(axes, rows, places)
        axes.set(title=f"{title}:\n{verdict}", xlabel=f"Effect ({style.episodes_behind(rows)})")
    _success(success, tables["closed_loop"], places)
    for axes in (offline, closed, success):
        name_arms(axes, places, labelled=axes is offline)


def _success(axes: Axes, closed_loop: pd.DataFrame, places: dict[str, int]) -> None:
    for row in closed_loop.itertuples():
        axes.plot([100 * row.success_low, 100 * row.success_high], [places[row.arm]] * 2, color=ARMS[row.arm]["color"])
        axes.plot(100 * row.successes / row.episodes, places[row.arm], **ARMS[row.arm])
        axes.text(108, places[row.arm], f"{row.successes}/{row.episodes}", va="center", fontsize=6)
    axes.set(title="Prompted task\nin closed loop", xlabel="Success (%)", xlim=(-6, 106))
