"""The manifold's figure."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vlascope.analysis.terms import AXES, JOINED
from vlascope.figures import style
from vlascope.figures.caption import Caption
from vlascope.figures.decoding import capture_label, draw_decoding
from vlascope.store.tables import tables_in

MAX_POINTS = 6000
TAIL = 0.05  # of the points, at each end of each axis, that the close view leaves out


def draw(tables: Path, caption: Caption) -> Figure:
    found = tables_in(tables)
    omitted = dict(found["omitted"][["part", "reason"]].to_numpy()) if "omitted" in found else {}
    note = style.verdict_note(found["verdicts"])
    if "geometry" not in omitted:
        points = found["points"]
        note = (
            f"{points['episode'].nunique()} episodes, {len(points)} queries, mean over "
            f"{capture_label(points['capture'][0])}. The spline is drawn through the centroids in the states' order, "
            "and is no evidence of a shape: f tests that, by the points between centroids over those at them. "
            "Dimensions use neighbours from other episodes only. Bars and bands are "
            f"95% intervals over episodes. Gains in decoding are in R². {note}"
        )
    with style.page("State manifold", caption, 8.6, note) as figure:
        top, middle, bottom = style.bands(figure, 1.55, 1, 1)
        variance, dimension, alignment = middle.subplots(1, 3)
        targets = [*found["decoding"].groupby("target", sort=False)] if "decoding" in found else []
        shape, *decoding = bottom.subplots(1, 1 + max(len(targets), 1))
        if "geometry" in omitted:
            style.explain(top.subplots(), omitted["geometry"])
            variance.set_axis_off()
            alignment.set_axis_off()
        else:
            grid = top.add_gridspec(1, 2, width_ratios=[1.25, 1])
            _space(top.add_subplot(grid[0], projection="3d", computed_zorder=False), found)
            _plane(top.add_subplot(grid[1]), found)
            _variance(variance, found["variance"])
            _alignment(alignment, found["alignment"])
        if "dimension" in omitted:
            style.explain(dimension, omitted["dimension"])
        else:
            _dimension(dimension, found["dimension"])
        if "shape" in omitted:
            style.explain(shape, omitted["shape"])
        else:
            _shape(shape, found["shape"])
        if "decoding" in omitted:
            style.explain(decoding[0], omitted["decoding"])
        for number, (target, scores) in enumerate(targets):
            draw_decoding(decoding[number], scores, "accuracy" if "accuracy" in set(scores["metric"]) else "r2")
            decoding[number].set_title(f"{chr(ord('g') + number)}  Reading {target}")
            decoding[number].get_legend().set_visible(number == 0)
    return figure


def _cloud(axes: Any, found: dict[str, pd.DataFrame], names: list[str]) -> list[tuple[Any, dict[str, Any]]]:
    """Draws the points and the spline on these axes, and returns each centroid with its style."""
    points = found["points"].sample(min(MAX_POINTS, len(found["points"])), random_state=0)
    styled = list(zip(found["centroids"].itertuples(), style.series_styles(), strict=False))
    for centroid, series in styled:
        members = points[points["state"] == centroid.state][names].to_numpy().T
        axes.plot(*members, linestyle="", markersize=2.2, markeredgewidth=0, alpha=0.35, rasterized=True, **series)
    axes.plot(*found["spline"][names].to_numpy(float).T, color="black", linewidth=1.3, zorder=3)
    for centroid, series in styled:
        place = [[getattr(centroid, name)] for name in names]
        label = f"{centroid.state} (n = {centroid.steps})"
        axes.plot(*place, linestyle="", markersize=7, markeredgecolor="black", zorder=5, label=label, **series)
    for letter, number, share in zip("xyz", range(1, len(names) + 1), found["variance"]["share"], strict=False):
        getattr(axes, f"set_{letter}label")(f"PC {number} ({share:.1%})")
    return styled


def _space(axes: Any, found: dict[str, pd.DataFrame]) -> None:
    """Closes in on the bulk of the points. The plane beside it shows them all."""
    points, spline = found["points"], found["spline"][AXES].astype(float)
    low, high = pd.concat([points[AXES].quantile([TAIL, 1 - TAIL]), spline]).agg(["min", "max"]).to_numpy()
    inside = ((points[AXES] >= low) & (points[AXES] <= high)).all(axis=1)
    _cloud(axes, found | {"points": points[inside]}, AXES)
    centroids = found["centroids"][AXES].to_numpy()
    if len(centroids) > 2:  # look at the plane in which the centroids spread most, from a little above it
        normal = np.linalg.svd(centroids - centroids.mean(axis=0))[2][-1]
        normal *= np.copysign(1, normal[2])
        azimuth = np.degrees(np.arctan2(normal[1], normal[0])) // 90 * 90 + 35
        axes.view_init(elev=np.clip(np.degrees(np.arcsin(normal[2])), 18, 35), azim=azimuth)
    axes.set_box_aspect(None, zoom=1.0)
    axes.tick_params(pad=-2)
    for axis in (axes.xaxis, axes.yaxis, axes.zaxis):
        axis.set_pane_color("white")
        axis.labelpad = -4
        axis.get_major_locator().set_params(nbins=4)
        axis._axinfo["grid"].update(color="#E6E6E6", linewidth=0.4)
    axes.set_title(f"a  Layer {found['points']['layer'][0]}, the central {inside.mean():.0%} of queries")


def _plane(axes: Axes, found: dict[str, pd.DataFrame]) -> None:
    for centroid, _ in _cloud(axes, found, AXES[:2]):
        axes.hlines(centroid.pc2, centroid.pc1_low, centroid.pc1_high, color="black", linewidth=0.7, zorder=6)
        axes.vlines(centroid.pc1, centroid.pc2_low, centroid.pc2_high, color="black", linewidth=0.7, zorder=6)
    axes.set_title("b  All queries, in the first two components")
    axes.legend(loc="best", handletextpad=0.2, labelspacing=0.7)


def _variance(axes: Axes, variance: pd.DataFrame) -> None:
    shown = variance["component"] <= len(AXES)
    axes.bar(variance["component"], 100 * variance["share"], color=np.where(shown, style.BLUE, "#BBBBBB"), label="each")
    axes.plot(variance["component"], 100 * variance["cumulative"], color="black", marker=".", label="cumulative")
    axes.set_title(f"c  Variance shown: {variance['share'][shown].sum():.1%}")
    axes.set(xlabel="Principal component", ylabel="Variance (%)", ylim=(0, 100))
    axes.locator_params(axis="x", integer=True)
    axes.legend()


def _dimension(axes: Axes, dimension: pd.DataFrame) -> None:
    for (estimator, rows), series in zip(
        dimension.groupby("estimator", sort=False), style.series_styles(), strict=False
    ):
        if len(rows) > 1:
            style.curve(axes, rows, str(estimator), **series)
        else:
            axes.errorbar(
                rows["layer"], rows["estimate"], style.error_bars(rows["estimate"], rows), label=estimator, **series
            )
    axes.set(
        title="d  Intrinsic dimension", xlabel="Layer", ylabel="Dimensions", ylim=(0, 1.15 * dimension["ci_high"].max())
    )
    axes.legend()


def _alignment(axes: Axes, alignment: pd.DataFrame) -> None:
    matrix = alignment.pivot(index="other_layer", columns="layer", values="cka")
    image = axes.imshow(matrix, vmin=0, vmax=1, origin="lower", aspect="auto", cmap="viridis")
    axes.figure.colorbar(image, label="Linear CKA")
    shown = range(0, len(matrix), -(-len(matrix) // 7))
    axes.set_xticks(shown, matrix.columns[shown])
    axes.set_yticks(shown, matrix.index[shown])
    axes.set(title="e  Alignment of layers", xlabel="Layer", ylabel="Layer")


def _shape(axes: Axes, shape: pd.DataFrame) -> None:
    looks: dict[str, dict[str, Any]] = {
        "bridge": {"color": style.BLUE, "marker": "o", "label": "data"},
        "surrogate bridge": {"color": style.GREY, "marker": "x", "label": "surrogates"},
    }
    for (measure, look), shift in zip(looks.items(), (-0.1, 0.1), strict=True):
        rows = shape[shape["measure"] == measure]
        errors = style.error_bars(rows["estimate"], rows)
        axes.errorbar(rows["estimate"], np.arange(len(rows)) + shift, xerr=errors, linestyle="", elinewidth=0.7, **look)
    axes.axvline(JOINED, color="black", linestyle="--", linewidth=0.6)
    axes.set_yticks(range(len(rows)), [place.replace(" to ", "\nto ") for place in rows["place"]], fontsize=6)
    axes.set(
        title="f  Bridges", xlabel=f"Density (a gap below {JOINED:g})", xlim=(-0.05, 1.05), ylim=(len(rows) + 0.2, -0.5)
    )
    axes.legend(loc="lower center", ncols=2, columnspacing=0.4, handletextpad=0, handlelength=1.5, borderpad=0)
