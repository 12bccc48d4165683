"""Opens the activations that a study is handed, with the user's own labels."""

import numpy as np
import xarray as xr

from vlascope.errors import DataError
from vlascope.store.activations import open_activations
from vlascope.studies.readings import Reading


def open_reading(reading: Reading) -> xr.Dataset:
    """Another study may have asked for more layers of the same dataset."""
    dataset, layers = open_activations(reading.path), reading.capture.layers
    if reading.labels and reading.store:
        records = map(reading.store.read, dataset.attrs["episode_ids"])
        values = zip(*([label.at_queries(record) for label in reading.labels] for record in records), strict=True)
        for label, parts in zip(reading.labels, values, strict=True):
            if label.name in dataset.variables:
                raise DataError(f"The episodes already have a label called {label.name}. Give yours another name.")
            dataset = dataset.assign_coords({label.name: ("step", np.concatenate(parts))})
    return dataset.sel(layer=np.unique(dataset["layer"] if layers is None else layers))
