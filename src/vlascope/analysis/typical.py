"""The episode that stands for an arm in a picture or a video."""

import numpy as np
from numpy.typing import ArrayLike


def median_place(effects: ArrayLike) -> int:
    """Of two in the middle, the lower; of ties, the first."""
    values = np.asarray(effects)
    return int(np.argmax(values == np.quantile(values, 0.5, method="lower")))
