"""Activations from recorded episodes, through any checkpoint and under any prompt."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np

from vlascope.engine.loading import load_subject, provenance
from vlascope.engine.machine import Machine
from vlascope.engine.progress import progress_bar
from vlascope.engine.trials import Subject
from vlascope.engine.workers import Workers
from vlascope.errors import DataError
from vlascope.policies.policy import Policy
from vlascope.policies.protocol import Prompt, Query
from vlascope.store.activations import ActivationWriter
from vlascope.store.episodes import EpisodeStore
from vlascope.store.manifests import read_manifest
from vlascope.store.records import Record
from vlascope.taps.edits import History, Turn
from vlascope.taps.sites import Capture
from vlascope.worlds.perturbations import Perturbation
from vlascope.worlds.protocol import View, World, stored_view

Item = TypeVar("Item")
Result = TypeVar("Result")


def extract(
    output: Path,
    subject: Subject,
    world: World | None,
    episodes: Sequence[str] | Path,
    captures: Sequence[Capture],
    store: EpisodeStore,
    machine: Machine,
) -> None:
    """Replay the episodes, or a manifest's, and write `<capture>.zarr` for each. Imported ones have no world."""
    prompts = {episode: Prompt(**store.read(episode).prompt) for episode in episode_ids(episodes)}
    view = _frames_for(subject, world, prompts, store, machine)
    _replay(
        output, subject, load_subject(subject, machine.device, machine.cores), prompts, view, captures, store, machine
    )


def extract_kinds(
    output: Path,
    subject: Subject,
    world: World,
    kinds: Mapping[str, Sequence[tuple[str, Prompt]]],
    capture: Capture,
    store: EpisodeStore,
    machine: Machine,
) -> None:
    """Replay each kind's episodes under the prompts given, and write `<kind>/<capture>.zarr`."""
    view = _frames_for(
        subject, world, {episode: None for each in kinds.values() for episode, _ in each}, store, machine
    )
    policy = load_subject(subject, machine.device, machine.cores)
    for kind, prompts in kinds.items():
        _replay(output / kind, subject, policy, dict(prompts), view, [capture], store, machine)


def episode_ids(episodes: Sequence[str] | Path) -> list[str]:
    return read_manifest(episodes) if isinstance(episodes, Path) else [*episodes]


def _replay(
    output: Path,
    subject: Subject,
    policy: Policy,
    prompt_of: Mapping[str, Prompt],
    view: View | None,
    captures: Sequence[Capture],
    store: EpisodeStore,
    machine: Machine,
) -> None:
    ids = [*prompt_of]
    coordinates = all_coordinates(map(store.read, ids))
    sites = {capture: capture.sites(policy.checkpoint.streams) for capture in captures}
    attributes = {"episode_ids": ids, "provenance": provenance(subject, policy)}
    writers = {
        capture: ActivationWriter(
            output / f"{capture.name}.zarr",
            coordinates,
            [site.layer for site in sites[capture]],
            attributes | {"stream": capture.stream, "tokens": capture.tokens, "phase": capture.phase},
        )
        for capture in captures
    }

    def write(means: Mapping) -> None:
        for capture, writer in writers.items():
            writer.append(np.stack([means[site] for site in sites[capture]], axis=1))

    shape = policy.shape_for(machine.rows(policy.device, cheap_rows=True), prompt_of.values())
    every_site = [*itertools.chain(*sites.values())]
    memory = policy.checkpoint.view.memory
    by_episode = _in_background(lambda episode: recorded_queries(store, episode, view, prompt_of[episode], memory), ids)
    queries = itertools.chain.from_iterable(by_episode)
    with progress_bar("Frames", len(coordinates["t"])) as count:

        def captured() -> Iterator[Mapping]:
            while batch := [*itertools.islice(queries, shape.rows)]:
                yield policy.capture(batch, every_site, shape)
                count(len(batch))

        deque(_in_background(write, captured()), maxlen=0)
    for writer in writers.values():
        writer.close()


def recorded_queries(
    store: EpisodeStore, episode: str, view: View | None, prompt: Prompt, memory: int = 0
) -> list[Query]:
    """Each with its recorded reply, if the episode has replies, and the `memory` turns before it."""
    record, frames = store.read(episode), store.read_frames(episode, view)
    replies = record.stated["reply"].tolist() if record.stated else [""] * len(record.query_steps)
    if memory and not record.stated:
        raise DataError("This policy is shown its earlier replies, and these episodes have none.")
    turns = [
        Turn(
            {name: values[step] for name, values in record.sensors.items()}
            | {camera: shots[query] for camera, shots in frames.items()},
            replies[query],
        )
        for query, step in enumerate(record.query_steps)
    ]
    queries = []
    for query, (turn, step) in enumerate(zip(turns, record.query_steps.tolist(), strict=True)):
        earlier = tuple(turns[max(query - memory, 0) : query])
        history = History(step, record.actions[step - 1] if step else None, turns=earlier)
        queries.append(Query(turn.observation, prompt, int(record.noise_seeds[query]), (), history, turn.reply or None))
    return queries


def _frames_for(
    subject: Subject, world: World | None, episodes: Iterable[str], store: EpisodeStore, machine: Machine
) -> View | None:
    """The view under which the store has this policy's frames, once any that were missing have been drawn."""
    view = stored_view(subject.checkpoint.view, world)
    if world is None or view is None:
        return None
    if missing := [episode for episode in episodes if not store.frames_path(episode, view).is_file()]:
        with Workers(world, machine) as workers, progress_bar("Redrawn episodes", len(missing)) as count:
            for episode in missing:
                record = store.read(episode)
                frames = workers.draw(record.key.task, [*record.poses[record.query_steps]], view)
                for query, step in enumerate(record.query_steps.tolist() if record.perturbation else ()):
                    seen = Perturbation(**record.perturbation).pictures(
                        {name: shots[query] for name, shots in frames.items()}, record.key, step
                    )
                    for camera, frame in seen.items():
                        frames[camera][query] = frame
                store.write_frames(episode, view, frames, workers.renderer)
                count(1)
    return view


def all_coordinates(records: Iterable[Record]) -> dict[str, np.ndarray]:
    parts = [step_coordinates(number, record) for number, record in enumerate(records)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def step_coordinates(number: int, record: Record) -> dict[str, np.ndarray]:
    """One row for each query."""
    t, key = record.query_steps, record.key
    constant = {
        "episode": number,
        "task": key.task,
        "initial_state": key.initial_state,
        "success": record.success,
        "length": record.steps,
    }
    return (
        {name: values[t] for name, values in record.labels.items()}
        | {name: values for name, values in record.stated.items() if name != "reply"}
        | {name: np.full(len(t), value) for name, value in constant.items()}
        | {"since": t - float(record.perturbation.get("start", np.nan))}
        # A failure's last step is not the task's end.
        | {"t": t, "remaining": 1 - t / record.steps if record.success else np.full(len(t), np.nan)}
    )


def _in_background(function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 4) -> Iterator[Result]:
    """`map` on one other thread and in order, so that disks and compression do not hold up the policy."""
    with ThreadPoolExecutor(1) as thread:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(thread.submit(function, item))
            if len(running) > ahead:
                yield running.popleft().result()
        yield from (job.result() for job in running)
