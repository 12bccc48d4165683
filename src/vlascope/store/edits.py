"""Edits on disk: a NumPy archive whose header describes them. Loading one runs and imports nothing of the file's."""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vlascope.errors import StoreError
from vlascope.store.archives import load_archive, save_archive
from vlascope.taps import operations  # noqa: F401 (its classes must be there to be found)
from vlascope.taps.edits import Edit, ReadOut
from vlascope.taps.sites import Site
from vlascope.worlds.protocol import Measure


def save_edits(path: str | Path, edits: Sequence[Edit]) -> None:
    arrays: dict[str, np.ndarray] = {}

    def describe(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := f"array{len(arrays)}"] = value
            return {"array": name}
        if dataclasses.is_dataclass(value):
            fields = {field.name: describe(getattr(value, field.name)) for field in dataclasses.fields(value)}
            return {"module": type(value).__module__, "class": type(value).__name__, "fields": fields}
        if isinstance(value, list | tuple):
            return [*map(describe, value)]
        if not isinstance(value, np.generic | int | float | str | None):
            raise StoreError(f"An edit holds a {type(value).__name__}. Use numbers, text, tuples and NumPy arrays.")
        return value.item() if isinstance(value, np.generic) else value

    save_archive(Path(path), {"edits": describe([*edits])}, arrays)


def load_edits(path: str | Path) -> tuple[Edit, ...]:
    header, arrays = load_archive(Path(path), remedy="Save the edits again.")

    def build(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(build, value))
        if not isinstance(value, dict):
            return value
        if "array" in value:
            return arrays[value["array"]]
        kind: Any = getattr(sys.modules.get(value["module"]), value["class"], None)
        is_part = kind in (Edit, Site, ReadOut, Measure) or hasattr(kind, "change") or hasattr(kind, "strength")
        if not (is_part and hasattr(kind, "__dataclass_fields__")):
            raise StoreError(f"{path} uses {value['module']}.{value['class']}. If that is your edit, import it first.")
        return kind(**{name: build(field) for name, field in value["fields"].items()})

    if "edits" not in header:
        raise StoreError(f"{path} holds no edits.")
    return build(header["edits"])
