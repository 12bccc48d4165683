import numpy as np
import pytest
from support.demonstrations import expert_episode, write_demonstrations

from vlascope import EpisodeKey, EpisodeStore, Prompt
from vlascope.engine.replay import recorded_queries
from vlascope.errors import DataError
from vlascope.importers.dataset import Dataset
from vlascope.importers.libero_hdf5 import import_episodes
from vlascope.store.manifests import read_manifest


@pytest.fixture(scope="module")
def episode(simulator, mini):
    observations, actions = expert_episode(simulator, EpisodeKey(7, 0), mini.checkpoint.view)
    assert min(each["robot0_eef_quat"][3] for each in observations) < 0  # so a flipped sign would show
    return observations, actions


def imported(path, folder, per_task=50):
    store = EpisodeStore(folder / "store")
    import_episodes(folder / "manifest.json", Dataset(path, "content", stride=10), per_task, store)
    return store, read_manifest(folder / "manifest.json")


@pytest.mark.parametrize("published", [True, False], ids=["published", "regenerated"])
def test_a_policy_sees_an_imported_episode_as_it_would_have_seen_it_live(tmp_path, episode, mini, published):
    observations, actions = episode
    write_demonstrations(tmp_path / "KITCHEN_SCENE3_turn_on_the_stove_demo.hdf5", [episode], published)
    store, (name,) = imported(tmp_path, tmp_path)
    record, first = store.read(name), int(published)
    assert (record.prompt["text"], record.success) == ("turn on the stove", True)
    np.testing.assert_array_equal(record.actions, actions[first:][: record.steps])  # the action that followed
    np.testing.assert_array_equal(record.states[:-1, 0], first + np.arange(record.steps))
    live = [observations[first + step] for step in record.query_steps]
    replayed = mini.respond(recorded_queries(store, name, None, Prompt(**record.prompt))).actions
    np.testing.assert_allclose(replayed, mini.act(live, ["turn on the stove"] * len(live)), atol=1e-5)


def test_the_first_demonstrations_are_taken_by_number(tmp_path, episode):
    short = episode[0][:4], episode[1][:3]
    write_demonstrations(tmp_path / "a_demo.hdf5", [short] * 12)
    store, names = imported(tmp_path / "a_demo.hdf5", tmp_path, per_task=3)
    assert [store.read(name).key for name in names] == [EpisodeKey(0, number) for number in range(3)]


def test_a_file_of_something_else_is_named(tmp_path):
    with pytest.raises(DataError, match=r"no \.hdf5 file"):
        imported(tmp_path, tmp_path)
    (tmp_path / "notes.hdf5").write_text("not HDF5")
    with pytest.raises(DataError, match=r"notes\.hdf5 cannot be read"):
        imported(tmp_path, tmp_path)
