"""`vlascope init`: a folder to run the workflow in. The rules stay in the package, so that an upgrade renews them."""

import importlib.util
from pathlib import Path

from vlascope.bundle import BUNDLE, PACKAGE
from vlascope.errors import ConfigError

_COPIED = ("Snakefile", "config/**/*.yaml", "profiles/*/*.yaml", "slurm/*.yaml", "envs/*.*", "envs/*/[!.]*.*")
_WRITTEN = {"Makefile": b"include envs/others.mk\n", ".gitignore": b"/results/\n/.snakemake/\n.venv/\n/envs/vlascope\n"}
_EXTRAS = {"snakemake": "workflow", "libero": "libero", "crafter": "crafter"}


def initialise(folder: Path) -> None:
    """Writes only the files that are missing."""
    files = {path.relative_to(BUNDLE): path.read_bytes() for pattern in _COPIED for path in BUNDLE.glob(pattern)}
    try:
        for name, content in sorted((files | {Path(name): text for name, text in _WRITTEN.items()}).items()):
            if not (path := folder / name).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            elif path.read_bytes() != content:
                print(f"Kept your {path}, which differs from this release's.")
        link = folder / "envs" / "vlascope"  # through it, other environments run this very code
        if link.is_symlink():
            link.unlink()
        link.symlink_to(PACKAGE)
    except OSError as error:
        raise ConfigError(f"{folder} cannot be made a workflow folder: {error}") from error
    print(f"{folder} is ready. In it, edit config/config.yaml and run `snakemake`.")
    if missing := [extra for module, extra in _EXTRAS.items() if not importlib.util.find_spec(module)]:
        print(f"First install vlascope again, from the same place, as vlascope[all]. It lacks: {', '.join(missing)}.")
