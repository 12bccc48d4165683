"""Lists a user's folder."""

import os
from pathlib import Path


def files_in(folder: Path) -> list[Path]:
    """Outside hidden folders, and through links, which on a cluster often lead to scratch space."""
    found = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in files]
    return sorted(found)
