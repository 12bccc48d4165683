"""A loaded policy in a world, through the workflow's own engine."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vlascope.digests import digest
from vlascope.engine import rollout
from vlascope.engine.loading import batch_rows
from vlascope.engine.machine import Machine
from vlascope.engine.trials import Setup, Subject, Trial
from vlascope.engine.workers import Workers
from vlascope.errors import ConfigError
from vlascope.policies.catalogue import choose_statistics
from vlascope.policies.policy import Policy, as_queries
from vlascope.policies.protocol import Prompt
from vlascope.store.episodes import EpisodeStore
from vlascope.store.records import Record
from vlascope.taps.edits import Edit
from vlascope.workflow.environments import interpreters_for
from vlascope.workflow.validation import build_world
from vlascope.worlds.protocol import EpisodeKey, World


def load_world(name: str, **settings: Any) -> World:
    """As config names it."""
    return build_world({"name": name, **settings}, ("world",))


def first_observation(policy: Policy, world: World, key: EpisodeKey) -> dict[str, np.ndarray]:
    """What the policy is shown as that episode starts."""
    _check(world, [key])
    with Workers(world, Machine(interpreters=interpreters_for([world], {}))) as workers:
        return workers.first_observation(key, policy.checkpoint.view)


def roll_out(
    policy: Policy,
    world: World,
    keys: Sequence[EpisodeKey],
    prompts: Sequence[str | Prompt] | None = None,
    edits: Sequence[Edit | Sequence[Edit]] | None = None,
) -> list[Record]:
    """One episode for each key, under its task's instruction unless `prompts` are given. Nothing stays on disk."""
    _check(world, keys)
    statistics = choose_statistics(policy.checkpoint, world.name)  # another world's would scale every action wrongly
    policy.require_actions()
    asked = as_queries([{}] * len(keys), prompts or [world.tasks[key.task].instruction for key in keys], keys, edits)
    trials = [Trial(key, query.prompt, query.edits) for key, query in zip(keys, asked, strict=True)]
    setup = _Passing(Subject(policy.checkpoint, "", "", policy.dtype, statistics), world, "")
    machine = Machine(min(len(os.sched_getaffinity(0)), len(keys)), interpreters=interpreters_for([world], {}))
    shape = policy.shape_for(min(batch_rows(policy, machine), len(keys)), (trial.prompt for trial in trials))
    with tempfile.TemporaryDirectory() as folder, Workers(world, machine) as workers:
        store = EpisodeStore(Path(folder))
        rollout.roll_out(setup, policy, shape, workers, trials, store, keep_frames=False)
        return [store.read(setup.episode(trial)) for trial in trials]


class _Passing(Setup):
    """For episodes that are not kept. Edits with equal fields can differ in their code or their other attributes."""

    def episode(self, trial: Trial) -> str:
        return digest(id(trial))


def _check(world: World, keys: Sequence[EpisodeKey]) -> None:
    for key in keys:
        if not (0 <= key.task < len(world.tasks) and 0 <= key.initial_state < world.tasks[key.task].initial_states):
            raise ConfigError(
                f"{world.name} has no {key}. It has {len(world.tasks)} tasks, and the first has "
                f"{world.tasks[0].initial_states} initial states, all counted from 0."
            )
