import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from support import MINI

import vlascope
from vlascope.errors import CheckpointError
from vlascope.policies.sources import BUNDLED


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(BUNDLED / MINI, tmp_path / "my checkpoint")


def test_the_bundled_checkpoint_is_small():
    assert sum(path.stat().st_size for path in (BUNDLED / MINI).iterdir()) < 10e6


def test_an_unknown_name_lists_the_bundled_ones():
    with pytest.raises(CheckpointError, match=MINI):
        vlascope.load_policy("./mini-oft")


@pytest.mark.parametrize(
    "name", ["config.json", "model.safetensors", "tokenizer.json", "dataset_statistics.json", "proprio_projector--*"]
)
def test_a_missing_file_is_named(folder, name):
    next(folder.glob(name)).unlink()
    with pytest.raises(CheckpointError, match=name.rstrip("*")):
        vlascope.load_policy(folder)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "action_head--*"])
def test_a_truncated_file_is_named(folder, name):
    path = next(folder.glob(name))
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(CheckpointError, match=name.rstrip("*")):
        vlascope.load_policy(folder)


def test_oft_without_its_heads_does_not_pass_for_openvla(tmp_path):
    folder = shutil.copytree(BUNDLED / MINI, tmp_path / MINI, ignore=shutil.ignore_patterns("*.pt"))
    with pytest.raises(CheckpointError, match="lacks action_head"):
        vlascope.load_policy(folder)


def test_a_renamed_tensor_stops_the_load(folder):
    tensors = load_file(BUNDLED / MINI / "model.safetensors")
    tensors["projector.linear_1.bias"] = tensors.pop("projector.fc1.bias")
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(CheckpointError, match=r"1 missing, such as projector\.fc1\.bias; 1 unexpected"):
        vlascope.load_policy(folder)


def test_a_head_that_holds_code_is_not_unpickled(folder):
    torch.save({"model.fc1.weight": shutil.rmtree}, next(folder.glob("action_head--*")))
    with pytest.raises(CheckpointError, match="more than tensors"):
        vlascope.load_policy(folder)


def test_statistics_are_never_guessed(folder):
    path = folder / "dataset_statistics.json"
    statistics = json.loads(path.read_text())["libero_goal"]
    path.write_text(json.dumps({"libero_goal_no_noops": statistics, "libero_10_no_noops": statistics}))
    with pytest.raises(CheckpointError, match="libero_10, libero_goal"):
        vlascope.load_policy(folder)
    with pytest.raises(CheckpointError, match="no action statistics for libero_object"):
        vlascope.load_policy(folder, statistics="libero_object")
    assert vlascope.load_policy(folder, statistics="libero_goal").device == "cpu"


def test_a_wrong_camera_or_an_option_of_another_family_is_refused():
    with pytest.raises(CheckpointError, match=r"no camera 'front'.*agentview, wrist"):
        vlascope.load_policy(MINI, cameras={"front": "agentview_image"})
    with pytest.raises(CheckpointError, match="`actions_per_query` does not apply"):
        vlascope.load_policy(MINI, actions_per_query=4)


def test_only_a_checkpoint_that_says_so_gets_draft_frames(folder):
    assert vlascope.load_policy(folder).checkpoint.view.quality == "draft"
    config = json.loads((folder / "config.json").read_text())
    del config["render_quality"]
    (folder / "config.json").write_text(json.dumps(config))
    assert vlascope.load_policy(folder).checkpoint.view.quality == "reference"
