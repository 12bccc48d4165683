"""Rolls out each target's picked setting and its controls, on the `test` episodes' keys."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vlascope.engine.machine import Machine
from vlascope.engine.rollout import run_missing
from vlascope.engine.trials import Setup, Trial
from vlascope.functions import NamedFunction
from vlascope.policies.protocol import Prompt
from vlascope.store.edits import load_edits
from vlascope.store.episodes import EpisodeStore
from vlascope.studies.steering import arms


def run_closed_loop(
    output: Path,
    setup: Setup,
    unedited: Mapping[str, Sequence[Trial]],
    goal_prompts: Mapping[str, Prompt],
    own_edits: Mapping[str, NamedFunction],
    offline: Path,
    random_arms: bool,
    store: EpisodeStore,
    machine: Machine,
) -> dict[str, Any]:
    """Writes the episodes by target and arm, each list in the order of `unedited`."""
    for function in own_edits.values():
        function.resolve()  # loading an edit imports nothing
    trials = {
        name: {arms.UNEDITED: [*plain], **_arms(offline / name, plain, random_arms)}
        for name, plain in unedited.items()
        if (offline / name / "picked.npz").exists()
    }
    for name in goal_prompts.keys() & trials.keys():
        trials[name][arms.TOLD] = [dataclasses.replace(trial, prompt=goal_prompts[name]) for trial in unedited[name]]
    facts = run_missing(
        setup, [trial for of_target in trials.values() for arm in of_target.values() for trial in arm], store, machine
    )
    episodes = {name: {arm: [*map(setup.episode, each)] for arm, each in own.items()} for name, own in trials.items()}
    output.write_text(json.dumps(episodes, indent=1))
    return facts


def _arms(folder: Path, plain: Sequence[Trial], random_arms: bool) -> dict[str, list[Trial]]:
    picked = load_edits(folder / "picked.npz")
    edits = {arm: [each] * len(plain) for arm, each in arms.signed_arms(picked).items()}
    for kind, arm in arms.RANDOM.items() if random_arms else ():
        with np.load(folder / f"{kind}.npz") as saved:
            directions = [*zip(*saved.values(), strict=True)]
        # Each episode has a direction of its own, so one arm samples directions and starts together.
        edits[arm] = [arms.redirected(picked, each) for each in directions[: len(plain)]]
    return {
        arm: [dataclasses.replace(trial, edits=own) for trial, own in zip(plain, each, strict=True)]
        for arm, each in edits.items()
    }
