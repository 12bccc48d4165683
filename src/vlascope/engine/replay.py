"""Activations from recorded episodes, through any checkpoint and under any prompt."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np

from vlascope.engine.loading import load_subject, provenance
from vlascope.engine.machine import Machine
from vlascope.engine.progress import progress_bar
from vlascope.engine.trials import Subject
from vlascope.engine.workers import Workers
from vlascope.policies.protocol import Prompt, Query
from vlascope.store.activations import ActivationWriter
from vlascope.store.episodes import EpisodeStore
from vlascope.store.records import Record
from vlascope.taps.sites import Capture
from vlascope.worlds.protocol import View, World

Item = TypeVar("Item")
Result = TypeVar("Result")


def extract(
    output: Path,
    subject: Subject,
    world: World,
    prompts: Mapping[str, Prompt],
    captures: Sequence[Capture],
    store: EpisodeStore,
    machine: Machine,
) -> None:
    """Replay each episode in `prompts` under its prompt there, and write `<capture>.zarr` for each capture."""
    policy = load_subject(subject, machine.device, threads=machine.cores)
    view = policy.checkpoint.view
    draw_missing_frames(world, prompts, view, store, machine)
    sites = {capture: capture.sites(policy.checkpoint.streams) for capture in captures}
    coordinates = step_coordinates(map(store.read, prompts))
    attributes = {"episode_ids": [*prompts], "provenance": provenance(subject, policy)}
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

    shape = policy.shape_for(machine.rows(policy.device), prompts.values())
    every_site = [*itertools.chain(*sites.values())]
    by_episode = _in_background(lambda episode: recorded_queries(store, episode, view, prompts[episode]), prompts)
    queries = itertools.chain.from_iterable(by_episode)
    with progress_bar("Frames", len(coordinates["t"])) as count:

        def captured() -> Iterator[Mapping]:
            while batch := [*itertools.islice(queries, shape.rows)]:
                yield policy.capture(batch, every_site, shape)
                count(len(batch))

        deque(_in_background(write, captured()), maxlen=0)
    for writer in writers.values():
        writer.close()


def recorded_queries(store: EpisodeStore, episode: str, view: View, prompt: Prompt) -> list[Query]:
    record, frames = store.read(episode), store.read_frames(episode, view)
    return [
        Query(
            {name: values[step] for name, values in record.sensors.items()}
            | {camera: shots[query] for camera, shots in frames.items()},
            prompt,
            int(record.noise_seeds[query]),
        )
        for query, step in enumerate(record.query_steps)
    ]


def draw_missing_frames(
    world: World, episodes: Iterable[str], view: View, store: EpisodeStore, machine: Machine
) -> None:
    missing = [episode for episode in episodes if not store.frames_path(episode, view).is_file()]
    if not missing:
        return
    with Workers(world, machine) as workers, progress_bar("Redrawn episodes", len(missing)) as count:
        for episode in missing:
            record = store.read(episode)
            frames = workers.draw(record.key.task, [*record.poses[record.query_steps]], view)
            store.write_frames(episode, view, frames, workers.renderer)
            count(1)


def step_coordinates(records: Iterable[Record]) -> dict[str, np.ndarray]:
    """One row for each query of each record."""
    parts = []
    for number, record in enumerate(records):
        t = record.query_steps
        constant = {
            "episode": number,
            "task": record.key.task,
            "initial_state": record.key.initial_state,
            "success": record.success,
        }
        parts.append(
            {name: np.full(len(t), value) for name, value in constant.items()}
            # A failure's last step is not the task's end.
            | {"t": t, "remaining": 1 - t / record.steps if record.success else np.full(len(t), np.nan)}
            | {name: values[t] for name, values in record.labels.items()}
        )
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _in_background(function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 4) -> Iterator[Result]:
    """`map` on one other thread and in order, so that disks and compression do not hold up the policy."""
    with ThreadPoolExecutor(1) as thread:
        running = deque()  # type: ignore[var-annotated]
        for item in items:
            running.append(thread.submit(function, item))
            if len(running) > ahead:
                yield running.popleft().result()
        yield from (job.result() for job in running)
