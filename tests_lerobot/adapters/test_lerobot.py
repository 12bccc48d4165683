"""pi0, pi0.5 and SmolVLA against LeRobot's own evaluation path. Run with the lerobot environment's Python."""

import json
import shutil

import numpy as np
import pytest
import torch
from lerobot.configs import PreTrainedConfig
from lerobot.envs.utils import preprocess_observation
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.processor.env_processor import LiberoProcessorStep
from safetensors.torch import load_file, load_model, save_file
from support import tiny_lerobot
from support.contract import INSTRUCTIONS, OBSERVATIONS, QUERIES, ActorContract, Spy, assert_close

import vlascope
from vlascope import EpisodeKey, Prompt, Site
from vlascope.errors import CheckpointError

tiny_lerobot.narrow_pi()


@pytest.fixture(scope="module", params=tiny_lerobot.KINDS)
def policy(request, tmp_path_factory):
    return vlascope.load_policy(
        tiny_lerobot.save_policy(request.param, tmp_path_factory.mktemp("tiny") / request.param)
    )


@pytest.fixture
def folder(policy, tmp_path):
    return shutil.copytree(policy.checkpoint.source.folder, tmp_path / "copy")


def lerobot_batch(policy, query):
    """As lerobot-eval builds it from the simulator's observation, and LeRobot's policy and postprocessor."""
    folder, seen = policy.checkpoint.source.folder, {name: value[None] for name, value in query.observation.items()}
    reference = get_policy_class(policy.checkpoint.kind).from_pretrained(folder).float()
    if policy.checkpoint.kind == "smolvla":  # it loaded its expert into bfloat16, which rounded the weights
        load_model(reference, folder / "model.safetensors")
    renamed = {
        f"observation.images.{old}": f"observation.images.{new}"
        for old, new in zip(("image", "image2"), policy.checkpoint.cameras, strict=True)
    }
    overrides = {"rename_observations_processor": {"rename_map": renamed}}
    before, after = make_pre_post_processors(reference.config, str(folder), preprocessor_overrides=overrides)
    hand = {"pos": seen["robot0_eef_pos"], "quat": seen["robot0_eef_quat"]}
    observation = {
        "pixels": {"image": seen["agentview_image"], "image2": seen["robot0_eye_in_hand_image"]},
        "robot_state": {"eef": hand, "gripper": {"qpos": seen["robot0_gripper_qpos"]}},
    }
    batch = LiberoProcessorStep().observation(preprocess_observation(observation)) | {"task": [query.prompt.text]}
    return before(batch), reference, after


class TestLeRobot(ActorContract):
    def words(self, policy, mask):
        start = 2 * (4 if policy.checkpoint.kind == "smolvla" else 16)
        ids = [lerobot_batch(policy, query)[0]["observation.language.tokens"][0] for query in QUERIES]
        tokenizer = policy.adapter._tokenising.input_tokenizer
        return [tokenizer.decode(row[kept[start : start + len(row)]]) for row, kept in zip(ids, mask, strict=True)]


def test_a_mixed_batch_gives_lerobots_actions(policy):
    for query, actions in zip(QUERIES, policy.respond(QUERIES).actions, strict=True):
        batch, reference, after = lerobot_batch(policy, query)
        noise = torch.from_numpy(np.random.default_rng(query.noise_seed).standard_normal((1, 6, 32), np.float32))
        np.testing.assert_allclose(actions, after(reference.predict_action_chunk(batch, noise=noise))[0, :4], atol=2e-5)


def test_noise_comes_from_the_episode_key(policy):
    keys = [EpisodeKey(0, 0), EpisodeKey(0, 0), EpisodeKey(0, 1)]
    first, same, other = policy.act(OBSERVATIONS[:1] * 3, INSTRUCTIONS[:1] * 3, keys)
    assert_close(same, first, 1e-6)
    assert np.abs(other - first).mean() > 0.01


def test_a_write_at_a_site_is_a_write_to_the_residual_stream(policy):
    """It must equal adding to the block's MLP output, which reaches the skip path as well as the next block."""
    push = torch.linspace(-3, 3, 64 if policy.checkpoint.kind == "smolvla" else 32)

    class Push(Spy):
        def __call__(self, hidden, _):
            return hidden + push

    pushed = policy.respond(QUERIES, [Push(Site("backbone", 1, "all"))]).actions
    name = "text_model" if policy.checkpoint.kind == "smolvla" else "language_model"
    mlp = next(
        module for path, module in policy.adapter.policy.named_modules() if path.endswith(f"{name}.layers.1.mlp")
    )
    with mlp.register_forward_hook(lambda _module, _inputs, output: output + push):
        assert_close(pushed, policy.respond(QUERIES).actions, 1e-5)
    assert np.abs(pushed - policy.respond(QUERIES).actions).max() > 1e-3


