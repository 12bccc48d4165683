"""An activation dataset as a study is handed it."""

from dataclasses import dataclass
from pathlib import Path

from vlascope.store.episodes import EpisodeStore
from vlascope.studies.labels import OwnLabel
from vlascope.taps.sites import Capture, Site


@dataclass(frozen=True)
class Reading:
    policy: str
    capture: Capture
    path: Path
    content: str = ""  # the digest of a user's own dataset; ours have theirs in the path
    labels: tuple[OwnLabel, ...] = ()  # those that this study uses
    store: EpisodeStore | None = None  # of the episodes that they are computed from

    def site(self, layer: int) -> Site:
        return Site(self.capture.stream, int(layer), self.capture.tokens, self.capture.phase)
