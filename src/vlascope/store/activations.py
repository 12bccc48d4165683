"""Activation datasets: chunked by layer, sharded by step, and readable with plain `xarray.open_zarr`."""

import threading
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from vlascope.errors import StoreError
from vlascope.store.formats import FORMAT_VERSION, check_format

SHARD_STEPS = 256
_ONE_AT_A_TIME = threading.Lock()  # the filters of warnings are shared by all threads


class ActivationWriter:
    """Takes steps in order, and writes a whole shard at a time, which is a hundred times faster than by step."""

    def __init__(
        self, path: Path, coordinates: Mapping[str, np.ndarray], layers: Sequence[int], attributes: Mapping[str, Any]
    ) -> None:
        self._path = path
        self._steps = len(next(iter(coordinates.values())))
        per_step = {name: ("step", values) for name, values in coordinates.items()}
        attributes = {"format_version": FORMAT_VERSION, **attributes}
        save_dataset(xr.Dataset(coords={**per_step, "layer": list(layers)}, attrs=attributes), path)
        self._names = " ".join(coordinates)
        self._array: Any = None
        self._pending: list[np.ndarray] = []
        self._written = 0

    def append(self, activations: np.ndarray) -> None:
        """Add [step, layer, hidden]."""
        self._pending.extend(activations)
        while len(self._pending) >= SHARD_STEPS:
            self._flush()

    def close(self) -> None:
        if self._pending:
            self._flush()
        if self._written != self._steps:
            raise StoreError(f"{self._path} received {self._written} of its {self._steps} steps.")
        # xarray lists coordinates on the group only while no variable claims them.
        zarr.open_group(self._path, use_consolidated=False).attrs.pop("coordinates", None)
        _consolidate(self._path)

    def _flush(self) -> None:
        shard, self._pending = np.stack(self._pending[:SHARD_STEPS]), self._pending[SHARD_STEPS:]
        if self._array is None:
            _, layers, hidden = shard.shape
            self._array = zarr.open_group(self._path, use_consolidated=False).create_array(
                "activation",
                shape=(self._steps, layers, hidden),
                dtype="float32",
                fill_value=np.nan,  # so that a lost shard cannot pass for zeros
                chunks=(SHARD_STEPS, 1, hidden),
                shards=(SHARD_STEPS, layers, hidden),
                dimension_names=("step", "layer", "hidden"),
                compressors=[BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"), Crc32cCodec()],
                attributes={"coordinates": self._names},
            )
        self._array[self._written : self._written + len(shard)] = shard
        self._written += len(shard)


def open_activations(path: Path) -> xr.Dataset:
    try:
        dataset = xr.open_zarr(path, chunks=None)
    except (OSError, ValueError, KeyError) as error:
        raise StoreError(f"{path} cannot be opened with xarray.open_zarr: {error}") from error
    if "activation" not in dataset or set(dataset["activation"].dims) != {"step", "layer", "hidden"}:
        raise StoreError(f"{path} must hold activation(step, layer, hidden). docs/formats.md has the layout.")
    check_format(path, dataset.attrs.get("format_version", FORMAT_VERSION))
    return dataset.assign_coords(layer=dataset["layer"].to_numpy())  # or a selection of unnamed layers would count anew


def save_dataset(dataset: xr.Dataset, path: Path) -> None:
    # Zarr 3 specifies text of variable length, and not NumPy's fixed-width kind.
    text = {name: array.astype(object) for name, array in dataset.coords.items() if array.dtype.kind == "U"}
    dataset.assign_coords(text).to_zarr(path, consolidated=False)
    _consolidate(path)


def _consolidate(path: Path) -> None:
    with _ONE_AT_A_TIME, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")  # optional in Zarr 3; xarray warns without it
        zarr.consolidate_metadata(path)
