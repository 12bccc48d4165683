"""How work is run. None of it is part of a result's key."""

import sys
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Machine:
    cores: int = field(default=1, compare=False)
    device: str = field(default="auto", compare=False)
    batch: int | None = field(default=None, compare=False)
    timeout: float = field(default=600, compare=False)  # seconds that a simulator may take to answer
    python: str = field(default=sys.executable, compare=False)  # the one that simulators run under

    def rows(self, device: str) -> int:
        """The policy's batch size. On a CPU, a larger one is no faster and leaves more padding at a job's end."""
        return self.batch or (4 if device == "cpu" else 32)
