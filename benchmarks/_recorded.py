"""Stored episodes of LIBERO for the offline benchmarks. The arm moves at random, so that no policy need run."""

import dataclasses

import numpy as np

from benchmarks._openvla import Bench
from vlascope import EpisodeKey, EpisodeStore, Prompt
from vlascope.engine.batcher import Answer
from vlascope.engine.play import Row, stack_by_name
from vlascope.engine.trials import Trial
from vlascope.engine.workers import Workers
from vlascope.worlds.libero.world import Libero

WORLD, STEPS = Libero(), 32


def record(bench: Bench, frames: int) -> tuple[EpisodeStore, list[str]]:
    store, view, rng = EpisodeStore(bench.folder / "recorded"), bench.policy.checkpoint.view, np.random.default_rng(0)
    names = [f"episode{number}" for number in range(frames // STEPS)]

    def answer(_: object) -> Answer:
        return Answer(rng.uniform(-1, 1, (1, 7)), np.zeros(0), 0, (), {}, 0)

    if missing := {number: name for number, name in enumerate(names) if name not in store}:
        with Workers(WORLD, dataclasses.replace(bench.machine, cores=1)) as workers:
            row = Row(0, workers.physics[0], workers.painters[0], view, STEPS, [], answer)
            for number, name in missing.items():
                key = EpisodeKey(number % 10, number // 10)
                played, seen = row.play(Trial(key, Prompt(WORLD.tasks[key.task].instruction), horizon=STEPS), {}, True)
                store.write_frames(name, view, stack_by_name(seen), workers.renderer)
                store.write(name, played)
    return store, names
