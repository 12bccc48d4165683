"""Whether activations have fewer dimensions than a Gaussian cloud that is just as flat and just as slow."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from vlascope.analysis.dimension import Estimate, dimension_of
from vlascope.analysis.effects import Effect
from vlascope.analysis.intervals import ALPHA
from vlascope.analysis.steps import layer_matrix, step_table
from vlascope.analysis.surrogates import surrogate
from vlascope.analysis.verdicts import Contrast, PositiveControl, Verdict, judge

CLAIM = "the activations are low-dimensional"
_HARMONICS = 6


@dataclass(frozen=True)
class _Comparison:
    real: Estimate
    chance: Estimate

    def saving(self) -> Effect:
        """The share of the surrogate's dimensions that the data does without."""
        ratio = self.real.value / self.chance.value
        error = ratio * np.hypot(self.real.error / self.real.value, self.chance.error / self.chance.value)
        return Effect(1 - ratio, float(error), self.real.groups - 1, self.real.groups)


def judge_low_dimension(dataset: xr.Dataset, margin: float) -> tuple[Verdict, Estimate]:
    """For a dataset of one layer. Also gives the surrogate's TwoNN dimension."""
    steps = step_table(dataset)
    found = _compare(layer_matrix(dataset, steps), steps)

    def planted(_: str) -> PositiveControl:
        angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (len(steps), 2, 1)) * np.arange(1, _HARMONICS + 1)
        torus = np.hstack([np.cos(angles), np.sin(angles)]).reshape(len(steps), -1)
        if _compare(torus, steps).saving().interval(ALPHA)[0] > margin:
            return PositiveControl(True, "a planted two-dimensional surface was found")
        return PositiveControl(
            False, "a planted two-dimensional surface was not found either: more episodes are needed"
        )

    saving = found.saving()
    contrast = Contrast("Gaussian surrogates, as a share of their dimensions,", saving.estimate, saving.interval)
    return judge(CLAIM, [contrast], margin, planted), found.chance


def _compare(points: np.ndarray, steps: pd.DataFrame) -> _Comparison:
    drawn = surrogate(points, steps["episode"].to_numpy(), np.random.default_rng(0))
    return _Comparison(dimension_of(points, steps).two_nn, dimension_of(drawn, steps).two_nn)