def test_in_bfloat16_each_tensor_has_the_type_that_lerobot_gives_it(policy, folder):
    kind, config = get_policy_class(policy.checkpoint.kind), PreTrainedConfig.from_pretrained(folder)
    if policy.checkpoint.kind == "smolvla":  # as when it is trained
        config.load_vlm_weights = True
        kind.from_pretrained(policy.checkpoint.source.folder, config=config).save_pretrained(folder)
    else:
        config.dtype = torch.bfloat16
    expected = {name: tensor.dtype for name, tensor in kind.from_pretrained(folder, config=config).state_dict().items()}
    halved = vlascope.load_policy(folder, dtype="bfloat16")
    assert {name: tensor.dtype for name, tensor in halved.adapter.policy.state_dict().items()} == expected
    assert set(expected.values()) == {torch.bfloat16, torch.float32}
    rounded, exact = (each.respond(QUERIES).actions.ravel() for each in (halved, policy))
    assert np.corrcoef(rounded, exact)[0, 1] > 0.99


def test_raw_text_skips_the_template_and_a_long_prompt_is_not_cut_short(policy):
    spy = Spy(Site("backbone", 0, "prompt"))
    policy.respond([type(QUERIES[0])(OBSERVATIONS[0], Prompt("turn on", "raw"))], [spy])
    assert spy.mask.sum() == (2 if policy.checkpoint.kind == "smolvla" else 3)
    with pytest.raises(CheckpointError, match="reads only"):
        policy.act(OBSERVATIONS[:1], ["put the bowl " * 30])


def test_a_missing_file_or_a_renamed_tensor_stops_the_load(policy, folder):
    tensors = load_file(policy.checkpoint.source.folder / "model.safetensors")
    tensors["model.output.bias"] = tensors.pop("model.action_out_proj.bias")
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(CheckpointError, match=r"1 missing, such as model\.action_out_proj\.bias; 1 unexpected"):
        vlascope.load_policy(folder)
    (folder / "model.safetensors").unlink()
    with pytest.raises(CheckpointError, match=r"lacks model\.safetensors"):
        vlascope.load_policy(folder)


def test_a_base_model_without_statistics_must_borrow_them(policy, folder):
    path = folder / "policy_preprocessor.json"
    pipeline = json.loads(path.read_text())
    for step in pipeline["steps"]:
        step.pop("state_file", None)
    path.write_text(json.dumps(pipeline))
    with pytest.raises(CheckpointError, match=r"no statistics for observation\.state"):
        vlascope.load_policy(folder)
    borrowing = vlascope.load_policy(folder, processors=policy.checkpoint.spec.name)
    np.testing.assert_array_equal(borrowing.respond(QUERIES).actions, policy.respond(QUERIES).actions)


def test_a_checkpoint_from_before_lerobot_07_only_names_its_tokenizer(policy, folder, tmp_path):
    elsewhere = shutil.move(folder / "tokenizer", tmp_path / "elsewhere")
    with pytest.raises(CheckpointError, match=r"lacks tokenizer/tokenizer\.json"):
        vlascope.load_policy(folder)
    pipeline = json.loads((path := folder / "policy_preprocessor.json").read_text())
    for step in pipeline["steps"]:
        if step.pop("artifacts", None):
            step["config"]["tokenizer_name"] = str(elsewhere)
    path.write_text(json.dumps(pipeline))
    older = vlascope.load_policy(folder)
    np.testing.assert_array_equal(older.respond(QUERIES).actions, policy.respond(QUERIES).actions)


def test_a_policy_with_a_memory_is_not_run_without_it(folder):
    config = json.loads((path := folder / "config.json").read_text())
    path.write_text(json.dumps(config | {"use_visual_memory": True}))
    with pytest.raises(CheckpointError, match="uses use_visual_memory"):
        vlascope.load_policy(folder)


def test_slots_hold_the_cameras_that_training_renamed_to_them(policy, folder):
    first, second = (f"observation.images.{slot}" for slot in policy.checkpoint.cameras)
    config, pipeline = (json.loads((folder / f"{name}.json").read_text()) for name in ("config", "policy_preprocessor"))
    config["input_features"][first]["shape"] = [64, 64, 3]  # as some data sets leave it
    pipeline["steps"][0]["config"]["rename_map"] = {
        "observation.images.image2": first,
        "observation.images.image": second,
    }
    for name, content in {"config": config, "policy_preprocessor": pipeline}.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    view = vlascope.load_policy(folder).checkpoint.view
    assert (view.cameras, view.size) == (("robot0_eye_in_hand_image", "agentview_image"), 64)


def test_a_wrong_camera_slot_or_robot_is_named(policy):
    with pytest.raises(CheckpointError, match=r"no camera 'front'. Its cameras are: (image|camera1)"):
        vlascope.load_policy(policy.checkpoint.spec.name, cameras={"front": "agentview_image"})
    with pytest.raises(CheckpointError, match="state of 8 numbers, and this robot's has 6"):
        policy.act([{**OBSERVATIONS[0], "observation.state": np.zeros(6)}], INSTRUCTIONS[:1])
