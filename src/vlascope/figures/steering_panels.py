"""The panels under a steering video: the moving point on the manifold, and the read-out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from PIL import Image

from vlascope.figures import style

_COLOURS = (style.BLUE, style.RED)  # zero dose, steered
_TRAIL = 6  # queries


class Panels:
    """Draws what stands still once, and the rest only when a query has changed it."""

    def __init__(self, tables: Mapping[str, pd.DataFrame], title: str, width: int) -> None:
        self._traces = {str(arm): rows for arm, rows in tables["traces"].groupby("arm", sort=False)}
        self._drawn: tuple[list[int], Image.Image] | None = None
        with style.styled():
            figure = Figure((6, 2.4), dpi=width / 6, layout="constrained")
            figure.suptitle(title, fontsize=7.5)
            self._space, self._time = figure.subplots(1, 2)
            self._background(tables)
            self._canvas: Any = FigureCanvasAgg(figure)
            self._canvas.draw()
        self._still = self._canvas.copy_from_bbox(figure.bbox)

    def at(self, step: int) -> Image.Image:
        seen = [int((rows["t"] <= step).sum()) for rows in self._traces.values()]
        if self._drawn is None or self._drawn[0] != seen:
            self._canvas.restore_region(self._still)
            for rows, count, colour in zip(self._traces.values(), seen, _COLOURS, strict=True):
                for artist in self._moving(rows.iloc[:count], colour):
                    artist.axes.draw_artist(artist)
                    artist.remove()
            pixels = np.asarray(self._canvas.buffer_rgba())
            self._drawn = seen, Image.fromarray(pixels[: len(pixels) // 2 * 2, :, :3].copy())  # even, for the codec
        return self._drawn[1]

    def _moving(self, rows: pd.DataFrame, colour: str) -> list[Any]:
        now, trail = rows.iloc[-1], rows.iloc[-_TRAIL:]
        before, after = ((now[f"pc1_{moment}"], now[f"pc2_{moment}"]) for moment in ("before", "after"))
        artists = [
            *self._space.plot(trail["pc1_before"], trail["pc2_before"], color=colour, linewidth=1, alpha=0.6),
            *self._space.plot(*before, "o", color=colour, markersize=5, markeredgecolor="white"),
            *self._time.plot(rows["t"], rows["read_out_after"], ".-", color=colour, linewidth=1.1, markersize=3),
        ]
        if now["landed"]:
            arrow = FancyArrowPatch(
                before, after, arrowstyle="-|>", mutation_scale=7, color="black", shrinkA=0, shrinkB=0
            )
            artists.append(self._space.add_patch(arrow))
        if rows["landed"].any():
            artists += self._time.plot(rows["t"], rows["read_out_before"], ":", color=colour, linewidth=1)
        return artists

    def _background(self, tables: Mapping[str, pd.DataFrame]) -> None:
        space, time, traces = self._space, self._time, tables["traces"]
        space.plot(
            tables["points"]["pc1"],
            tables["points"]["pc2"],
            ".",
            color="#D5D5D5",
            markersize=1.5,
            scalex=False,
            scaley=False,
        )
        space.plot(tables["spline"]["pc1"], tables["spline"]["pc2"], color=style.GREY, linewidth=0.8)
        for centroid in tables["centroids"].itertuples():
            space.plot(centroid.pc1, centroid.pc2, "s", color=style.GREY, markersize=2.5)
            space.annotate(
                str(centroid.state), (centroid.pc1, centroid.pc2), (2, 2), textcoords="offset points", fontsize=6
            )
        for axis, set_limits in (("pc1", space.set_xlim), ("pc2", space.set_ylim)):
            set_limits(_padded(traces[f"{axis}_before"], traces[f"{axis}_after"], tables["centroids"][axis]))
        space.set(title="On the manifold; the arrow is the edit", xlabel="PC 1", ylabel="PC 2")
        for arm, colour in zip(self._traces, _COLOURS, strict=True):
            time.plot([], [], ".-", color=colour, label=arm)
        time.plot([], [], ":", color=_COLOURS[1], label="before the edit")
        time.legend(loc="lower center", bbox_to_anchor=(0.5, 0.98), ncols=3, columnspacing=1, handlelength=1.5)
        time.set(xlabel="Policy step", ylabel="Read-out along the direction", xlim=_padded(traces["t"]))
        time.set_ylim(_padded(traces["read_out_before"], traces["read_out_after"]))


def _padded(*columns: pd.Series) -> tuple[float, float]:
    low, high = pd.concat(columns).agg(["min", "max"])
    margin = 0.08 * (high - low) or 1
    return low - margin, high + margin
