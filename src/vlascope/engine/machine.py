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
