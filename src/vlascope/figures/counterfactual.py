"""Level 2's figure."""

from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vlascope.figures import style
from vlascope.figures.caption import Caption
from vlascope.store.tables import tables_in

TITLE = "Progress, level 2: does it follow the instruction?"
_KINDS = {"other_task": "another task", "swapped_object": "a swapped object", "paraphrase": "a paraphrase"}
_BINS = 8


def draw(tables: Path, caption: Caption) -> Figure:
    found = tables_in(tables)
    if "trade_off" not in found:
        return style.untested(TITLE, caption, found["verdicts"])
    trade_off = found["trade_off"]
    note = (
        f"{trade_off['episodes'].max()} test episodes, with held-out instruction pairs. Sensitivity is "
        "the share of the way back to the label's starting value that the read-out moves when only the instruction "
        "changes: ideally 1 for another task or object, and 0 for a paraphrase. Both probes were picked on other "
        f"episodes. Bars are 95% intervals over episodes. {style.verdict_note(found['verdicts'])}"
    )
    with style.page(TITLE, caption, 5.2, note) as figure:
        top, bottom = style.bands(figure, 1.2, 1)
        curves, kinds = top.subplots(1, 2, width_ratios=[1.5, 1])
        _trade_off(curves, trade_off)
        _sensitivities(kinds, trade_off.dropna(subset="picked_as"))
        for axes, letter, name in zip(bottom.subplots(1, 2, sharey=True), "cd", ("plain", "contrastive"), strict=True):
            picked = trade_off[trade_off["picked_as"] == name].iloc[0]
            _responses(axes, found["responses"][found["responses"]["probe"] == name])
            axes.set_title(f"{letter}  The {name} probe (layer {picked['layer']}, λ = {picked['loss_weight']:g})")
    return figure


def _trade_off(axes: Axes, trade_off: pd.DataFrame) -> None:
    table = trade_off.pivot(index=["layer", "loss_weight"], columns="measure", values="estimate")
    layers = table.index.unique("layer")
    shade = mpl.cm.ScalarMappable(mpl.colors.Normalize(layers.min(), layers.max() + 1e-9), "viridis")
    for layer in layers:
        rows = table.loc[layer]
        axes.plot(rows["other_task"], rows["r2"], ".-", color=shade.to_rgba(layer), linewidth=0.8)
        axes.plot(rows["other_task"].iloc[0], rows["r2"].iloc[0], "s", color=shade.to_rgba(layer))
    for name, rows in trade_off.dropna(subset="picked_as").groupby("picked_as"):
        point = rows.set_index("measure").loc[["other_task", "r2"], "estimate"]
        axes.plot(*point, "*", color=style.RED, markersize=9, markeredgecolor="black", markeredgewidth=0.4)
        axes.annotate(str(name), tuple(point), (5, 4), textcoords="offset points")
    weights = ", ".join(f"{weight:g}" for weight in table.index.unique("loss_weight")[1:])
    axes.set(
        title=f"a  From λ = 0 (square) through {weights}", xlabel="Sensitivity to another task", ylabel="Held-out R²"
    )
    axes.set_ylim(max(table["r2"].min(), -1) - 0.05, 1.05)
    axes.figure.colorbar(shade, ax=axes, label="Layer", pad=0.02)


def _sensitivities(axes: Axes, picked: pd.DataFrame) -> None:
    kinds = [kind for kind in _KINDS if kind in set(picked["measure"])]
    for (name, rows), shift, look in zip(
        picked.groupby("picked_as"), (0.12, -0.12), style.series_styles(), strict=False
    ):
        rows = rows.set_index("measure").loc[kinds]
        bars = style.error_bars(rows["estimate"], rows)
        axes.errorbar(np.arange(len(kinds)) + shift, rows["estimate"], bars, linestyle="", label=str(name), **look)
    axes.axhline(0, color="black", linewidth=0.5)
    axes.set_xticks(range(len(kinds)), [_KINDS[kind].replace(" ", "\n", 1) for kind in kinds])
    axes.set(title="b  Sensitivity to", ylabel="Sensitivity", xlim=(-0.5, len(kinds) - 0.5))
    axes.legend()


def _responses(axes: Axes, responses: pd.DataFrame) -> None:
    kinds = {"own": "its own instruction"} | {kind: name for kind, name in _KINDS.items() if kind in responses}
    means = responses.groupby(pd.cut(responses["label"], _BINS), observed=True)[["label", *kinds]].mean()
    for (kind, name), look in zip(kinds.items(), style.series_styles(), strict=False):
        axes.plot(means["label"], means[kind], label=name, **look)
    axes.set(xlabel=f"True {responses['target'].iloc[0]}", ylabel="Mean read-out")
    axes.legend()
