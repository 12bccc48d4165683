"""Data that a user brings."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Dataset:
    path: Path = field(compare=False)
    content: str  # the digest of its files and of the code that reads them
    stride: int = 1  # steps between the frames that are kept
