import numpy as np
import pandas as pd
import pytest
from scipy import stats

from vlascope import wilson
from vlascope.analysis.intervals import paired_difference
from vlascope.analysis.resampling import bootstrap_weights, shuffled_rows
from vlascope.analysis.verdicts import Contrast, PositiveControl, judge
from vlascope.errors import DataError
from vlascope.figures.style import verdict_note


def test_wilson():
    assert wilson(25, 30) == pytest.approx((0.664, 0.927), abs=5e-4)
    assert wilson(0, 200) == (0, pytest.approx(0.0188, abs=1e-4))
    assert wilson(3, 3)[1] == 1


@pytest.mark.parametrize("counts", [(31, 30), (-1, 30), (0, 0), (0.8, 30)])
def test_wilson_refuses_what_is_not_a_count(counts):
    with pytest.raises(DataError):
        wilson(*counts)


@pytest.mark.parametrize("cells", [(0.3, 0.2, 0.1, 0.4), (0.02, 0.9, 0.01, 0.07), (0.45, 0.05, 0.05, 0.45)])
def test_the_paired_interval_covers_the_true_difference(cells):
    """The cells are: both succeed, only the first, only the second, neither."""
    pairs = np.random.default_rng(0).choice(4, (1000, 30), p=cells)
    intervals = np.array([paired_difference(row < 2, row % 2 == 0) for row in pairs])
    truth = cells[1] - cells[2]
    assert 0.93 <= ((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])).mean() <= 0.995


def test_the_paired_interval_has_width_at_the_extremes():
    low, high = paired_difference([True] * 10, [False] * 10)
    assert (low, high) == (pytest.approx(1 - np.sqrt(2) * wilson(0, 10)[1]), 1)


def test_the_bootstrap_has_the_right_variance_with_two_episodes_a_task():
    tasks = np.repeat(np.arange(500), 2)
    values = 10 * tasks + np.random.default_rng(0).normal(size=1000)
    assert (bootstrap_weights(tasks) @ values / 1000).std() == pytest.approx(1000**-0.5, rel=0.1)


def test_shuffled_rows_come_whole_from_another_episode():
    episodes = np.repeat(np.arange(8), [3, 9, 4, 20, 5, 1, 7, 7])
    givers = episodes[shuffled_rows(episodes)]
    assert (givers != episodes).all()
    assert len(set(zip(episodes, givers, strict=True))) == len(set(givers)) == 8


def normal(estimate, error):
    return Contrast("a control", estimate, lambda alpha: stats.norm.interval(1 - alpha, estimate, error))


@pytest.mark.parametrize(
    ("contrasts", "control_passes", "verdict"),
    [
        ([(0.5, 0.1), (0.4, 0.1)], False, "supported"),
        ([(0.5, 0.1), (0.2, 0.1)], True, "inconclusive"),
        ([(0.5, 0.1), (0.0, 0.01)], True, "refuted"),
        ([(0.5, 0.1), (0.0, 0.01)], False, "inconclusive"),
        ([(0.0, 0.048)], True, "refuted"),
        ([(0.5, 0.1), (0.0, 0.048)], True, "inconclusive"),  # two chances to refute halve alpha
    ],
)
def test_verdicts(contrasts, control_passes, verdict):
    found = judge("it works", [normal(*each) for each in contrasts], 0.1, lambda _: PositiveControl(control_passes, ""))
    assert (found.verdict, found.estimate) == (verdict, contrasts[-1][0])


def test_a_control_that_leaves_no_room_does_not_stop_another_from_refuting():
    saturated, fair = (
        Contrast(name, gain, normal(gain, 0.01).interval) for name, gain in [("clock", -0.2), ("twin", 0)]
    )
    found = judge("it works", [saturated, fair], 0.1, lambda control: PositiveControl(control == "twin", ""))
    assert (found.verdict, found.estimate) == ("refuted", 0)
    note = verdict_note(pd.DataFrame([found]))
    assert note == "“it works”: refuted (the gain over twin is 0.00, -0.02 to 0.02; margin 0.1)."
