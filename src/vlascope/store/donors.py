"""Reads single episodes back out of the datasets on the shelf."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from vlascope.errors import StoreError
from vlascope.store.activations import SHARD_STEPS


class Donor:
    """One dataset on the shelf. Its episodes are read in order, so the last shard is kept."""

    def __init__(self, path: Path) -> None:
        group: Any = zarr.open_group(path, mode="r", use_consolidated=False)
        self.path, self._array = path, group["activation"]
        self.provenance: Mapping[str, Any] = group.attrs["provenance"]
        self.layers: list[int] = group["layer"][:].tolist()
        ends = np.cumsum(group.attrs["episode_steps"]).tolist()
        # Shards are written whole and in order, and an interrupted job has only the first few.
        shards = range(-(-ends[-1] // SHARD_STEPS) + 1)
        written = SHARD_STEPS * next(shard for shard in shards if not (path / f"activation/c/{shard}/0/0").is_file())
        spans = zip(group.attrs["episode_keys"], [0, *ends], ends, strict=False)
        self.spans = {name: (start, stop) for name, start, stop in spans if stop <= written}
        self._kept: tuple[int, np.ndarray] = -1, np.empty(0)

    def read(self, name: str, layers: Sequence[int]) -> np.ndarray:
        (start, stop), pieces = self.spans[name], []
        for first in range(start - start % SHARD_STEPS, stop, SHARD_STEPS):
            if self._kept[0] != first:
                try:
                    self._kept = first, self._array[first : first + SHARD_STEPS]
                except (OSError, ValueError, RuntimeError) as error:
                    raise StoreError(f"{self.path} is damaged ({error}). Delete the folder that holds it.") from error
            pieces.append(self._kept[1][max(start - first, 0) : stop - first, [*map(self.layers.index, layers)]])
        if np.isnan(episode := np.concatenate(pieces)).any():
            raise StoreError(f"{self.path} lost a file while it was being read. Run this again.")
        return episode


def find_donors(datasets: Iterable[Path], names: Iterable[str], layers: Sequence[int]) -> dict[str, Donor]:
    """For each of the names that one of the datasets holds, with all of the layers."""
    donors, wanted = [], set(names)
    for path in datasets:
        with contextlib.suppress(KeyError, FileNotFoundError):  # it has no shard yet, or is not one of ours
            donors.append(Donor(path))
    able = sorted((donor for donor in donors if set(layers) <= set(donor.layers)), key=lambda donor: len(donor.spans))
    return {name: donor for donor in able for name in donor.spans.keys() & wanted}
