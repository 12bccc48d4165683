"""How work is run. None of it is part of a result's key."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Machine:
    cores: int = field(default=1, compare=False)
    device: str = field(default="auto", compare=False)
    batch: int | None = field(default=None, compare=False)
    halvings: int = field(default=0, compare=False)  # of the default batch, after the GPU ran out of memory
    timeout: float = field(default=600, compare=False)  # seconds that a simulator may take to answer
    python: str = field(default=sys.executable, compare=False)  # the one that simulators run under
    interpreters: Mapping[str, str] = field(default_factory=dict, compare=False)  # and external ones, by environment

    def rows(self, device: str, cheap_rows: bool = False) -> int:
        """The policy's batch size. On a CPU it is small where a rollout's last episodes pay dearly for padding."""
        return self.batch or max((32 if device != "cpu" else 16 if cheap_rows else 4) >> self.halvings, 1)
