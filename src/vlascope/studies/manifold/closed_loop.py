"""Rolls out the picked vectors and their controls, on keys that neither built nor picked them."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vlascope.engine.machine import Machine
from vlascope.engine.rollout import run_missing
from vlascope.engine.trials import Setup, Trial
from vlascope.store.edits import load_edits
from vlascope.store.episodes import EpisodeStore
from vlascope.studies.manifold.design import Interventions
from vlascope.studies.manifold.pushes import (
    CADENCE,
    CONSTANT,
    DOSED,
    FORCED,
    PUSHES,
    RANDOM_CONSTANT,
    TRANSFERRED,
    Push,
)
from vlascope.studies.steering import arms
from vlascope.taps.edits import Edit


def run_closed_loop(
    output: Path,
    setup: Setup,
    design: Interventions,
    unedited: Sequence[Trial],
    offline: Path,
    share: tuple[int, int],
    store: EpisodeStore,
    machine: Machine,
) -> dict[str, Any]:
    """Runs every n-th trial from the i-th, where `share` is (i, n), and lists each with its arm and its episode."""
    rows: list[tuple[dict[str, Any], Trial]] = []
    for push in PUSHES.values():
        for task in sorted({trial.key.task for trial in unedited}) if (offline / push.name).exists() else ():
            scene, asked = setup.world.tasks[task].scene, setup.world.tasks[task].verb
            if asked == push.under and (scene == design.scene or push == TRANSFERRED):
                plain = [trial for trial in unedited if trial.key.task == task]
                doses = design.doses if scene == design.scene else None
                for arm, trial in _arms(push, offline / push.name, plain, doses):
                    layer, dose = (trial.edits[0].site.layer, trial.edits[0].dose) if trial.edits else (-1, 0)
                    rows.append(({"push": push.name, "scene": scene, "arm": arm, "layer": layer, "dose": dose}, trial))
    rows = rows[share[0] :: share[1]]
    facts = run_missing(setup, [trial for _, trial in rows], store, machine)
    output.write_text(json.dumps([row | {"episode": setup.episode(trial)} for row, trial in rows], indent=1))
    return facts


def _arms(
    push: Push, folder: Path, plain: Sequence[Trial], doses: Sequence[float] | None
) -> Iterator[tuple[str, Trial]]:
    """`doses` are given for the scene that the vector was built in, which has more arms."""
    picked = load_edits(folder / "picked.npz")
    constants = load_edits(folder / "constants.npz") if push == CADENCE else ()
    shared: list[tuple[str, tuple[Edit, ...]]] = [
        (arms.UNEDITED, ()),
        (arms.ZERO, arms.dosed(picked, 0)),
        (arms.STEERED, picked),
    ]
    if push == CADENCE:
        shared += [(CONSTANT, (edit,)) for edit in constants]
    elif doses:
        shared += [(DOSED, arms.dosed(picked, dose)) for dose in sorted({*doses, -picked[0].dose} - {picked[0].dose})]
    with np.load(folder / "random.npz") as saved:
        directions = dict(saved)
    for number, trial in enumerate(plain):
        # Each episode has a direction of its own, so one arm samples directions and starts together.
        own = [(arm, arms.redirected(picked, [directions[kind][number]])) for kind, arm in arms.RANDOM.items()]
        own += [(RANDOM_CONSTANT, arms.redirected([edit], [directions["isotropic"][number]])) for edit in constants]
        yield from ((arm, dataclasses.replace(trial, edits=edits)) for arm, edits in (*shared, *own))
        dictated: dict[str, Any] = {"alternate_clicks": True} if push == CADENCE else {"verb": push.name}
        yield FORCED, dataclasses.replace(trial, prompt=dataclasses.replace(trial.prompt, **dictated))
