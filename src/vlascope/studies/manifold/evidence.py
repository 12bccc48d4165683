"""Where the interventions' results are."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vlascope.store.episodes import EpisodeStore


@dataclass(frozen=True)
class Evidence:
    offline: Path
    closed_loop: Sequence[Path]
    store: EpisodeStore
