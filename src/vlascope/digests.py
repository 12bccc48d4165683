"""Stable names for values: the same on every machine and in every process."""

import dataclasses
import hashlib
import json
from pathlib import PurePath
from typing import Any

import numpy as np


def digest(*values: Any) -> str:
    """Twenty hex digits for JSON values, paths, arrays and dataclasses. Fields with `compare=False` do not count."""
    text = json.dumps(values, sort_keys=True, default=plain)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def seed_from(*values: Any) -> int:
    """A 32-bit seed, which every generator accepts."""
    return int(digest(*values)[:8], 16)


def plain(value: Any) -> Any:
    """For the `default` of `json.dumps`."""
    if isinstance(value, PurePath):
        return value.as_posix()
    if isinstance(value, np.ndarray):
        return [value.shape, value.dtype.name, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, np.generic):
        return value.item()
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.compare}
    return {type(value).__name__: fields}
