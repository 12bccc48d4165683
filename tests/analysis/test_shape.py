import numpy as np
import pandas as pd
import pytest
import xarray as xr

from vlascope.analysis.alignment import layer_alignment
from vlascope.analysis.low_dimension import judge_low_dimension
from vlascope.analysis.shape import KINDS, judge_shape, measure_shape, plant_shape
from vlascope.analysis.surrogates import autocovariance, surrogate
from vlascope.errors import TooFewEpisodesError

EPISODES, LENGTH, WIDTH = 80, 40, 24
STEPS = pd.DataFrame(
    {"episode": np.arange(EPISODES).repeat(LENGTH), "t": np.tile(np.arange(LENGTH), EPISODES), "task": 0}
)
STEPS["start"] = STEPS["episode"]


def drifting(rng, width=WIDTH, memory=0.9):
    noise = rng.normal(size=(EPISODES, LENGTH, width))
    for t in range(1, LENGTH):
        noise[:, t] = memory * noise[:, t - 1] + np.sqrt(1 - memory**2) * noise[:, t]
    return noise.reshape(-1, width)


def embedded(plane, rng, noise=0.05):
    return plane @ np.linalg.qr(rng.normal(size=(WIDTH, plane.shape[1])))[0].T + noise * drifting(rng)


def verdicts(points, state):
    steps = STEPS.assign(state=state.astype(int).astype(str))
    states = sorted(set(steps["state"]))
    judged = judge_shape(measure_shape(points, steps, "state", states), steps, "state", states, 0.1)
    return dict(zip(KINDS, (each.verdict for each in judged), strict=True))


def as_dataset(*layers):
    coordinates = {name: ("step", STEPS[name].to_numpy()) for name in ("episode", "t", "task")}
    activation = ("step", "layer", "hidden"), np.stack(layers, axis=1)
    return xr.Dataset({"activation": activation}, coordinates | {"layer": range(len(layers))})


@pytest.mark.parametrize("count", [3, 5])
@pytest.mark.parametrize("kind", KINDS)
def test_each_planted_shape_is_supported_and_the_others_refuted(kind, count):
    rng = np.random.default_rng(count)
    along = (STEPS["t"].to_numpy() + rng.random(len(STEPS))) / LENGTH
    state = (along * count).astype(int)
    angle = {"clusters": state / count * np.pi, "arc": along * np.pi, "loop": along * 2 * np.pi}[kind]
    found = verdicts(embedded(np.c_[np.cos(angle), np.sin(angle)], rng), state)
    assert found == {each: "supported" if each == kind else "refuted" for each in KINDS}


@pytest.mark.parametrize("labels", ["sectors", "slices", "unrelated"])
def test_a_gaussian_cloud_has_no_shape_however_its_centroids_lie(labels):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        points = drifting(rng) * np.r_[3, 2, np.ones(WIDTH - 2)]
        state = {
            "sectors": np.arctan2(points[:, 1], points[:, 0]) % (2 * np.pi) // (2 * np.pi / 3),
            "slices": np.digitize(points[:, 0], [-1.3, 1.3]),
            "unrelated": STEPS["t"].to_numpy() * 3 // LENGTH,
        }[labels]
        assert "supported" not in verdicts(points, state).values()


def test_clumps_around_centroids_that_lie_in_empty_space_are_no_arc():
    rng = np.random.default_rng(0)
    state = STEPS["t"].to_numpy() * 3 // LENGTH
    angle = (state + rng.choice([-0.4, 0.4], len(state))) * np.pi / 2.5
    assert verdicts(embedded(np.c_[np.cos(angle), np.sin(angle)], rng, 0.03), state)["arc"] == "refuted"


def test_two_states_have_no_shape():
    with pytest.raises(TooFewEpisodesError, match="three states"):
        verdicts(drifting(np.random.default_rng(0)), STEPS["t"].to_numpy() % 2)


def test_a_surrogate_keeps_covariance_and_autocorrelation():
    rng, episodes = np.random.default_rng(0), STEPS["episode"].to_numpy()
    points = np.c_[3 * drifting(rng, 1, 0.9), drifting(rng, 1, 0.2)] @ [[0.6, 0.8], [-0.8, 0.6]] + 5
    drawn = [surrogate(points, episodes, rng) for _ in range(20)]
    np.testing.assert_allclose(np.mean([np.cov(each.T) for each in drawn], axis=0), np.cov(points.T), rtol=0.07)
    lags = np.mean([autocovariance(each, episodes)[:8] for each in drawn], axis=0)
    np.testing.assert_allclose(lags, autocovariance(points, episodes)[:8], rtol=0.1)


def test_a_curved_surface_is_low_dimensional_and_a_flat_slow_cloud_is_not():
    rng = np.random.default_rng(0)
    angles = drifting(rng, 2)[..., None] * np.arange(1, 6)
    surface = np.hstack([np.cos(angles), np.sin(angles)]).reshape(len(STEPS), -1)
    assert judge_low_dimension(as_dataset(surface), 0.1)[0].verdict == "supported"
    for _ in range(3):
        cloud = drifting(rng, memory=0.98) * 0.7 ** np.arange(WIDTH)
        assert judge_low_dimension(as_dataset(cloud), 0.1)[0].verdict != "supported"


def test_alignment_is_one_under_rotation_and_zero_between_wide_unrelated_layers():
    rng = np.random.default_rng(0)
    one, other = rng.normal(size=(2, len(STEPS), 600))
    turned = 3 * one @ np.linalg.qr(rng.normal(size=(600, 600)))[0] + 7
    np.testing.assert_allclose(layer_alignment(as_dataset(one, turned, other))[0], [1, 1, 0], atol=0.01)


def test_a_margin_that_no_gap_can_reach_is_named():
    steps, states = STEPS.assign(state=(STEPS["t"] // 10).astype(str)), [*"0123"]
    shape = measure_shape(plant_shape("clusters", steps["state"], states), steps, "state", states)
    assert judge_shape(shape, steps, "state", states, 0.1)[0].verdict == "supported"
    assert "smaller margin" in judge_shape(shape, steps, "state", states, 0.25)[0].reason
