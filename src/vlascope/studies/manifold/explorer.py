"""The tables and pictures behind the page that rotates: every layer's geometry, and a few whole episodes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from vlascope.analysis.manifold import fit_manifold
from vlascope.analysis.steps import step_table
from vlascope.errors import TooFewEpisodesError
from vlascope.store.episodes import EpisodeStore
from vlascope.store.tables import write_tables
from vlascope.studies.manifold.design import Manifold
from vlascope.studies.opening import open_reading
from vlascope.studies.readings import Reading
from vlascope.studies.stills import stills
from vlascope.worlds.protocol import View

PLAYED, MAX_FRAMES, MAX_POINTS, FRAME_SIDE = 6, 150, 3000, 256


def prepare(
    output: Path,
    design: Manifold,
    states: Sequence[str] | None,
    reading: Reading,
    view: View | None,
    store: EpisodeStore | None,
) -> None:
    """Activations that were captured elsewhere have no store, and their episodes play without frames."""
    dataset = open_reading(reading)
    steps, layers = step_table(dataset, design.label), dataset["layer"].to_numpy().tolist()
    steps["query"] = step_table(dataset).groupby("episode").cumcount()
    # Each task's longest episode among its first three, for tasks that are spread evenly.
    lengths = steps.groupby(["task", "episode"]).size().groupby("task").head(3)
    longest = lengths.groupby("task").idxmax().tolist()
    chosen = [longest[place] for place in np.unique(np.linspace(0, len(longest) - 1, PLAYED).round().astype(int))]
    played, episodes = [], []
    (output / "frames").mkdir(parents=True)
    for task, episode in chosen:
        own = steps[steps["episode"] == episode]
        own = own.iloc[:: -(-len(own) // MAX_FRAMES)]
        played += [*own.index]
        episodes.append((episode, f"task {task}, episode {episode}"))
        if store:
            name = dataset.attrs["episode_ids"][int(dataset["episode"][own.index[0]])]
            episodes[-1] = episode, store.read(name).prompt["text"]
            frames = stills(store, name, view)
            for query, t in own[["query", "t"]].itertuples(index=False):
                picture = Image.fromarray(frames[query])
                picture.thumbnail((FRAME_SIDE, FRAME_SIDE))
                picture.save(output / "frames" / f"{episode}-{t}.webp", lossless=picture.width < FRAME_SIDE / 2)
    kept = steps.index.intersection([*steps.sample(min(MAX_POINTS, len(steps)), random_state=0).index, *played])
    parts: dict[str, list[pd.DataFrame]] = {"points": [], "centroids": [], "spline": [], "variance": []}
    try:
        for layer in layers:
            manifold = fit_manifold(dataset.sel(layer=layer), design.label, states)
            for name, tables in parts.items():
                tables.append(getattr(manifold, name).assign(layer=layer))
            parts["points"][-1] = parts["points"][-1].loc[kept].assign(played=kept.isin(played))
    except TooFewEpisodesError as error:
        write_tables(output, {"omitted": pd.DataFrame({"reason": [str(error)]})})
        return
    listed = pd.DataFrame(episodes, columns=["episode", "title"]).assign(first_layer=design.drawn_layer(layers))
    write_tables(output, {name: pd.concat(tables) for name, tables in parts.items()} | {"episodes": listed})
