"""Reads a checkpoint's family from its files."""

import dataclasses
import functools
import pkgutil
from collections.abc import Callable
from pathlib import Path

from vlascope.errors import CheckpointError
from vlascope.policies.protocol import Checkpoint
from vlascope.policies.sources import Source
from vlascope.policies.spec import PolicySpec
from vlascope.store.walking import files_in

# Named as text, so that the code of one family is no part of another's keys.
FAMILIES = {
    "openvla": "vlascope.policies.openvla.checkpoint:OpenVLACheckpoint",
    "qwen2_vl": "vlascope.policies.openha.checkpoint:OpenHACheckpoint",
    **dict.fromkeys(("pi0", "pi05", "smolvla"), "vlascope.policies.lerobot.checkpoint:LeRobotCheckpoint"),
    **dict.fromkeys(("paligemma", "smolvlm"), "vlascope.policies.backbones.checkpoint:BackboneCheckpoint"),
}


def find_checkpoint(spec: PolicySpec, locate: Callable[[str], Source]) -> Checkpoint:
    family = spec.family
    if family:
        locate = functools.partial(_with_subfolders, locate)
    source = locate(spec.name)
    if family is None:
        config = source.read_json("config.json")
        kind = config.get("model_type", config.get("type"))  # transformers' key, then LeRobot's
        if kind not in FAMILIES:
            raise CheckpointError(f"{spec.name} is of the type {kind!r}. Supported: {', '.join(FAMILIES)}.")
        family = FAMILIES[kind]
    try:
        describe = pkgutil.resolve_name(family)
    except (ImportError, AttributeError, ValueError) as error:
        raise CheckpointError(f"The family {family!r} cannot be imported: {error}") from error
    return describe(spec, source, locate)


def _with_subfolders(locate: Callable[[str], Source], name: str) -> Source:
    """A user's family may read any file below its folder, so all of them identify it. A run's own output does not."""
    if (source := locate(name)).revision:
        return source
    output = Path("results").absolute()  # not resolved, as the walk goes through a link under its own name
    inside = output.is_relative_to(source.folder)
    files = [
        file.relative_to(source.folder).as_posix()
        for file in files_in(source.folder)
        if file.is_file() and file.parent.name != "__pycache__" and not (inside and file.is_relative_to(output))
    ]
    return dataclasses.replace(source, files=tuple(files))


def choose_statistics(checkpoint: Checkpoint, world: str | None) -> str | None:
    """The name of the action statistics to use in that world. None for a family that keeps only one set."""
    spec, known = checkpoint.spec, checkpoint.worlds
    wanted = spec.statistics or world
    if not known:
        return None
    if wanted is None and len(known) == 1:
        return known[0]
    if wanted not in known:
        problem = f"has no action statistics for {wanted}" if wanted else "has several sets of action statistics"
        raise CheckpointError(f"{spec.name} {problem}. Its `statistics` setting chooses one of: {', '.join(known)}.")
    return wanted
