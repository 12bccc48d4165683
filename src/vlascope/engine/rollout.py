"""Closed-loop episodes, batched across tasks and arms.

There are twice as many rows as the policy's batch holds, so one half is simulated while the policy serves the other.
A row that finishes an episode starts the next. The last episodes all start together, or they would end one by one in
batches that are mostly padding.
"""

import dataclasses
import itertools
import logging
import threading
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from vlascope.engine.batcher import Answer, Batcher
from vlascope.engine.loading import batch_rows, load_subject, provenance
from vlascope.engine.machine import Machine
from vlascope.engine.play import Row, stack_by_name
from vlascope.engine.progress import progress_bar
from vlascope.engine.trials import Setup, Trial
from vlascope.engine.workers import Workers
from vlascope.policies.policy import Policy
from vlascope.policies.protocol import BatchShape, Query
from vlascope.store.episodes import EpisodeStore
from vlascope.store.manifests import write_manifest
from vlascope.worlds.protocol import ExternalWorld, stored_view

log = logging.getLogger(__name__)


def run_block(
    output: Path, setup: Setup, trials: Sequence[Trial], store: EpisodeStore, machine: Machine, keep_frames: bool
) -> dict[str, Any]:
    facts = run_missing(setup, trials, store, machine, keep_frames)
    write_manifest(output, map(setup.episode, trials))
    return facts


def run_missing(
    setup: Setup, trials: Sequence[Trial], store: EpisodeStore, machine: Machine, keep_frames: bool = False
) -> dict[str, Any]:
    """Run those of the trials that the store lacks. Says how many those were, and what all the episodes ran on."""
    episodes = {trial: setup.episode(trial) for trial in trials}
    missing = {episode: trial for trial, episode in episodes.items() if episode not in store}
    if missing:
        with Workers(setup.world, machine) as workers, ThreadPoolExecutor(1) as meanwhile:
            warming = meanwhile.submit(workers.warm_up, next(iter(missing.values())).key, setup.subject.checkpoint.view)
            policy = load_subject(setup.subject, machine.device, threads=max(1, machine.cores // 2))
            warming.result()
            shape = _batch_shape(policy, machine, episodes, store)
            roll_out(setup, policy, shape, workers, missing.values(), store, keep_frames)
    # Reading every record back also finds one that an earlier job left damaged.
    return {"simulated": len(missing), "origins": [store.read(episode).provenance for episode in episodes.values()]}


def roll_out(
    setup: Setup,
    policy: Policy,
    shape: BatchShape,
    workers: Workers,
    trials: Collection[Trial],
    store: EpisodeStore,
    keep_frames: bool,
) -> None:
    """Store each episode as it ends, so that a failure loses only those that are running."""
    view, external = policy.checkpoint.view, isinstance(setup.world, ExternalWorld)
    rows = last_wave = 2 * max(shape.rows, len(workers.physics))
    if external:  # it holds only one episode a worker
        rows, last_wave = len(workers.physics), 0
        shape = dataclasses.replace(shape, rows=min(shape.rows, rows))
    origin, filed_under = _provenance(setup, policy, shape, workers), stored_view(view, setup.world)
    batcher, queue, queue_lock, numbers = Batcher(), deque(trials), threading.Lock(), itertools.count()

    def ask(query: Query) -> Answer:
        return batcher.ask(policy.prepared(query))

    def add_rows(wanted: int) -> None:
        while queue and (wanted > 0 or len(queue) < last_wave):
            batcher.join()
            threads.submit(work, next(numbers), queue.popleft())
            wanted -= 1

    def next_trial() -> Trial | None:
        with queue_lock:
            trial = queue.popleft() if queue else None
            add_rows(0)
            return trial

    def work(number: int, first: Trial) -> None:
        physics, painter = (pool[number % len(pool)] for pool in (workers.physics, workers.painters))
        row = Row(number, physics, painter, view, setup.world.step_limit, [*setup.world.motion], ask)
        try:
            for trial in itertools.chain([first], iter(next_trial, None)):
                record, frames = row.play(trial, origin, keep_frames or external)
                if frames:
                    store.write_frames(setup.episode(trial), filed_under, stack_by_name(frames), workers.renderer)
                store.write(setup.episode(trial), record)
                log.info("%s: %s after %d steps", trial, "success" if record.success else "failure", record.steps)
                count(1)
        except BaseException as error:  # noqa: BLE001 (the serving thread raises it)
            batcher.fail(error)
        finally:
            batcher.leave()

    with progress_bar("Episodes", len(trials)) as count, ThreadPoolExecutor(rows + last_wave) as threads:
        try:
            with queue_lock:
                add_rows(rows)
            batcher.serve(lambda queries: policy.respond(queries, shape=shape), shape.rows)
        except BaseException as error:
            batcher.fail(error)
            workers.stop()  # frees the rows that are waiting for a simulator
            raise


def _batch_shape(policy: Policy, machine: Machine, episodes: Mapping[Trial, str], store: EpisodeStore) -> BatchShape:
    """A resumed block goes on at the shape that it began with, unless config or a full GPU asks for another."""
    shape = policy.shape_for(batch_rows(policy, machine), (trial.prompt for trial in episodes))
    finished = next((episode for episode in episodes.values() if episode in store), None)
    if finished and not (machine.batch or machine.halvings):
        earlier = store.read(finished).provenance
        if earlier["device"] == policy.device.partition(":")[0]:
            rows, prompt_tokens = earlier["batch_shape"]
            return BatchShape(rows, max(prompt_tokens, shape.prompt_tokens))
    return shape


def _provenance(setup: Setup, policy: Policy, shape: BatchShape, workers: Workers) -> dict[str, Any]:
    return provenance(setup.subject, policy) | {
        "world": setup.world.name,
        "step_limit": setup.world.step_limit,
        "simulator": workers.physics[0].call("versions"),
        "renderer": workers.renderer,
        "view": dataclasses.asdict(policy.checkpoint.view),
        "batch_shape": dataclasses.astuple(shape),
    }
