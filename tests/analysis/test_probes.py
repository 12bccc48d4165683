import numpy as np
import pytest
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.datasets import as_dataset, drift, remaining

from vlascope import fit_probe
from vlascope.analysis.decoding import judge_decoding
from vlascope.analysis.ridge import PENALTIES
from vlascope.errors import DataError, TooFewEpisodesError


def reference_fit(x, y, folds):
    """scikit-learn's ridge, at the penalty with the least error over these folds."""

    def fit(rows, penalty):
        return make_pipeline(StandardScaler(), Ridge(penalty * rows.sum())).fit(x[rows], y[rows])

    def error(penalty):
        return sum(((fit(folds != k, penalty).predict(x[folds == k]) - y[folds == k]) ** 2).sum() for k in set(folds))

    return fit(folds >= 0, min(PENALTIES, key=error))


@pytest.mark.parametrize("width", [12, 250, 500], ids=["tall", "both", "wide"])
def test_the_probe_equals_scikit_learns(width):
    rng = np.random.default_rng(0)
    label = remaining(20, 18)
    x = (drift(rng, 20, 18, width, 0.5) + np.outer(label, rng.normal(size=width))) * rng.uniform(0.1, 30, width) + 500
    x[:, 0] = 7  # a dead unit
    dataset = as_dataset([x], 20, tasks=4, remaining=label)
    probe, x = fit_probe(dataset).sel(layer=0), dataset["activation"][:, 0].to_numpy().astype(float)
    folds, expected = probe["fold"].to_numpy(), np.empty(len(label))
    for k in set(folds):
        expected[folds == k] = reference_fit(x[folds != k], label[folds != k], folds[folds != k]).predict(x[folds == k])
    np.testing.assert_allclose(probe["prediction"], expected, atol=1e-8)
    assert probe["r2"].item() == pytest.approx(r2_score(label, expected))
    final = make_pipeline(StandardScaler(), Ridge(probe["penalty"].item() * len(x))).fit(x, label)
    np.testing.assert_allclose(x @ probe["weights"].to_numpy() + probe["bias"].item(), final.predict(x), atol=1e-8)


def test_the_classifier_equals_scikit_learns():
    rng = np.random.default_rng(1)
    x = drift(rng, 25, 20, 8, 0.5)
    label = np.array(["reach", "grasp", "carry"])[(x[:, :3] + rng.normal(size=(500, 3))).argmax(axis=1)]
    dataset = as_dataset([x], 25, phase=label)
    probe = fit_probe(dataset, "phase", penalties=[0.1]).sel(layer=0)
    classifier = make_pipeline(StandardScaler(), RidgeClassifier(0.1 * 400))
    expected = cross_val_predict(
        classifier, dataset["activation"][:, 0], label, groups=probe["fold"], cv=LeaveOneGroupOut()
    )
    assert probe["prediction"].idxmax("class").to_numpy().tolist() == expected.tolist()
    assert probe["accuracy"].item() == pytest.approx(balanced_accuracy_score(label, expected))


def test_a_planted_signal_is_found_in_its_layer_and_direction():
    rng = np.random.default_rng(2)
    label, direction = remaining(40, 30), np.eye(64)[5]
    layers = [drift(rng, 40, 30, 64, 0.5) for _ in range(3)]
    layers[1] += 15 * np.outer(label, direction)
    probe = fit_probe(as_dataset(layers, 40, remaining=label))
    assert probe["r2"].to_numpy() == pytest.approx([0, 0.95, 0], abs=0.03)
    assert (probe["best_layer"], probe["selected_r2"]) == (1, probe["r2"][1])
    weights = probe["weights"][1].to_numpy()
    assert weights @ direction > 0.95 * np.linalg.norm(weights)
    assert probe["shuffled_r2"].max() < 0.03


def test_drifting_noise_without_a_signal_scores_about_zero():
    """Split by frame, this data gives R² 0.99."""
    noise = drift(np.random.default_rng(3), 30, 100, 1024)
    probe = fit_probe(as_dataset([noise], 30, remaining=remaining(30, 100)))
    assert abs(probe["r2"].item()) < 0.05
    assert probe["clock_r2"] > 0.99


