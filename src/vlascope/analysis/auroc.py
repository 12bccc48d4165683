"""How well scores tell bad episodes from good ones of the same task."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from statsmodels.stats.proportion import proportion_confint

from vlascope.errors import TooFewEpisodesError


@dataclass(frozen=True)
class Auroc:
    estimate: float
    starts: int  # the distinct starts of the smaller class

    def interval(self, alpha: float) -> tuple[float, float]:
        """An AUROC varies no more than a proportion of that many trials does (Birnbaum and Klose)."""
        low, high = proportion_confint(self.estimate * self.starts, self.starts, alpha, method="wilson")
        return float(low), float(high)


def auroc(episodes: pd.DataFrame, *within: str) -> Auroc:
    """From `task`, `initial_state`, `bad` and `score`. Only episodes alike in task and `within` are compared."""
    pairs = episodes[episodes["bad"]].merge(
        episodes[~episodes["bad"]], on=["task", *within], suffixes=("_bad", "_good")
    )
    if pairs.empty:
        raise TooFewEpisodesError("No task has both good and bad test episodes that can be compared.")
    wins = (1 + np.sign(pairs["score_bad"] - pairs["score_good"])) / 2
    starts = min(len(pairs.drop_duplicates(["task", f"initial_state_{side}"])) for side in ("bad", "good"))
    return Auroc(float(wins.mean()), starts)
