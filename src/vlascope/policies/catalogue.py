"""Finds a checkpoint's folder, and reads its family from it."""

import json
import pkgutil
from pathlib import Path
from typing import Any

from vlascope.errors import CheckpointError
from vlascope.policies.protocol import Checkpoint

BUNDLED = Path(__file__).parents[3] / "resources"
# Named as text, so that the code of one family is no part of another's keys.
FAMILIES = {"openvla": "vlascope.policies.openvla.checkpoint:OpenVLACheckpoint"}


def find_checkpoint(name_or_folder: str | Path) -> Checkpoint:
    bundled = {folder.name: folder for folder in sorted(BUNDLED.glob("*/"))}
    folder = bundled.get(str(name_or_folder), Path(name_or_folder).expanduser())
    if not folder.is_dir():
        raise CheckpointError(
            f"There is no checkpoint {str(name_or_folder)!r}: {folder.absolute()} is not a folder. "
            f"Give the folder that holds config.json, or a bundled name: {', '.join(bundled)}."
        )
    family = read_json(folder / "config.json").get("model_type")
    if family not in FAMILIES:
        raise CheckpointError(f"{folder} has the model_type {family!r}. Supported: {', '.join(FAMILIES)}.")
    return pkgutil.resolve_name(FAMILIES[family])(folder.resolve())


def check_world(checkpoint: Checkpoint, world: str | None) -> str:
    """The world whose action statistics to use. It may be left out when the checkpoint knows only one."""
    if world is None and len(checkpoint.worlds) == 1:
        return checkpoint.worlds[0]
    if world not in checkpoint.worlds:
        problem = f"has no action statistics for {world}" if world else "needs a world, to pick its action statistics"
        raise CheckpointError(f"{checkpoint.folder} {problem}. Choose one of: {', '.join(checkpoint.worlds)}.")
    return world


def read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(require(path).read_bytes())
    except ValueError as error:
        raise CheckpointError(f"{path} is not valid JSON ({error}). Copy or download it again.") from error


def require(path: Path) -> Path:
    if not path.is_file():
        raise CheckpointError(f"The checkpoint {path.parent} lacks {path.name}. Copy or download all of its files.")
    return path
