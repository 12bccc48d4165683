"""The version of the formats on disk."""

from pathlib import Path

from vlascope.errors import StoreError

FORMAT_VERSION = 1


def check_format(path: Path, version: int) -> None:
    if version != FORMAT_VERSION:
        raise StoreError(f"{path} has format {version}, and this release reads {FORMAT_VERSION}. Upgrade vlascope.")
