import numpy as np
import pytest
import skdim
from support.datasets import as_dataset, drift

from vlascope import intrinsic_dimension
from vlascope.analysis.manifold import fit_manifold
from vlascope.analysis.terms import AXES
from vlascope.errors import DataError, TooFewEpisodesError


def test_drifting_noise_does_not_look_low_dimensional():
    noise = drift(np.random.default_rng(0), 30, 60, 30)
    assert skdim.id.TwoNN().fit(noise).dimension_ < 8  # the trap
    found = intrinsic_dimension(as_dataset([noise], 30).sel(layer=0))
    assert float(found) > 14
    assert found.mle.value > 12


@pytest.mark.parametrize("memory", [0, 0.98])
@pytest.mark.parametrize("dimension", [1, 3, 6])
def test_a_planted_curved_manifold_is_measured_however_slowly_it_is_crossed(dimension, memory):
    rng = np.random.default_rng(dimension)
    latent = drift(rng, 150, 40, dimension, memory)
    points = np.sin(latent @ rng.normal(0, 0.3 / dimension**0.5, (dimension, 64)) + rng.normal(size=64))
    found = intrinsic_dimension(as_dataset([points], 150))
    assert [found.two_nn.value, found.mle.value] == pytest.approx([dimension] * 2, rel=0.17)
    assert found.two_nn.low < found.two_nn.value < found.two_nn.high


def test_on_independent_frames_the_estimates_equal_scikit_dimensions():
    points = np.random.default_rng(1).normal(size=(1500, 5)).astype(np.float32)
    found = intrinsic_dimension(as_dataset([points], 1500))
    assert found.mle.value == pytest.approx(skdim.id.MLE().fit(points, n_neighbors=10).dimension_, rel=1e-4)
    assert found.two_nn.value == pytest.approx(skdim.id.TwoNN().fit(points).dimension_, rel=0.05)


def test_repeated_frames_do_not_change_the_estimate():
    points = np.random.default_rng(2).normal(size=(600, 4))
    once, twice = (intrinsic_dimension(as_dataset([x], len(x) // 10)) for x in (points, np.r_[points, points]))
    assert float(twice) == pytest.approx(float(once), rel=0.02)


def test_too_few_episodes_or_several_layers_are_refused():
    noise = drift(np.random.default_rng(3), 4, 50, 30, 0.99)
    with pytest.raises(TooFewEpisodesError, match="more episodes"):
        intrinsic_dimension(as_dataset([noise], 4))
    with pytest.raises(DataError, match="one layer"):
        intrinsic_dimension(as_dataset([noise, noise], 4))


def test_the_spline_follows_a_planted_arc_through_its_centroids():
    rng = np.random.default_rng(4)
    state = np.tile(np.repeat(np.arange(5), 4), 30)
    plane = np.linalg.qr(rng.normal(size=(40, 2)))[0].T
    points = 10 * np.c_[np.cos(state * 0.6), np.sin(state * 0.6)] @ plane + rng.normal(0, 0.2, (600, 40))
    names = np.array(["e", "d", "c", "b", "a"])
    manifold = fit_manifold(as_dataset([points], 30, phase=names[state]), "phase", [*names, "never seen"])
    centroids, spline = manifold.centroids[AXES].to_numpy(), manifold.spline[AXES].to_numpy()
    assert manifold.centroids["state"].tolist() == names.tolist()
    assert np.linalg.norm(np.diff(centroids, axis=0), axis=1) == pytest.approx([20 * np.sin(0.3)] * 4, abs=0.1)
    assert np.linalg.norm(spline[:, None] - centroids, axis=-1).min(axis=0).max() < 0.15
    assert np.linalg.norm(np.diff(spline, axis=0), axis=1).sum() == pytest.approx(24, rel=0.01)
    variances = np.linalg.eigvalsh(np.cov(points.T))[::-1]
    assert manifold.variance["cumulative"][2] == pytest.approx(variances[:3].sum() / variances.sum(), rel=1e-3)
