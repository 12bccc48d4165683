"""LeRobot data sets, read by LeRobot itself."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from vlascope.digests import digest
from vlascope.engine.progress import progress_bar
from vlascope.errors import DataError
from vlascope.importers.dataset import Dataset
from vlascope.importers.storing import query_steps, store_imported
from vlascope.store.episodes import EpisodeStore
from vlascope.store.manifests import write_manifest
from vlascope.worlds.protocol import EpisodeKey

_SUCCESS = "next.success"
_BOOKKEEPING = {"action", "timestamp", "frame_index", "episode_index", "index", "task_index", _SUCCESS}


def import_episodes(output: Path, dataset: Dataset, per_task: int, store: EpisodeStore) -> None:
    """An episode's place among those of its task is its initial state."""
    try:
        source = LeRobotDataset("local/imported", dataset.path, video_backend="pyav", return_uint8=True)
    except Exception as error:  # for a missing file it goes to the hub, and raises whatever that raises
        raise DataError(f"{dataset.path} is not a complete LeRobot data set in format v3.0: {error}") from error
    table = source.hf_dataset.with_format("numpy")
    episodes: list[str] = []
    seen: Counter[int] = Counter()
    with progress_bar("Imported episodes", len(source.meta.episodes)) as count:
        for span in source.meta.episodes:
            rows = range(span["dataset_from_index"], span["dataset_to_index"])
            task = int(table[rows.start]["task_index"])
            if seen[task] < per_task:
                episodes.append(episode := digest(dataset, span["episode_index"]))
                if episode not in store:
                    _import(source, table, rows, EpisodeKey(task, seen[task]), episode, dataset, store)
            seen[task] += 1
            count(1)
    write_manifest(output, episodes)


def _import(
    source: Any, table: Any, rows: range, key: EpisodeKey, episode: str, dataset: Dataset, store: EpisodeStore
) -> None:
    cameras = [camera for camera in source.meta.camera_keys if camera not in source.meta.depth_keys]
    others = [name for name in table.column_names if name not in source.meta.camera_keys]
    columns = table.select_columns(others)[rows.start : rows.stop]
    name = f"Episode {columns['episode_index'][0]} of {dataset.path}"
    if len(rows) < 2 or len(set(columns["task_index"])) > 1:
        raise DataError(f"{name} must have at least two frames and one instruction throughout.")
    if (
        _SUCCESS in columns and columns[_SUCCESS].any()
    ):  # it ends at success, as a rollout does, or `remaining` is wrong
        rows = rows[: int(columns[_SUCCESS].argmax()) + 2]
        columns = {name: values[: len(rows)] for name, values in columns.items()}
    steps = query_steps(len(rows), dataset.stride)
    items = [source[rows[step]] for step in steps]
    own = {name: values for name, values in columns.items() if name not in _BOOKKEEPING and values.dtype != object}
    store_imported(
        store,
        episode,
        key,
        instruction=items[0]["task"],
        success=bool(columns[_SUCCESS].any()) if _SUCCESS in columns else True,
        actions=columns["action"][:-1],
        sensors={name: values for name, values in own.items() if values.ndim > 1},
        labels={name: values for name, values in own.items() if values.ndim == 1},
        frames={camera: np.stack([_levels(item[camera]) for item in items]) for camera in cameras},
        steps=steps,
        provenance={"imported_from": dataset.path.name, "episode_index": int(columns["episode_index"][0])},
    )


def _levels(image: Any) -> np.ndarray:
    """Pictures come as floats, and frames of a video as bytes."""
    levels = (image * 255).round().byte() if image.is_floating_point() else image
    return levels.permute(1, 2, 0).numpy()
