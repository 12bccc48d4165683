"""A NumPy archive with a JSON header, a format version and a checksum on every member."""

import dataclasses
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vlascope.errors import StoreError
from vlascope.store.atomic import completed
from vlascope.store.formats import FORMAT_VERSION, check_format


def save_archive(path: Path, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **header}, default=dataclasses.asdict)
    with completed(path) as partial, partial.open("wb") as stream:
        # As `numpy.savez_compressed` writes it, but at a level that takes a fraction of the time on frames.
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, array in {"header": np.array(text), **arrays}.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        stream.flush()
        os.fsync(stream.fileno())  # or a node that loses power could leave the name without the content


def load_archive(path: Path, remedy: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with path.open("rb") as stream, np.load(stream) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").item())
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise StoreError(f"{path} is missing or damaged ({error}). {remedy}") from error
    check_format(path, header.pop("format_version"))
    return header, arrays
