"""The versions of installed libraries."""

import sys
from collections.abc import Iterable
from importlib import metadata


def versions_of(names: Iterable[str], path: list[str] = sys.path) -> dict[str, str]:
    """Of those that are installed. Where `path` holds one twice, the first is the one that Python imports."""
    found = {name: next(iter(metadata.distributions(name=name, path=path)), None) for name in names}
    return {name: each.version for name, each in found.items() if each}
