"""Recorded episodes as a policy met them: their queries, their frames, and each query's coordinates."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from vlascope.engine.machine import Machine
from vlascope.engine.progress import progress_bar
from vlascope.engine.trials import Subject
from vlascope.engine.workers import Workers
from vlascope.errors import DataError
from vlascope.policies.protocol import Prompt, Query
from vlascope.store.episodes import EpisodeStore
from vlascope.store.manifests import read_manifest
from vlascope.store.records import Record
from vlascope.taps.edits import History, Turn
from vlascope.worlds.perturbations import Perturbation
from vlascope.worlds.protocol import View, World, stored_view


def episode_ids(episodes: Sequence[str] | Path) -> list[str]:
    return read_manifest(episodes) if isinstance(episodes, Path) else [*episodes]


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


def frames_for(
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
