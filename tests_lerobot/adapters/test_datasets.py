import numpy as np
import pytest
from support import tiny_lerobot

from vlascope import EpisodeKey, EpisodeStore
from vlascope.errors import DataError
from vlascope.importers.dataset import Dataset
from vlascope.importers.lerobot import import_episodes
from vlascope.store.manifests import read_manifest


@pytest.mark.parametrize("videos", [True, False], ids=["videos", "pictures"])
def test_a_data_set_becomes_records(tmp_path, videos):
    dataset = Dataset(tiny_lerobot.save_dataset(tmp_path / "robot", episodes=4, videos=videos), "content", stride=5)
    store = EpisodeStore(tmp_path / "store")
    import_episodes(tmp_path / "manifest.json", dataset, 10, store)
    names = read_manifest(tmp_path / "manifest.json")
    records = [store.read(name) for name in names]
    assert [record.key for record in records] == [
        EpisodeKey(0, 0),
        EpisodeKey(1, 0),
        EpisodeKey(0, 1),
        EpisodeKey(0, 2),
    ]
    assert [record.success for record in records] == [True, True, True, False]
    assert records[2].steps == 26 - 8  # it went on recording after its success

    record, frames = records[1], store.read_frames(names[1], None)
    assert (record.prompt["text"], record.query_steps.tolist()) == ("put the bowl on the plate", [0, 5, 10, 15, 20])
    assert record.actions[:, 0].tolist() == [*range(22)]
    assert record.sensors["observation.state"].shape == (23, 8)
    np.testing.assert_allclose(record.labels["load"], 1 + np.arange(23) / 100, rtol=1e-6)
    assert frames["observation.images.hand"][:, 0, 0, 0].tolist() == [0, 5, 10, 15, 20]
    top = frames["observation.images.top"]
    np.testing.assert_allclose(top[:, 5, 5, 0], 250 * record.query_steps // 23, atol=4 if videos else 0)
    assert top[:, -5:].max() < 5  # still the right way up


def test_a_folder_of_something_else_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)  # as in a job
    with pytest.raises(DataError, match="not a complete LeRobot data set"):
        import_episodes(tmp_path / "manifest.json", Dataset(tmp_path, "content"), 10, EpisodeStore(tmp_path))
