"""The figure of the rhythm of clicks: decoded, and written by constant and opposing edits."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vlascope.figures import interventions, style
from vlascope.figures.caption import Caption
from vlascope.figures.decoding import draw_decoding
from vlascope.figures.interventions import ARMS, CLOSED_LOOP, points, where
from vlascope.store.tables import tables_in

_NAMES = {"steered": "opposing edit"}


def draw(tables: Path, caption: Caption) -> Figure:
    found = tables_in(tables)
    if "episodes" not in found:
        return style.untested("Cadence", caption, found["verdicts"].tail(4))
    closed_loop = found["closed_loop"]
    note = (
        f"Told to kill, in {closed_loop['scene'].iloc[0]}. Edits are at the token that decides on the click. The "
        f"opposing edit, at {interventions.setting(closed_loop)}, pushes against the last tick's click; “forced” "
        "dictates that as text. Each constant edit has the dose that made a toggle likeliest on other episodes. "
        f"{interventions.sample_note(found['episodes'])} {style.verdict_note(found['verdicts'])}"
    )
    with style.page("Cadence", caption, 6.8, note) as figure:
        reading, constant, opposing = (band.subplots(1, 2) for band in style.bands(figure, 1, 1, 1))
        for axes, letter, target in zip(reading, "ab", ("click", "toggle"), strict=True):
            if "decoding" in found and target in set(found["decoding"]["target"]):
                draw_decoding(axes, where(found["decoding"], target=target), "accuracy")
                axes.set_title(f"{letter}  Decoding this tick's {target}")
            else:
                style.explain(axes, where(found["verdicts"], claim=f"{target} is decodable")["reason"].iloc[0])
        for measure, by_layer, by_arm, letters in zip(
            ("toggles", "kills"), constant, opposing, ("ce", "df"), strict=True
        ):
            rows, label = where(closed_loop, measure=measure), f"{measure.capitalize()} an episode"
            _constants(by_layer, rows)
            by_layer.set(title=f"{letters[0]}  Constant edits: {measure}", ylabel=label)
            _arms(by_arm, rows)
            by_arm.set(title=f"{letters[1]}  The opposing edit: {measure}", ylabel=label)
            by_arm.sharey(by_layer)
            by_layer.set_ylim(-0.05 * (top := max(rows["ci_high"].max(), 1)), 1.05 * top)
        constant[0].legend(ncols=2, loc="upper center")
    return figure


def _constants(axes: Axes, rows: pd.DataFrame) -> None:
    edits = where(rows, arm="constant")
    for sign, label, marker, colour in (
        (1, "toward a click", "^", style.PURPLE),
        (-1, "away from it", "v", style.ORANGE),
    ):
        own = edits[sign * edits["dose"] > 0]
        points(axes, own["layer"] + 0.1 * sign, own, marker=marker, color=colour, linestyle="", label=label)
    random = where(rows, arm="random, constant")
    beside = random["layer"] + 0.25 * np.sign(random["dose"])
    points(axes, beside, random, linestyle="", label="random, same size", **ARMS["random, constant"])
    style.level(axes, where(rows, arm="zero dose").iloc[0], "zero dose")
    axes.set_xlabel("Layer")
    axes.locator_params(axis="x", integer=True)


def _arms(axes: Axes, rows: pd.DataFrame) -> None:
    for place, arm in enumerate(CLOSED_LOOP):
        points(axes, [place], where(rows, arm=arm), linestyle="", **ARMS[arm])
    axes.set_xticks(range(len(CLOSED_LOOP)), [_NAMES.get(arm, arm).replace(" ", "\n", 1) for arm in CLOSED_LOOP])
