"""An activation dataset as a study is handed it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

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

    def described(self) -> dict[str, Any]:
        """For a receipt."""
        return {"policy": self.policy, "path": str(self.path), "content": self.content, **asdict(self.capture)}

    def site(self, layer: int) -> Site:
        return Site(self.capture.stream, int(layer), self.capture.tokens, self.capture.phase)
