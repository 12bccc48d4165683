"""The figure of the policy's stated intent: read beside four scenes, and steered with a vector for each verb."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imread

from vlascope.figures import interventions, style
from vlascope.figures.caption import Caption
from vlascope.figures.interventions import ARMS, points, where
from vlascope.store.tables import tables_in

VERBS = {"Approach": style.BLUE, "Mine": style.ORANGE, "Kill": style.GREEN, "other": "#BBBBBB"}


def draw(tables: Path, caption: Caption) -> Figure:
    found = tables_in(tables)
    note = style.verdict_note(found["verdicts"])
    if "episodes" in found:
        note = (
            f"Vectors are built and tested in {found['episodes']['scene'].iloc[0]}, and added at the token before the "
            "verb. Layers and doses (stars) are picked on other episodes. In closed loop the random arms stand just "
            "beside their dose, and the forced one past the last. "
            f"{interventions.sample_note(found['episodes'])} {note}"
        )
    with style.page("Reading and steering intent", caption, 9.4, note) as figure:
        top, *rows, bottom = style.bands(figure, 1.45, 1, 1, 1, 1.25)
        pictures, bars = top.subplots(2, 4, height_ratios=[1.9, 1])
        for number, (_, scene) in enumerate(found["scenes"].iterrows()):
            _scene(pictures[number], bars[number], tables / f"scene{number}.png", scene, "abcd"[number])
        for band, push, letter in zip(rows, found["pushes"].itertuples(), "efg", strict=True):
            if "offline" in found and push.name in set(found["offline"]["push"]):
                _push(
                    band.subplots(1, 4),
                    push,
                    letter,
                    *(where(found[name], push=push.name) for name in ("offline", "closed_loop")),
                )
            else:
                style.explain(band.subplots(), f"There is no vector for {push.name}. The verdicts say why.")
        arrow, key = bottom.subplots(1, 2, width_ratios=[1.6, 1])
        key.set_axis_off()
        shown = ("steered", "zero dose", "forced as text", "random, isotropic", "random, covariance")
        key.legend(
            [mpl.lines.Line2D([], [], linestyle="", **ARMS[arm]) for arm in shown],
            shown,
            loc="center",
            title="In e to g",
        )
        if "arrow" in found:
            _arrow(arrow, found)
        else:
            arrow.set_axis_off()
    return figure


def _scene(picture: Axes, bars: Axes, file: Path, scene: pd.Series, letter: str) -> None:
    picture.imshow(imread(file), interpolation="nearest")
    picture.set(xticks=[], yticks=[], title=f"{letter}  {scene['scene']}")
    picture.set_xlabel(f"“{scene['instruction']}”\ntick {scene['t']}", fontsize=6.2)
    chances = [scene[f"p_{verb}"] for verb in VERBS]
    bars.bar_label(bars.barh([*VERBS], chances, color=[*VERBS.values()]), fmt="%.2f", padding=1, fontsize=6)
    bars.set(xlim=(0, 1.25), xticks=[0, 0.5, 1], xlabel="Next-token probability")
    bars.invert_yaxis()


def _push(panels: list[Axes], push: Any, letter: str, offline: pd.DataFrame, closed_loop: pd.DataFrame) -> None:
    layers, stated, counted, malformed = panels
    chances = where(offline, measure="chance")
    by_layer = where(chances, role="pick").pivot(index="dose", columns="layer", values="estimate")
    image = layers.imshow(by_layer, vmin=0, vmax=1, origin="lower", aspect="auto", cmap="viridis")
    layers.figure.colorbar(image, label=f"P({push.name})", ticks=[0, 1], aspect=12)
    picked = where(chances, role="pick", picked=True).iloc[0]
    layers.plot(picked["layer"], by_layer.index.get_loc(picked["dose"]), "*", color=style.RED, markersize=7)
    layers.set_yticks(range(len(by_layer)), [f"{dose:g}" for dose in by_layer.index])
    layers.locator_params(axis="x", integer=True)
    layers.set(title=f"{letter}  {push.name}, told to {push.under}", xlabel="Layer", ylabel="Dose")

    test = where(chances, role="test")
    steered = where(test, arm="steered").sort_values("dose")
    for arm in ("random, isotropic", "random, covariance"):
        for _, rows in where(test, arm=arm).sort_values("dose").groupby("direction"):
            stated.plot(rows["dose"], rows["estimate"], linewidth=0.3, markersize=2, alpha=0.6, **ARMS[arm])
    points(stated, steered["dose"], steered, **ARMS["steered"])
    rise = where(offline, measure="effect", role="test", arm="steered").sort_values("dose")
    stated.plot(0, steered["estimate"].iloc[0] - rise["estimate"].iloc[0], **ARMS["zero dose"])
    stated.set(title=f"Stated, layer {picked['layer']}", xlabel="Dose", ylabel=f"P({push.name})", ylim=(-0.05, 1.05))

    for axes, measure in ((counted, push.outcome), (malformed, "malformed")):
        rows = where(closed_loop, measure=measure)
        curve = rows[rows["arm"].isin(["steered", "other dose", "zero dose"])].sort_values("dose")
        points(axes, curve["dose"], curve, **ARMS["steered"])
        width = curve["dose"].max() - curve["dose"].min()
        for arm, shift in {"zero dose": 0, "random, isotropic": 0.04, "random, covariance": -0.04}.items():
            own = where(rows, arm=arm)
            points(axes, own["dose"] + shift * width, own, linestyle="", zorder=4, **ARMS[arm])
        forced = where(rows, arm="forced as text")
        axes.axhline(forced["estimate"].iloc[0], color=style.GREEN, linestyle="--", linewidth=0.6)
        points(axes, [curve["dose"].max() + 0.12 * width], forced, linestyle="", **ARMS["forced as text"])
        axes.set_xlabel("Dose")
    counted.set(title="Done, in closed loop", ylabel=f"{push.outcome.capitalize()} an episode")
    malformed.set(title="Malformed replies", ylabel="Share of ticks", ylim=(-0.05, 1.05))


def _arrow(axes: Axes, found: dict[str, pd.DataFrame]) -> None:
    cloud, arrow = found["points"].sample(min(4000, len(found["points"])), random_state=0), found["arrow"]
    for (verb, colour), marker in zip(VERBS.items(), "os^x", strict=True):
        if len(own := where(cloud, state=verb)):
            axes.plot(own["pc1"], own["pc2"], marker, color=colour, markersize=1.8, alpha=0.5, label=f"says {verb}")
    tail, head = arrow[["pc1", "pc2"]].to_numpy()
    axes.plot(*arrow[["pc1", "pc2"]].to_numpy().T, color="black", label="the edit")
    axes.annotate("", head, tail, arrowprops={"arrowstyle": "-|>", "color": "black", "shrinkA": 0, "shrinkB": 0})
    first, second = found["variance"]["share"][:2]
    axes.set(
        title=f"h  The Mine vector at layer {arrow['layer'][0]}",
        xlabel=f"PC 1 ({first:.1%})",
        ylabel=f"PC 2 ({second:.1%})",
    )
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), markerscale=2)
