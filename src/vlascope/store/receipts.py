"""A receipt says how a job's output was made, and holds the checksums that show whether it is still as it was."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vlascope.errors import StoreError
from vlascope.store.formats import FORMAT_VERSION, check_format

NAME = "provenance.json"


def receipt_path(output: Path) -> Path:
    return output / NAME if output.is_dir() else output.with_name(f"{output.name}.{NAME}")


def receipt_for(output: Path, facts: Mapping[str, Any]) -> str:
    return json.dumps({"format_version": FORMAT_VERSION, **facts, "sha256": _checksums(output)}, indent=1)


def checked_receipt(output: Path) -> dict[str, Any]:
    """Raises if the output has lost a file, or if one has changed."""
    remedy = f"Delete {output}, and Snakemake will make it again."
    try:
        receipt = json.loads(receipt_path(output).read_bytes())
        found = _checksums(output)
    except (OSError, ValueError) as error:
        raise StoreError(f"{output} is missing or damaged ({error}). {remedy}") from error
    check_format(output, receipt["format_version"])
    if changed := [name for name, checksum in receipt["sha256"].items() if found.get(name) != checksum]:
        raise StoreError(f"{output} is damaged: {changed[0]} is missing or has changed. {remedy}")
    return receipt


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _checksums(output: Path) -> dict[str, str]:
    """Activations themselves are too large to read twice, and each of their chunks has a checksum of its own."""
    if not output.is_dir():
        return {output.name: sha256(output)}
    names = sorted(path.relative_to(output).as_posix() for path in output.rglob("*") if path.is_file())
    return {name: sha256(output / name) for name in names if ".zarr/activation/c/" not in name}
