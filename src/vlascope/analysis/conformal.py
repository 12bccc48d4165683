"""A threshold with a false-alarm rate that holds at any sample size."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from vlascope.errors import DataError, TooFewEpisodesError


def alarm_threshold(calibration_scores: ArrayLike, alpha: float = 0.05) -> float:
    """From one score for each successful episode. A new one of the same kind exceeds it with probability ≤ `alpha`.

    It is the ⌈(n + 1)(1 − alpha)⌉-th smallest. An interpolated quantile would turn 5% into 9% at twenty episodes.
    """
    scores = np.asarray(calibration_scores, float)
    if scores.ndim != 1 or not np.isfinite(scores).all() or not 0 < alpha < 1:
        raise DataError("Give one finite score for each episode, and an alpha between 0 and 1.")
    level = Fraction(str(alpha))  # exact, so that 19 episodes do for 0.05
    rank = math.ceil((len(scores) + 1) * (1 - level))
    if rank > len(scores):
        raise TooFewEpisodesError(
            f"A false-alarm rate of {alpha:g} needs at least {math.ceil(1 / level) - 1} calibration episodes, "
            f"and there are {len(scores)}."
        )
    return float(np.sort(scores)[rank - 1])
