"""The workflow, its config and the bundled policies: inside an installed package, or beside src/ in a checkout."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
BUNDLE = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]


def lend_package(scratch: str) -> dict[str, str]:
    """Variables under which another Python imports these very files, and no older copy that keys would not cover."""
    Path(scratch, PACKAGE.name).symlink_to(PACKAGE)
    return {"PYTHONPATH": os.pathsep.join(filter(None, [scratch, os.environ.get("PYTHONPATH")]))}
