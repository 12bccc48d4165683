"""Activations that were already computed, by finished extractions and by interrupted ones."""

import contextlib
import itertools
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from vlascope.digests import digest
from vlascope.errors import StoreError
from vlascope.store.activations import SHARD_STEPS

_ATTEMPTS = ".attempts"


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


@dataclass(frozen=True)
class Shelf:
    root: Path = field(compare=False)
    code: str  # the digest of the code that replays

    def name(self, *identity: Any) -> str:
        """Of one episode's activations, from all that they depend on."""
        return digest(self.code, *identity)

    def find(self, output: Path, capture: str, names: Sequence[str], layers: Sequence[int]) -> dict[str, Donor]:
        """A donor for each of these names that has one with all of the layers. Other jobs' attempts may yet move."""
        donors = []
        for folder, kind in itertools.product(("[!.]*/[!.]*", f"{_ATTEMPTS}/{output.name}/*/*"), ("", "*/")):
            for path in sorted(self.root.glob(f"{folder}/{kind}{capture}.zarr")):
                with contextlib.suppress(KeyError, FileNotFoundError):  # it has no shard yet, or is not one of ours
                    donors.append(Donor(path))
        found: dict[str, Donor] = {}
        for donor in sorted(donors, key=lambda donor: len(donor.spans)):
            found |= dict.fromkeys(donor.spans.keys() & set(names) if set(layers) <= set(donor.layers) else (), donor)
        return found

    @contextlib.contextmanager
    def attempt(self, output: Path) -> Iterator[Path]:
        """A folder that stays on the shelf if the block fails, and otherwise becomes `output`."""
        attempts = self.root / _ATTEMPTS / output.name
        attempts.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=attempts), "datasets")
        yield folder
        folder.replace(output)
        shutil.rmtree(attempts)
