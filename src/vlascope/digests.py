"""Stable names for values: the same on every machine and in every process."""

import dataclasses
import hashlib
import json
from pathlib import PurePath
from typing import Any

import numpy as np


def digest(*values: Any, all_fields: bool = False, ordered: bool = False) -> str:
    """Twenty hex digits for JSON values, paths, arrays and dataclasses.

    `all_fields` counts those with `compare=False` too, and `ordered` the order of mappings.
    """
    text = json.dumps(values, sort_keys=not ordered, default=lambda value: _plain(value, all_fields))
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def seed_from(*values: Any) -> int:
    """A 32-bit seed, which every generator accepts."""
    return int(digest(*values)[:8], 16)


def _plain(value: Any, all_fields: bool) -> Any:
    """For the `default` of `json.dumps`."""
    if isinstance(value, PurePath):
        return value.as_posix()
    if isinstance(value, np.ndarray):
        return [value.shape, value.dtype.name, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, np.generic):
        return value.item()
    names = [field.name for field in dataclasses.fields(value) if field.compare or all_fields]
    return {type(value).__name__: {name: getattr(value, name) for name in names}}
