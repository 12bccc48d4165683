"""Whether one geometry runs through the layers."""

import numpy as np
import xarray as xr

from vlascope.analysis.steps import layer_matrix, step_table

MAX_POINTS = 1000


def layer_alignment(dataset: xr.Dataset) -> np.ndarray:
    """[layer, layer] linear CKA: 1 for the same points up to a rotation and a scale, 0 for unrelated ones.

    It is the unbiased estimator (Song et al.), since the plain one nears 1 for any two layers that are wide enough.
    """
    steps = step_table(dataset)
    steps = steps.sample(min(MAX_POINTS, len(steps)), random_state=0)
    grams = np.array([_centred_gram(layer_matrix(dataset.sel(layer=layer), steps)) for layer in dataset["layer"]])
    products = grams @ grams.T
    lengths = np.sqrt(products.diagonal())
    return products / lengths / lengths[:, None]


def _centred_gram(points: np.ndarray) -> np.ndarray:
    centred, count = points - points.mean(axis=0, dtype=float), len(points)
    gram = centred @ centred.T
    np.fill_diagonal(gram, 0)
    sums = gram.sum(axis=0) / (count - 2)
    gram += sums.sum() / (count - 1) - sums - sums[:, None]
    return gram[np.triu_indices(count, 1)]
