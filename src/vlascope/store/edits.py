"""Edits on disk: a NumPy archive whose header describes them. Loading one runs and imports nothing of the file's."""

import copy
import dataclasses
import sys
from collections.abc import Iterator, Mapping, Sequence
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
    check_storable(edits)
    save_archive(Path(path), *_describe(edits))


def load_edits(path: str | Path) -> tuple[Edit, ...]:
    header, arrays = load_archive(Path(path), remedy="Save the edits again.")
    if "edits" not in header:
        raise StoreError(f"{path} holds no edits.")
    return _build(header, arrays, str(path))


def check_storable(edits: Sequence[Edit]) -> None:
    """Loading calls each class with its fields, and that must give the same edit, up to rounding."""
    header, arrays = _describe(edits)
    for changed in _differences(edits, _build(header, copy.deepcopy(arrays), "An edit"), "edits"):
        raise StoreError(
            f"An edit would load with another {changed}. Keep all its settings in fields, and change them in a "
            "function that makes the edit, not in `__post_init__`."
        )


def _describe(edits: Sequence[Edit]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    arrays: dict[str, np.ndarray] = {}

    def describe(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := f"array{len(arrays)}"] = value
            return {"array": name}
        if dataclasses.is_dataclass(value):
            kind = type(value)
            if kind.__qualname__ != kind.__name__:
                raise StoreError(f"{kind.__qualname__} could not be loaded. Define it at the top level of its module.")
            fields = {field.name: describe(getattr(value, field.name)) for field in dataclasses.fields(value)}
            return {"module": kind.__module__, "class": kind.__name__, "fields": fields}
        if isinstance(value, list | tuple):
            return [*map(describe, value)]
        if not isinstance(value, np.generic | int | float | str | None):
            raise StoreError(f"An edit holds a {type(value).__name__}. Use numbers, text, tuples and NumPy arrays.")
        return value.item() if isinstance(value, np.generic) else value

    return {"edits": describe([*edits])}, arrays


def _build(header: dict[str, Any], arrays: dict[str, np.ndarray], source: str) -> tuple[Edit, ...]:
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
            raise StoreError(
                f"{source} uses {value['module']}.{value['class']}. If that is your edit, import it first."
            )
        derived = {field.name for field in dataclasses.fields(kind) if not field.init}
        return kind(**{name: build(field) for name, field in value["fields"].items() if name not in derived})

    return build(header["edits"])


def _differences(value: Any, again: Any, name: str) -> Iterator[str]:
    """Names the attributes that differ, whether or not they are fields."""
    if dataclasses.is_dataclass(value):
        fields = [field.name for field in dataclasses.fields(value)]
        for each in dict.fromkeys([*fields, *getattr(value, "__dict__", ())]):
            yield from _differences(getattr(value, each), getattr(again, each, None), f"{type(value).__name__}.{each}")
    elif isinstance(value, list | tuple) and isinstance(again, list | tuple) and len(value) == len(again):
        for one, other in zip(value, again, strict=True):
            yield from _differences(one, other, name)
    elif isinstance(value, Mapping) and isinstance(again, Mapping):
        yield from _differences([*value.items()], [*again.items()], name)
    elif not _alike(value, again):
        yield name


def _alike(one: Any, other: Any) -> bool:
    # A tensor of any type and device, without importing PyTorch.
    one, other = (np.array(each.tolist()) if hasattr(each, "is_cuda") else each for each in (one, other))
    if isinstance(one, list | tuple):  # their lengths differ
        return False
    if not isinstance(one, np.ndarray | np.generic | int | float | str | set | frozenset):
        # What a class builds from its fields, such as a spline or a closure, cannot be compared further.
        return len({(type(each), getattr(each, "__qualname__", None)) for each in (one, other)}) == 1
    one, other = np.asarray(one), np.asarray(other)
    if one.shape == other.shape and one.dtype.kind == other.dtype.kind == "f":
        return np.allclose(one, other, atol=0, equal_nan=True)
    return np.array_equal(one, other)
