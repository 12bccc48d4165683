"""The one style of all figures. Colours are Okabe and Ito's, and no series differs from another by colour alone."""

import contextlib
import itertools
import textwrap
from collections.abc import Iterator
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vlascope.figures.caption import Caption

BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
GREY = "#666666"
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, RED, SKY)
_STYLE: Any = {
    "font.size": 7,
    "axes.titlesize": 7.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.fontsize": 6.5,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "savefig.dpi": 300,
    "text.parse_math": False,  # a $ in a name is a dollar sign
}


def series_styles() -> Iterator[dict[str, Any]]:
    pairs = zip(itertools.cycle(COLOURS), itertools.cycle("os^DvPX"))
    return ({"color": colour, "marker": marker} for colour, marker in pairs)


def styled() -> contextlib.AbstractContextManager[None]:
    return mpl.rc_context(_STYLE)


@contextlib.contextmanager
def page(title: str, caption: Caption, height: float, note: str) -> Iterator[Figure]:
    """A figure under its title and above its note."""
    with styled():
        figure = Figure((caption.width, height), layout="constrained")
        figure.suptitle(
            textwrap.fill(f"{caption.title or title} — {caption}", int(13.4 * caption.width), break_on_hyphens=False),
            x=0.008,
            ha="left",
            fontsize=8.5,
            fontweight="bold",
        )
        figure.supxlabel(
            textwrap.fill(note, int(22 * caption.width)), x=0.008, ha="left", fontsize=6.2, color="#333333"
        )
        yield figure


def untested(title: str, caption: Caption, verdicts: pd.DataFrame) -> Figure:
    """The figure of a study that had too little to go on."""
    with page(title, caption, 2.2, verdict_note(verdicts)) as figure:
        explain(figure.subplots(), verdicts["reason"].iloc[0])
    return figure


def bands(figure: Figure, *heights: float) -> Any:
    """Rows of a figure whose panels are laid out apart from each other's."""
    return figure.subfigures(len(heights), 1, height_ratios=heights)


def verdict_note(verdicts: pd.DataFrame) -> str:
    def sentence(row: Any) -> str:
        if pd.isna(row.estimate):
            return f"“{row.claim}”: {row.verdict}."
        gain = f"the gain over {row.control} is {row.estimate:z.2f}, {row.ci_low:z.2f} to {row.ci_high:z.2f}"
        return f"“{row.claim}”: {row.verdict} ({gain}; margin {row.margin:g})."

    return " ".join(map(sentence, verdicts.itertuples()))


def episodes_behind(table: pd.DataFrame) -> str:
    count = table["episodes"].max()
    return f"{count} episode{'' if count == 1 else 's'}"


def error_bars(estimates: Any, table: pd.DataFrame) -> np.ndarray:
    return np.clip([estimates - table["ci_low"], table["ci_high"] - estimates], 0, None)


def curve(axes: Axes, table: pd.DataFrame, label: str, **style: Any) -> None:
    """Estimates by layer, in the band of their intervals."""
    axes.plot(table["layer"], table["estimate"], label=label, **style)
    axes.fill_between(table["layer"], table["ci_low"], table["ci_high"], color=style["color"], alpha=0.2, linewidth=0)
    axes.set_xlabel("Layer")
    axes.locator_params(axis="x", integer=True)


def level(axes: Axes, row: pd.Series, label: str) -> None:
    """A baseline that has no layer."""
    axes.axhline(row["estimate"], color="black", linestyle="--", linewidth=0.8, label=label)
    axes.axhspan(row["ci_low"], row["ci_high"], color="black", alpha=0.1, linewidth=0)


def explain(axes: Axes, reason: str) -> None:
    """In place of a panel that the data cannot fill."""
    axes.set_axis_off()
    axes.text(0.5, 0.5, textwrap.fill(reason, 42), ha="center", va="center", transform=axes.transAxes, color=GREY)
