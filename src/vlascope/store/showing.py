"""The fixed paths under results/ are copies of the keyed results that the present config leads to."""

import filecmp
import shutil
from pathlib import Path

from vlascope.store.atomic import completed
from vlascope.store.receipts import checked_receipt


def show(source: Path, output: Path) -> None:
    checked_receipt(source)
    with completed(output) as partial:
        if source.is_dir():
            shutil.copytree(
                source, partial, ignore=shutil.ignore_patterns("*.zarr", ".*"), copy_function=shutil.copyfile
            )
        else:
            shutil.copyfile(source, partial)


def is_shown(source: Path, output: Path) -> bool:
    """By content, so that nothing has to remember which config made the copy."""
    if source.is_dir() and output.is_dir():
        parts = [part for part in source.iterdir() if part.suffix != ".zarr" and not part.name.startswith(".")]
        return all(is_shown(part, output / part.name) for part in parts)
    return source.is_file() and output.is_file() and filecmp.cmp(source, output, shallow=False)
