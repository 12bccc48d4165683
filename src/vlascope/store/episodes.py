"""The episode store: one file for a record, and one for each view of its queries."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vlascope.digests import digest
from vlascope.store.archives import load_archive, save_archive
from vlascope.store.records import Record
from vlascope.worlds.protocol import EpisodeKey, View

_REMEDY = "Delete it, then run `snakemake --forcerun rollout`, which simulates only what is missing."
_GROUPS = ("sensors", "labels", "edits", "stated")


@dataclass(frozen=True)
class EpisodeStore:
    root: Path

    def __contains__(self, episode: str) -> bool:
        return self.path(episode).is_file()

    def ids(self) -> list[str]:
        return sorted(path.stem for path in Path(self.root).glob("episodes/??/*.npz"))

    def path(self, episode: str) -> Path:
        return Path(self.root, "episodes", episode[:2], f"{episode}.npz")

    def frames_path(self, episode: str, view: View | None) -> Path:
        return Path(self.root, "frames", episode[:2], f"{episode}-{digest(view)[:8]}.npz")

    def write(self, episode: str, record: Record) -> None:
        header: dict[str, Any] = {}
        arrays: dict[str, np.ndarray] = {}
        for field in dataclasses.fields(record):
            value = getattr(record, field.name)
            if field.name in _GROUPS:
                arrays |= {f"{field.name}/{name}": array for name, array in value.items()}
            elif isinstance(value, np.ndarray):
                arrays[field.name] = value
            else:
                header[field.name] = value
        save_archive(self.path(episode), header, arrays)

    def read(self, episode: str) -> Record:
        header, arrays = load_archive(self.path(episode), _REMEDY)
        groups: dict[str, Any] = {group: {} for group in _GROUPS}
        for name in [name for name in arrays if "/" in name]:
            group, member = name.split("/", 1)
            groups[group][member] = arrays.pop(name)
        fields: dict[str, Any] = {**header, **arrays, **groups, "key": EpisodeKey(**header["key"])}
        return Record(**fields)

    def write_frames(self, episode: str, view: View | None, frames: Mapping[str, np.ndarray], renderer: str) -> None:
        save_archive(self.frames_path(episode, view), {"view": view, "renderer": renderer}, frames)

    def read_frames(self, episode: str, view: View | None) -> dict[str, np.ndarray]:
        """By camera, as [query, y, x, channel]. Imported frames have no view."""
        return load_archive(self.frames_path(episode, view), _REMEDY)[1]
