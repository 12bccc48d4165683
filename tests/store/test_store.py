import contextlib

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import vlascope
from vlascope import EpisodeStore
from vlascope.errors import DataError, StoreError
from vlascope.store import archives
from vlascope.store.activations import ActivationWriter, open_activations
from vlascope.store.atomic import completed
from vlascope.store.monitors import Alarm, Probe, name_of_task, save_alarm
from vlascope.store.shelf import Shelf
from vlascope.store.tables import read_table, write_tables
from vlascope.worlds.protocol import View

VIEW = View(("agentview_image",), 8)
FRAMES = {"agentview_image": np.random.default_rng(0).integers(256, size=(9, 8, 8, 3), dtype=np.uint8)}


def write_activations(path, values):
    episode, t = np.divmod(np.arange(len(values)), 20)
    writer = ActivationWriter(path, {"episode": episode, "task": episode % 2, "t": t, "remaining": -t}, [0, 5, 9], {})
    for piece in np.array_split(values, 37):
        writer.append(piece)
    return writer


def test_activations_come_back_exactly_from_a_few_files(tmp_path):
    values = np.random.default_rng(0).normal(size=(700, 3, 16)).astype(np.float32)
    write_activations(tmp_path, values).close()
    dataset = xr.open_zarr(tmp_path)
    np.testing.assert_array_equal(dataset["activation"], values)
    assert dataset["activation"].encoding["chunks"] == (256, 1, 16)
    assert len([path for path in (tmp_path / "activation" / "c").rglob("*") if path.is_file()]) == 3


def test_a_lost_shard_is_noticed(tmp_path):
    write_activations(tmp_path, np.ones((700, 3, 16), np.float32)).close()
    (tmp_path / "activation" / "c" / "1" / "0" / "0").unlink()
    with pytest.raises(DataError, match="not finite"):
        vlascope.fit_probe(open_activations(tmp_path))


def test_a_writer_that_got_too_few_steps_does_not_close(tmp_path):
    writer = ActivationWriter(tmp_path, {"t": np.arange(5)}, [0], {})
    writer.append(np.ones((4, 1, 2)))
    with pytest.raises(StoreError, match="4 of its 5"):
        writer.close()


@pytest.mark.parametrize("damage", ["truncated", "flipped", "empty"])
def test_a_damaged_file_is_noticed(tmp_path, damage):
    store = EpisodeStore(tmp_path)
    store.write_frames("abc", VIEW, FRAMES, "toy")
    np.testing.assert_equal(store.read_frames("abc", VIEW), FRAMES)
    content = store.frames_path("abc", VIEW).read_bytes()
    flipped = content[:1000] + bytes([content[1000] ^ 1]) + content[1001:]
    store.frames_path("abc", VIEW).write_bytes({"truncated": content[:900], "flipped": flipped, "empty": b""}[damage])
    with pytest.raises(StoreError, match="damaged"):
        store.read_frames("abc", VIEW)


def test_a_later_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archives, "FORMAT_VERSION", 99)
        EpisodeStore(tmp_path).write_frames("abc", VIEW, FRAMES, "toy")
    with pytest.raises(StoreError, match="format 99"):
        EpisodeStore(tmp_path).read_frames("abc", VIEW)


def test_a_failed_write_leaves_what_was_there(tmp_path):
    def fail_midway():
        with completed(tmp_path / "result") as partial:
            partial.write_text("half")
            raise OSError("disk full")

    (tmp_path / "result").write_text("whole")
    with pytest.raises(OSError, match="disk full"):
        fail_midway()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


def test_text_stays_text_in_tables(tmp_path):
    table = pd.DataFrame({"name": ["=1+1", "'=x", "NA", 'a,"b"', "-up"], "value": [-1.5, 2, 3, 4, 5]})
    write_tables(tmp_path, {"table": table})
    assert (tmp_path / "table.csv").read_text().splitlines()[1] == "'=1+1,-1.5"
    pd.testing.assert_frame_equal(read_table(tmp_path, "table"), table)


def test_an_alarm_keeps_apart_tasks_that_share_an_instruction(tmp_path):
    probe = Probe("policy", vlascope.Site("backbone", 0, "all"), "remaining", vlascope.ReadOut(np.ones(1)))
    usual = {name_of_task("kill", 2): 10, name_of_task("kill", 5): 40, name_of_task("mine", None): 20}
    save_alarm(tmp_path / "alarm.npz", Alarm(probe, usual, 0.3, 0.05))
    alarm, start = vlascope.load_alarm(tmp_path / "alarm.npz"), np.ones(1)
    assert [alarm.score(start, 10, *task) for task in [("kill", 2), ("kill", 5), ("mine", 1)]] == [1, 0.25, 0.5]
    with pytest.raises(DataError, match="Pass `task`"):
        alarm.score(start, 10, "kill")


def test_two_experiments_can_extract_the_same_thing_at_once(tmp_path):
    outputs = {name: tmp_path / name / "original-same" for name in "ab"}
    with contextlib.ExitStack() as attempts:
        for name, output in outputs.items():
            output.parent.mkdir()
            attempts.enter_context(Shelf(tmp_path, "code", name).attempt(output)).mkdir()
    assert all(output.is_dir() for output in outputs.values())
