"""The panel that shows a probe's score by layer, beside its baselines."""

import textwrap
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from vlascope.figures import style

_METRICS = {"r2": "Held-out R²", "accuracy": "Held-out balanced accuracy"}


def draw_decoding(axes: Axes, decoding: pd.DataFrame, metric: str) -> None:
    scores = decoding[decoding["metric"] == metric]
    readings = [rows for _, rows in scores.groupby(["policy", "capture"], sort=False)]
    for rows, series in zip(readings, style.series_styles(), strict=False):
        label = capture_label(rows["capture"].iloc[0])
        label = f"{rows['policy'].iloc[0]}, {label}" if scores["policy"].nunique() > 1 else label
        style.curve(axes, rows[rows["reader"] == "probe"], label, **series)
    primary = readings[0]
    style.level(axes, primary[primary["reader"] == "clock"].iloc[0], "per-task clock")
    style.curve(axes, primary[primary["reader"] == "shuffled"], "shuffled labels", color=style.GREY, linestyle=":")
    axes.set(ylabel=_METRICS[metric], ylim=(min(0, scores["ci_low"].min()) - 0.03, 1.03))
    # Matplotlib leaves out a label that starts with an underscore, unless it is handed the lines.
    labels = [textwrap.fill(str(line.get_label()), 26) for line in axes.lines]
    below: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.2), "ncols": 2, "columnspacing": 1}
    axes.legend(axes.lines, labels, **(below if len(labels) > 3 else {}))  # more would cover the curves


def capture_label(capture: str) -> str:
    stream, tokens, phase = capture.split(".")
    if phase in ("verb", "click"):
        return f"the token before the {phase}"
    details = [part for part in (stream, phase) if part not in ("backbone", "prefill")]
    return ("activations" if tokens == "usual" else f"{tokens} tokens") + (
        f" ({', '.join(details)})" if details else ""
    )
