"""The progress study's figure."""

from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from vlascope.figures import style
from vlascope.figures.caption import Caption
from vlascope.figures.decoding import capture_label, draw_decoding
from vlascope.store.tables import read_table

TITLE = "Decoding progress"


def draw(output: Path, tables: Path, caption: Caption) -> None:
    verdicts = read_table(tables, "verdicts")
    verdicts = verdicts[verdicts["policy"] == verdicts["policy"][0]]
    if not (tables / "decoding.csv").exists():
        with style.page(output, TITLE, caption, 2, style.verdict_note(verdicts)) as figure:
            style.explain(figure.subplots(), verdicts["reason"][0])
        return
    decoding, predictions = read_table(tables, "decoding"), read_table(tables, "predictions")
    first = decoding.iloc[0]
    note = (
        f"Ridge probes of “{first['target']}” on {first['episodes']} episodes ({first['steps']} queries). Every point "
        "is from held-out episodes, with the penalty, and in b the layer, chosen on others. Bands are 95% intervals "
        f"over episodes. The clock knows only the task and the step count. {style.verdict_note(verdicts)}"
    )
    with style.page(output, TITLE, caption, 3.5, note) as figure:
        by_layer, probe, clock = figure.subplots(1, 3, width_ratios=[1.7, 1, 1])
        draw_decoding(by_layer, decoding, "r2")
        by_layer.set_title("a  By layer")
        scores = decoding[
            (decoding["capture"] == first["capture"]) & (decoding["policy"] == first["policy"])
        ].set_index("reader")
        title = f"b  Probe, {capture_label(first['capture'])}"
        _read_out(probe, predictions, "selected_prediction", scores.loc["selected layer"], title, style.BLUE)
        _read_out(clock, predictions, "clock_prediction", scores.loc["clock"], "c  Clock", style.GREY)
        clock.sharey(probe)
        probe.autoscale(axis="y")


def _read_out(axes: Axes, predictions: pd.DataFrame, column: str, score: pd.Series, title: str, colour: str) -> None:
    label = predictions["label"]
    axes.scatter(label, predictions[column], s=3, color=colour, alpha=0.3, linewidths=0, rasterized=True)
    axes.plot([label.min(), label.max()], [label.min(), label.max()], color="black", linewidth=0.6)
    summary = f"R² {score['estimate']:.3f}\n({score['ci_low']:.3f} to {score['ci_high']:.3f})"
    axes.text(0.04, 0.97, summary, transform=axes.transAxes, va="top")
    axes.set(title=title, xlabel=f"True {score['target']}", ylabel=f"Predicted {score['target']}")
