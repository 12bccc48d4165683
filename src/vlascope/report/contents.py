"""What the plan hands to the report."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vlascope.figures.caption import Caption


@dataclass(frozen=True)
class Section:
    figure: str  # its name
    pdf: Path
    tables: Path


@dataclass(frozen=True)
class Chapter:
    """One experiment."""

    name: str
    caption: Caption
    settings: Mapping[str, Any]  # with every default filled in
    tasks: int | None  # how many were run; none for imported data
    sections: tuple[Section, ...]
    videos: Mapping[str, Path]  # a folder, by study
    explorer: str | None  # the way to manifold.html from the report
