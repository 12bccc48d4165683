"""A manifest lists the episodes that a job put in the store, or found there."""

import json
from collections.abc import Iterable
from pathlib import Path

from vlascope.store.formats import FORMAT_VERSION


def write_manifest(path: Path, episodes: Iterable[str]) -> None:
    path.write_text(json.dumps({"format_version": FORMAT_VERSION, "episodes": [*episodes]}, indent=1))


def read_manifest(path: Path) -> list[str]:
    return json.loads(path.read_text())["episodes"]
