"""Level 1's figure."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vlascope.analysis.typical import median_place
from vlascope.figures import style
from vlascope.figures.caption import Caption
from vlascope.figures.decoding import capture_label, draw_decoding
from vlascope.store.tables import tables_in

TITLE = "Progress, level 1: is it decodable?"
_CURVES = ("probe", "shuffled", "L1 probe", "held-out tasks")


def draw(tables: Path, caption: Caption) -> Figure:
    found = tables_in(tables)
    verdicts = found["verdicts"][found["verdicts"]["policy"] == caption.policy]
    if "decoding" not in found:
        return style.untested(TITLE, caption, verdicts)
    decoding, first = found["decoding"], found["decoding"].iloc[0]
    own = decoding[decoding["policy"] == first["policy"]]
    primary = own[own["capture"] == first["capture"]]
    note = (
        f"Probes of “{first['target']}” on {first['episodes']} episodes ({first['steps']} queries), at "
        f"{capture_label(first['capture'])} except in b. Every score is on held-out episodes, with penalties, and in c "
        "and d the layer, chosen on others. Bands and bars are 95% intervals over episodes, or over held-out tasks. "
        + style.verdict_note(verdicts[~verdicts["claim"].str.contains("is decodable beyond")])
    )
    with style.page(TITLE, caption, 7.9 if "leaning" in found else 5.9, note) as figure:
        bands = style.bands(figure, *[1.4, 1, 0.9][: 2 + ("leaning" in found)])
        by_layer, groups = bands[0].subplots(1, 2)
        for reader, look in {"L1 probe": "--", "held-out tasks": "-."}.items():
            if len(rows := primary[primary["reader"] == reader]):
                style.curve(by_layer, rows, reader, color=style.RED if look == "--" else style.SKY, linestyle=look)
        draw_decoding(
            by_layer,
            decoding.loc[decoding["capture"] == decoding.groupby("policy")["capture"].transform("first")],
            "r2",
        )
        by_layer.set_title("a  By layer")
        _groups(groups, own[own["reader"] == "probe"])
        baselines, read_out = bands[1].subplots(1, 2)
        _baselines(baselines, primary[~primary["reader"].isin(_CURVES)])
        _read_out(read_out, found["predictions"], first["target"])
        if "leaning" in found:
            _interruptions(bands[2], found["interruptions"], found["leaning"], first["target"])
    return figure


def _groups(axes: Axes, probes: pd.DataFrame) -> None:
    table = probes.pivot(index="capture", columns="layer", values="estimate").loc[probes["capture"].unique()]
    image = axes.imshow(table, cmap="viridis", vmin=0, vmax=1, aspect="auto")
    if table.shape[1] <= 8:
        for (row, column), value in pd.DataFrame(table.to_numpy()).stack().dropna().items():
            axes.text(
                column, row, f"{value:z.2f}", ha="center", va="center", fontsize=5.5, color="k" if value > 0.6 else "w"
            )
    every = -(-table.shape[1] // 10)
    axes.set_xticks(range(0, table.shape[1], every), [f"{layer:.0f}" for layer in table.columns[::every]])
    axes.set_yticks(range(len(table)), [capture_label(name).removesuffix(" tokens") for name in table.index])
    axes.set(title="b  By token group (ridge)", xlabel="Layer")
    axes.figure.colorbar(image, ax=axes, label="Held-out R²", pad=0.02)


def _baselines(axes: Axes, scores: pd.DataFrame) -> None:
    for place, (_, row) in enumerate(scores.groupby("reader", sort=False)):
        look = {"color": style.GREY, "marker": "s"} if place else {"color": style.BLUE, "marker": "o"}
        axes.errorbar(row["estimate"], [place], xerr=style.error_bars(row["estimate"], row), **look)  # type: ignore[arg-type]
        axes.annotate(
            f"{row['estimate'].item():z.3f}",
            (row["estimate"].item(), place),
            (0, 4),
            textcoords="offset points",
            ha="center",
        )
    axes.set_yticks(range(len(scores)), ["the activations", *scores["reader"][1:]])
    axes.set(title="c  The same probe, fitted to", xlabel="Held-out R²", ylim=(len(scores) - 0.5, -0.8))


def _read_out(axes: Axes, predictions: pd.DataFrame, target: str) -> None:
    label = predictions["label"]
    axes.scatter(
        label, predictions["selected_prediction"], s=3, color=style.BLUE, alpha=0.3, linewidths=0, rasterized=True
    )
    axes.plot([label.min(), label.max()], [label.min(), label.max()], color="black", linewidth=0.6)
    axes.set(title="d  The read-out", xlabel=f"True {target}", ylabel=f"Predicted {target}")


def _interruptions(band: Any, traces: pd.DataFrame, leaning: pd.DataFrame, target: str) -> None:
    kinds = [*leaning.groupby("kind", sort=False)]
    *examples, summary = band.subplots(1, len(kinds) + 1)
    for place, (axes, (kind, episodes)) in enumerate(zip(examples, kinds, strict=True)):
        typical = episodes.iloc[[median_place(episodes["leaning"])]]
        trace = traces.merge(typical[["kind", "task", "initial_state"]])
        axes.plot(trace["t"], trace["time"], ":", color="black", label="from time")
        axes.plot(trace["t"], trace["state"], "--", color=style.GREEN, label="from advancement")
        axes.plot(trace["t"], trace["probe"], ".-", color=style.BLUE, label="probe")
        axes.axvline((trace["t"] - trace["since"]).iloc[0], color=style.GREY, linewidth=0.6)
        axes.set(title=f"{'ef'[place]}  The median {kind}", xlabel="Policy step", ylabel=target)
        summary.plot(episodes["leaning"], [place] * len(episodes), "|", color=style.BLUE, markersize=8)
    examples[0].legend(fontsize=5.5)
    summary.axvline(0, color="black", linewidth=0.5)
    summary.set_yticks(range(len(kinds)), [f"{kind}\n(n = {len(episodes)})" for kind, episodes in kinds])
    summary.set_xscale("symlog", linthresh=1)  # one episode can have a great influence
    summary.set_xticks([-1, 0, 1], ["−1\ntime", "0", "1\nadvancement"])
    summary.set(title="g  Leaning (log beyond ±1)", ylim=(len(kinds) - 0.4, -0.6))
