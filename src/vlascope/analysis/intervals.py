"""Intervals for successes out of episodes."""

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.stats.proportion import proportion_confint

from vlascope.errors import DataError

ALPHA = 0.05


def wilson(successes: int, episodes: int, alpha: float = ALPHA) -> tuple[float, float]:
    """The Wilson score interval of a success rate, which keeps its width at none and at all."""
    if not 0 <= successes <= episodes or episodes < 1 or successes % 1 or episodes % 1:
        raise DataError(f"{successes} successes in {episodes} episodes is not a count of successes.")
    low, high = proportion_confint(successes, episodes, alpha, method="wilson")
    return (float(low) if successes else 0.0), (float(high) if successes < episodes else 1.0)


def paired_difference(first: ArrayLike, second: ArrayLike, alpha: float = ALPHA) -> tuple[float, float]:
    """The interval of the difference between two success rates on the same episode keys.

    This is Newcombe's score interval. A bootstrap has no width when one arm always succeeds and the other never does.
    """
    one, two = np.asarray(first, bool), np.asarray(second, bool)
    n, rate_one, rate_two = len(one), one.mean(), two.mean()
    low_one, high_one = wilson(int(one.sum()), n, alpha)
    low_two, high_two = wilson(int(two.sum()), n, alpha)
    covariance = (one & two).mean() - rate_one * rate_two
    if covariance > 0:
        covariance = max(covariance - 0.5 / n, 0)  # Newcombe's continuity correction
    spread = np.sqrt(one.var() * two.var())
    correlation = covariance / spread if spread else 0

    def reach(a: float, b: float) -> float:
        return np.sqrt(a * a - 2 * correlation * a * b + b * b)

    difference = rate_one - rate_two
    return (
        float(difference - reach(rate_one - low_one, high_two - rate_two)),
        float(difference + reach(high_one - rate_one, rate_two - low_two)),
    )
