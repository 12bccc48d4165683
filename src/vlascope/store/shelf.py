"""Activations that were already computed, by finished extractions and by interrupted ones."""

import contextlib
import itertools
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vlascope.digests import digest

_ATTEMPTS = ".attempts"


@dataclass(frozen=True)
class Shelf:
    root: Path = field(compare=False)
    code: str  # the digest of the code that replays
    owner: str = field(default="", compare=False)  # two experiments can make one output's twin at the same time

    def name(self, *identity: Any) -> str:
        """Of one episode's activations, from all that they depend on."""
        return digest(self.code, *identity)

    def datasets(self, output: Path, capture: str) -> list[Path]:
        """Finished ones, and earlier attempts at this output. Other jobs' attempts may yet move."""
        places = itertools.product(("[!.]*/[!.]*", f"{_ATTEMPTS}/{self.owner}.{output.name}/*/*"), ("", "*/"))
        return sorted(path for folder, kind in places for path in self.root.glob(f"{folder}/{kind}{capture}.zarr"))

    @contextlib.contextmanager
    def attempt(self, output: Path) -> Iterator[Path]:
        """A folder that stays on the shelf if the block fails, and otherwise becomes `output`."""
        attempts = self.root / _ATTEMPTS / f"{self.owner}.{output.name}"
        attempts.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=attempts), "datasets")
        yield folder
        folder.replace(output)
        shutil.rmtree(attempts)
