"""Activations as other tools save them, and as users select them."""

import numpy as np
import pytest
from support.datasets import as_dataset, remaining

from vlascope import fit_probe
from vlascope.errors import DataError
from vlascope.studies.opening import open_reading
from vlascope.studies.readings import Reading
from vlascope.taps.sites import Capture

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata", "ignore:The data type")
EPISODES, STEPS, TASKS = 50, 6, 5


@pytest.fixture
def dataset():
    """Each task holds the label in a unit of its own, so only a probe that has seen the task can read it."""
    label, task = remaining(EPISODES, STEPS), np.arange(EPISODES).repeat(STEPS) % TASKS
    layers = np.random.default_rng(0).normal(0, 0.01, (3, len(label), TASKS)) + label[:, None] * np.eye(TASKS)[task]
    return as_dataset(layers, EPISODES, TASKS, remaining=label)


def reopened(dataset, path, layers=None):
    dataset.to_zarr(path)
    return open_reading(Reading("theirs", Capture(layers=layers), path))


def test_seeds_in_steps_of_ten_do_not_hold_out_whole_tasks(dataset):
    seeded = dataset.assign_coords(initial_state=dataset["episode"] // TASKS * 10)
    np.testing.assert_array_equal(fit_probe(seeded)["fold"], fit_probe(dataset)["fold"])
    assert fit_probe(seeded)["selected_r2"] > 0.9 > 0.1 > fit_probe(seeded, hold_out="tasks")["selected_r2"]
    with pytest.raises(DataError, match="hold_out must be"):
        fit_probe(seeded, hold_out="task")


@pytest.mark.parametrize("kind", [object, str])
def test_text_marked_as_nan_is_no_class(dataset, tmp_path, kind):
    phase = np.array(["early", "early", np.nan, np.nan, "late", "late"] * EPISODES, kind)
    probe = fit_probe(reopened(dataset.assign_coords(phase=("step", phase)), tmp_path / "theirs"), "phase")
    assert (probe["class"].to_numpy().tolist(), probe.sizes["step"]) == (["early", "late"], 4 * EPISODES)


def test_layers_keep_their_numbers_and_come_in_order(dataset, tmp_path):
    unnamed = reopened(dataset.drop_vars("layer"), tmp_path / "unnamed", layers=(2,))
    assert fit_probe(unnamed)["best_layer"] == 2
    assert reopened(dataset.isel(layer=[2, 0, 1]), tmp_path / "unsorted").equals(dataset)


def test_a_selections_probe_lines_up_with_the_whole_dataset(dataset):
    whole = dataset.assign_coords(step=np.arange(EPISODES * STEPS))
    probe = fit_probe(whole.isel(step=(whole["task"] == 3) & (whole["t"] > 1)))
    own = whole.sel(step=probe["step"].to_numpy())
    np.testing.assert_array_equal(probe["episode"], own["episode"])
    np.testing.assert_array_equal(probe["label"], own["remaining"])
