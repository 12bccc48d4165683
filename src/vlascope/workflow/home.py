"""The user's workflow folder, which holds their config, their environments and their own Python files."""

import os
import sys
from pathlib import Path

from vlascope.bundle import BUNDLE

HOME = "VLASCOPE_ROOT"  # the Snakefile's folder, which jobs and conda's scripts inherit
DEFAULTS = Path("config", "config.yaml")


def home() -> Path:
    return Path(os.environ.get(HOME) or (Path.cwd() if DEFAULTS.is_file() else BUNDLE))


def allow_local_imports() -> None:
    """Config may name code in the working folder. It comes last, or a folder called libero would hide LIBERO."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
