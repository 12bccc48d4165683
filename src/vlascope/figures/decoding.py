"""The panel that shows a probe's score by layer, beside its baselines."""

import pandas as pd
from matplotlib.axes import Axes

from vlascope.figures import style

_METRICS = {"r2": "Held-out R²", "accuracy": "Held-out balanced accuracy"}


def draw_decoding(axes: Axes, decoding: pd.DataFrame, metric: str) -> None:
    scores = decoding[decoding["metric"] == metric]
    for (capture, rows), series in zip(scores.groupby("capture", sort=False), style.series_styles(), strict=False):
        style.curve(axes, rows[rows["reader"] == "probe"], capture_label(str(capture)), **series)
    primary = scores[scores["capture"] == scores["capture"].iloc[0]]
    style.level(axes, primary[primary["reader"] == "clock"].iloc[0], "per-task clock")
    style.curve(axes, primary[primary["reader"] == "shuffled"], "shuffled labels", color=style.GREY, linestyle=":")
    axes.set(ylabel=_METRICS[metric], ylim=(min(0, scores["ci_low"].min()) - 0.03, 1.03))
    axes.legend(loc="best")


def capture_label(capture: str) -> str:
    stream, tokens, phase = capture.split(".")
    details = [part for part in (stream, phase) if part not in ("backbone", "prefill")]
    return f"{tokens} tokens" + (f" ({', '.join(details)})" if details else "")