def test_the_clock_knows_each_tasks_length_and_survives_one_long_episode():
    lengths = [40, 10] * 15 + [200]
    label = np.concatenate([1 - np.arange(length) / length for length in lengths])
    dataset = as_dataset([np.zeros((len(label), 2))], 1, remaining=label)
    episode = np.repeat(np.arange(len(lengths)), lengths)
    t = np.concatenate([np.arange(length) for length in lengths])
    probe = fit_probe(dataset.assign_coords(episode=("step", episode), task=("step", episode % 2), t=("step", t)))
    assert np.abs(probe["clock_prediction"] - probe["label"])[episode % 2 == 1].mean() < 0.02
    assert np.abs(probe["clock_prediction"]).max() < 1.2


def test_an_episode_stays_in_one_fold_when_more_are_added():
    dataset = as_dataset([drift(np.random.default_rng(4), 40, 5, 4)], 40, remaining=remaining(40, 5))
    few, many = fit_probe(dataset.isel(step=slice(75))), fit_probe(dataset)
    assert many["fold"][:75].to_numpy().tolist() == few["fold"].to_numpy().tolist()
    assert (many["fold"].to_numpy().reshape(40, 5).std(axis=1) == 0).all()


def test_episodes_that_share_a_start_share_a_fold():
    dataset = as_dataset([drift(np.random.default_rng(4), 40, 5, 4)], 40, tasks=1, remaining=remaining(40, 5))
    folds = fit_probe(dataset.assign_coords(initial_state=dataset["episode"] // 2))["fold"].to_numpy()
    assert (folds.reshape(20, 10).std(axis=1) == 0).all()


def test_failures_are_left_out_and_row_order_does_not_matter():
    rng = np.random.default_rng(5)
    label = remaining(30, 10)
    x = drift(rng, 30, 10, 6, 0) + 5 * label[:, None]
    label[:50], x[:50] = np.nan, 1e6
    dataset = as_dataset([x], 30, remaining=label, initial_state=np.arange(300) // 50)
    probe = fit_probe(dataset)
    assert (probe.sizes["step"], probe.attrs["episodes"]) == (250, 25)
    assert probe["r2"] > 0.9
    assert fit_probe(dataset.isel(step=rng.permutation(300)))["r2"].item() == pytest.approx(probe["r2"].item())


def test_data_that_cannot_be_probed_is_refused():
    dataset = as_dataset([np.ones((20, 3))], 2, remaining=remaining(2, 10))
    with pytest.raises(TooFewEpisodesError, match="Only 2 episodes"):
        fit_probe(dataset)
    with pytest.raises(DataError, match=r"no per-step 'progress'.*remaining"):
        fit_probe(dataset, "progress")


def verdicts(dataset, target):
    return [verdict.verdict for verdict in judge_decoding(dataset, fit_probe(dataset, target), margin=0.1)]


def test_verdicts_tell_a_signal_from_a_clock_from_nothing():
    rng = np.random.default_rng(6)
    noise, wander, clock = drift(rng, 60, 30, 16, 0.7), drift(rng, 60, 30, 1, 0.7), remaining(60, 30)
    assert verdicts(as_dataset([noise + 2 * wander], 60, y=wander[:, 0]), "y") == ["supported", "supported"]
    assert verdicts(as_dataset([noise], 60, y=wander[:, 0]), "y") == ["refuted", "refuted"]
    mostly_clock = clock + 0.2 * wander[:, 0]
    assert verdicts(as_dataset([noise + 9 * clock[:, None]], 60, y=mostly_clock), "y") == ["supported", "refuted"]


def test_a_test_without_power_refutes_nothing():
    rng = np.random.default_rng(7)
    wide_noise = as_dataset([drift(rng, 10, 10, 600, 0.9)], 10, remaining=remaining(10, 10))
    assert verdicts(wide_noise, "remaining") == ["inconclusive", "inconclusive"]


def test_the_interval_covers_the_true_score():
    covered = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        label = drift(rng, 40, 10, 1, 0.9)
        probe = fit_probe(as_dataset([label + drift(rng, 40, 10, 1, 0.9)], 40, y=label[:, 0]), "y")
        covered += probe["r2_low"].item() <= 0.5 <= probe["r2_high"].item()
    assert covered >= 52
