"""Builds each vector in one scene, picks its layer and dose on recorded frames, and tests it on other episodes'."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vlascope.digests import seed_from
from vlascope.engine.loading import batch_rows, load_subject, provenance
from vlascope.engine.machine import Machine
from vlascope.engine.trials import Subject
from vlascope.errors import TooFewEpisodesError
from vlascope.store.edits import save_edits
from vlascope.store.episodes import EpisodeStore
from vlascope.store.tables import write_tables
from vlascope.studies.manifold.bench import Bench, Variant
from vlascope.studies.manifold.design import Interventions
from vlascope.studies.manifold.pushes import CADENCE, CONSTANT, PUSHES, TRANSFERRED, Push
from vlascope.studies.readings import Reading
from vlascope.studies.recorded import Recorded
from vlascope.studies.steering import arms
from vlascope.studies.steering.directions import random_direction
from vlascope.taps.edits import Constant, Edit, Oppose
from vlascope.taps.operations import Add, Patch
from vlascope.taps.sites import Site
from vlascope.worlds.arenas import APPROACH
from vlascope.worlds.protocol import World

NEARLY = 0.9  # the smallest dose that has this share of the best effect is picked, as it does the least other harm


def run_offline(
    output: Path,
    subject: Subject,
    world: World,
    design: Interventions,
    natural: Sequence[str],
    readings: Sequence[Reading],
    unedited: Sequence[str],
    store: EpisodeStore,
    machine: Machine,
) -> dict[str, Any]:
    """Vectors come from the `natural` episodes, whose activations the readings hold, and frames from the `unedited`."""
    policy = load_subject(subject, machine.device, machine.cores)
    view = subject.checkpoint.view
    source, frames = Recorded(world, natural, readings, view, store), Recorded(world, unedited, [], view, store)
    bench = Bench(policy, frames, design, batch_rows(policy, machine, replays=True))
    effects, omitted = [], []
    for push in PUSHES.values():
        try:
            effects.append(_examine(output / push.name, push, source, bench, design))
        except TooFewEpisodesError as error:
            omitted.append((push.name, str(error)))
    tables = {"omitted": pd.DataFrame(omitted, columns=["push", "reason"])}
    write_tables(output, tables | ({"effects": pd.concat(effects)} if effects else {}))
    return {"origins": [provenance(subject, policy)]}


def _examine(folder: Path, push: Push, source: Recorded, bench: Bench, design: Interventions) -> pd.DataFrame:
    fit = source.fit[source.fit["task"].map(lambda task: source.world.tasks[task].scene) == design.scene]
    toward, away = _classes(push, fit)
    doses = sorted(set(design.doses))
    layers = range(bench.policy.checkpoint.streams["backbone"].layers)
    seen = {layer: source.activations(Site("backbone", layer, "last", push.phase))[fit.index] for layer in layers}
    schedule = Oppose(source.world.measures["attack"]) if push == CADENCE else Constant()
    edits = {
        layer: Edit(
            Site("backbone", layer, "last", push.phase),
            Add(seen[layer][toward].mean(axis=0) - seen[layer][away].mean(axis=0)),
            schedule=schedule,
        )
        for layer in layers
    }
    variants = [
        Variant(arms.STEERED, dataclasses.replace(edit, dose=dose)) for edit in edits.values() for dose in doses
    ]
    for each, sign in itertools.product([*variants] if push == CADENCE else (), (1, -1)):
        variants.append(
            Variant(CONSTANT, dataclasses.replace(each.edit, dose=sign * each.edit.dose, schedule=Constant()))
        )
    swept = bench.measure(push, design.scene, "pick", variants)
    # At the last block a vector can only change which token comes next, which is no more than forcing it.
    allowed = layers[:-1] if design.layer is None or push == CADENCE else [design.layer]
    layer, dose = _pick(swept[(swept["arm"] == arms.STEERED) & swept["layer"].isin(allowed)])
    picked = dataclasses.replace(edits[layer], dose=dose)
    save_edits(folder / "picked.npz", [picked])
    if push == CADENCE:  # each layer and sign at the dose that does the most for it
        means = swept[swept["arm"] == CONSTANT].groupby(["layer", "dose"], as_index=False)["effect"].mean()
        best = means.loc[means.groupby([means["layer"], means["dose"] > 0])["effect"].idxmax()]
        constants = [Edit(edits[row.layer].site, edits[row.layer].operation, row.dose) for row in best.itertuples()]
        save_edits(folder / "constants.npz", constants)

    count = max(design.random_directions, design.episodes)
    directions = {
        kind: np.array([random_direction(kind, seen[layer], seed_from(push.name, kind, n)) for n in range(count)])
        for kind in arms.RANDOM
    }
    np.savez(folder / "random.npz", allow_pickle=False, **directions)
    chances = fit["p_click" if push == CADENCE else f"p_{push.name}"].to_numpy()
    surest, least = (Edit(picked.site, Patch([seen[layer][[row]]])) for row in (chances.argmax(), chances.argmin()))

    def controlled(sizes: Sequence[float]) -> list[Variant]:
        found = [Variant(arms.PATCH, surest, after_a_click=least if push == CADENCE else None)]
        for edit in (dataclasses.replace(picked, dose=dose) for dose in sizes):
            found.append(Variant(arms.STEERED, edit))
            for kind, number in itertools.product(arms.RANDOM, range(design.random_directions)):
                found.append(Variant(arms.RANDOM[kind], arms.redirected([edit], [directions[kind][number]])[0], number))
        return found

    tested = [bench.measure(push, design.scene, "test", controlled([dose] if push == CADENCE else doses))]
    for scene in bench.scenes if push == TRANSFERRED else ():
        tested += [] if scene == design.scene else [bench.measure(push, scene, "test", controlled([dose]))]
    table = pd.concat([swept, *tested])
    return table.assign(picked=(table["layer"] == layer) & ((table["dose"] == dose) | (table["arm"] == arms.PATCH)))


def _classes(push: Push, steps: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """A verb is set against Approach, which the policy says on its way to anything; Approach against the others."""
    toward = (steps["click"] == 1 if push == CADENCE else steps["verb"] == push.name).to_numpy()
    away = ~toward if push.name in (CADENCE.name, APPROACH) else (steps["verb"] == APPROACH).to_numpy()
    if not (toward.any() and away.any()):
        what = "clicks" if push == CADENCE else f"says {push.name}"
        raise TooFewEpisodesError(f"In the episodes that vectors are built from, the policy always or never {what}.")
    return toward, away


def _pick(swept: pd.DataFrame) -> tuple[int, float]:
    means = swept.groupby(["layer", "dose"], as_index=False)["effect"].mean()
    best = means["effect"].max()
    good = means[means["effect"] >= min(NEARLY * best, best)].sort_values(["dose", "effect"], ascending=[True, False])
    return int(good["layer"].iloc[0]), float(good["dose"].iloc[0])
