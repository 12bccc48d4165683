"""Activations from recorded episodes, through any checkpoint and under any prompt."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from vlascope.engine.loading import batch_rows, load_subject, provenance
from vlascope.engine.machine import Machine
from vlascope.engine.progress import progress_bar
from vlascope.engine.queries import all_coordinates, episode_ids, frames_for, recorded_queries
from vlascope.engine.trials import Subject
from vlascope.policies.policy import Policy
from vlascope.policies.protocol import Prompt, Query
from vlascope.store.activations import ActivationWriter
from vlascope.store.donors import find_donors
from vlascope.store.episodes import EpisodeStore
from vlascope.store.shelf import Shelf
from vlascope.taps.sites import Capture, Site
from vlascope.worlds.protocol import View, World

Prompts = Mapping[str, Mapping[str, Prompt]]  # by kind, and then by episode
Name = tuple[str, Capture]  # a dataset's kind of prompt, and its capture


def extract(
    output: Path,
    subject: Subject,
    world: World | None,
    episodes: Sequence[str] | Path,
    captures: Sequence[Capture],
    store: EpisodeStore,
    shelf: Shelf,
    machine: Machine,
) -> dict[str, Any]:
    """Replay the episodes, or a manifest's, and write `<capture>.zarr` for each. Imported ones have no world."""
    prompts = {episode: Prompt(**store.read(episode).prompt) for episode in episode_ids(episodes)}
    return Replay(subject, captures, store, shelf, machine).run(output, world, {"": prompts})


def extract_kinds(
    output: Path,
    subject: Subject,
    world: World,
    kinds: Mapping[str, Sequence[tuple[str, Prompt]]],
    capture: Capture,
    store: EpisodeStore,
    shelf: Shelf,
    machine: Machine,
) -> dict[str, Any]:
    """Replay each kind's episodes under the prompts given, and write `<kind>/<capture>.zarr`."""
    prompts = {kind: dict(each) for kind, each in kinds.items()}
    return Replay(subject, [capture], store, shelf, machine).run(output, world, prompts)


@dataclass
class Replay:
    """Copies the episodes that the shelf has, and loads the policy only if any are left."""

    subject: Subject
    captures: Sequence[Capture]
    store: EpisodeStore
    shelf: Shelf
    machine: Machine
    policy: Policy | None = None

    def run(self, output: Path, world: World | None, prompts: Prompts) -> dict[str, Any]:
        """Says how many frames were replayed, counting each once for each prompt, and on what."""
        together: dict[tuple[str, ...], dict[str, Mapping[str, Prompt]]] = defaultdict(dict)
        for kind, own in prompts.items():
            together[tuple(own)][kind] = own
        view = frames_for(self.subject, world, dict.fromkeys(itertools.chain(*together)), self.store, self.machine)
        with self.shelf.attempt(output) as folder:
            counts, origins = zip(
                *(self._write(output, folder, ids, each, view) for ids, each in together.items()), strict=True
            )
        return {"replayed": sum(counts), "origins": [*itertools.chain(*origins)]}

    def _write(
        self, output: Path, folder: Path, ids: Sequence[str], prompts: Prompts, view: View | None
    ) -> tuple[int, list[Any]]:
        coordinates, streams = all_coordinates(map(self.store.read, ids)), self.subject.checkpoint.streams
        steps = dict(zip(ids, np.bincount(coordinates["episode"]).tolist(), strict=True))
        layers = {capture: [site.layer for site in capture.sites(streams)] for capture in self.captures}
        keys = {
            (kind, capture): {
                each: self.shelf.name(self.subject, each, prompts[kind][each], capture.name) for each in ids
            }
            for kind, capture in itertools.product(prompts, self.captures)
        }
        donors = {
            name: find_donors(self.shelf.datasets(output, name[1].name), own.values(), layers[name[1]])
            for name, own in keys.items()
        }
        missing = {each: steps[each] for each in ids if any(keys[name][each] not in donors[name] for name in keys)}
        origins = [donors[name][keys[name][each]].provenance for name in keys for each in ids if each not in missing]
        if missing:
            self.policy = self.policy or load_subject(self.subject, self.machine.device, self.machine.cores)
            origins.insert(0, provenance(self.subject, self.policy))
        attributes = {"episode_ids": [*ids], "episode_steps": [*steps.values()], "provenance": origins[0]}
        writers = {}
        for (kind, capture), own in keys.items():
            site = {"stream": capture.stream, "tokens": capture.tokens, "phase": capture.phase}
            path, described = (
                folder / kind / f"{capture.name}.zarr",
                attributes | site | {"episode_keys": [*own.values()]},
            )
            writers[kind, capture] = ActivationWriter(path, coordinates, layers[capture], described)
        fresh = self._captured([*missing], prompts, view)

        def rows(count: Callable[[int], None]) -> Iterator[Mapping[Name, np.ndarray]]:
            for episode in ids:
                if episode in missing:
                    own = [*itertools.islice(fresh, steps[episode])]
                    yield {name: np.stack([step[name] for step in own]) for name in keys}
                else:
                    yield {
                        name: donors[name][keys[name][episode]].read(keys[name][episode], layers[name[1]])
                        for name in keys
                    }
                count(steps[episode])

        def write(episode: Mapping[Name, np.ndarray]) -> None:
            deque(threads.map(lambda name: writers[name].append(episode[name]), writers), maxlen=0)

        with progress_bar("Frames", sum(steps.values())) as count, ThreadPoolExecutor(self.machine.cores) as threads:
            deque(_in_background(write, rows(count), ahead=1), maxlen=0)
            deque(threads.map(ActivationWriter.close, writers.values()), maxlen=0)
        return sum(missing.values()) * len(prompts), origins

    def _captured(self, ids: Sequence[str], prompts: Prompts, view: View | None) -> Iterator[Mapping[Name, np.ndarray]]:
        """Each step's [layer, hidden] in each dataset."""
        policy, memory = self.policy, self.subject.checkpoint.view.memory
        assert policy
        sites = {capture: capture.sites(policy.checkpoint.streams) for capture in self.captures}
        every_prompt = [prompt for own in prompts.values() for prompt in own.values()]
        shape = policy.shape_for(batch_rows(policy, self.machine, replays=True), every_prompt)

        def read(episode: str) -> list[list[Query]]:
            queries = map(policy.prepared, recorded_queries(self.store, episode, view, Prompt(""), memory))
            return [[replace(query, prompt=own[episode]) for own in prompts.values()] for query in queries]

        def capture(batch: Sequence[Sequence[Query]]) -> list[dict[Site, np.ndarray]]:
            return policy.capture_prompts([*zip(*batch, strict=True)], [*itertools.chain(*sites.values())], shape)

        steps = itertools.chain.from_iterable(_in_background(read, ids))
        batches = iter(lambda: [*itertools.islice(steps, shape.rows)], [])
        for by_kind in _in_background(capture, batches, ahead=2):
            stacked = {
                (kind, capture): np.stack([means[site] for site in own], axis=1)
                for kind, means in zip(prompts, by_kind, strict=True)
                for capture, own in sites.items()
            }
            yield from (
                {name: rows[row] for name, rows in stacked.items()} for row in range(len(next(iter(stacked.values()))))
            )


def _in_background[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 4
) -> Iterator[Result]:
    """`map` on one other thread and in order, so that disks and compression do not hold up the policy."""
    with ThreadPoolExecutor(1) as thread:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(thread.submit(function, item))
            if len(running) > ahead:
                yield running.popleft().result()
        yield from (job.result() for job in running)
