import numpy as np
import pytest
import torch
from support import MINI
from support.contract import ActorContract, Spy, openvla_words

import vlascope
from vlascope import Prompt, Site
from vlascope.errors import TapError
from vlascope.policies.inputs import robot_state
from vlascope.policies.openvla import images
from vlascope.policies.policy import as_queries
from vlascope.policies.protocol import BatchShape

PROMPTS = ["turn on the stove", Prompt("", "bare"), "open the top drawer and put the bowl inside"]


def plain_oft(mini, observation, instruction):
    """OFT as its paper has it, one row at a time, through timm's and transformers' own forward passes."""
    network, source = mini.adapter.network, mini.checkpoint.source
    base, statistics = network.base, source.read_json("dataset_statistics.json")["libero_goal"]
    frames = [observation[camera][::-1, ::-1] for camera in ("agentview_image", "robot0_eye_in_hand_image")]
    levels = images.centre_crop(images.shrink(frames, 84))
    features = []
    for tower, scaling in zip(
        base.vision_backbone.values(),
        source.read_json("preprocessor_config.json")["tvf_normalize_params"],
        strict=True,
    ):
        mean, std = (torch.tensor(scaling[name])[:, None, None] for name in ("mean", "std"))
        features += tower.get_intermediate_layers((levels / 255 - mean) / std, n=[len(tower.blocks) - 2])
    low, high = (np.array(statistics["proprio"][name]) for name in ("q01", "q99"))
    state = torch.tensor(np.clip(2 * (robot_state(observation) - low) / (high - low + 1e-8) - 1, -1, 1)).float()
    ids = torch.tensor([1, *mini.adapter.encoder.encode(Prompt(instruction))[0]])
    patches = base.projector(torch.cat(features, -1)).flatten(0, 1)
    parts = [base.embed(ids[:1]), patches, network.proprio_projector(state)[None], base.embed(ids[1:])]
    sequence = torch.cat([*parts, torch.zeros(56, 128), base.embed(torch.tensor([2]))])[None]
    everything_visible = torch.zeros(1, 1, sequence.shape[1], sequence.shape[1])
    output = base.language_model.model(
        inputs_embeds=sequence, attention_mask=everything_visible, output_hidden_states=True
    )
    first = len(patches) + 1 + len(ids) - 1
    z = network.action_head(output.last_hidden_state[0, first : first + 56].reshape(8, -1)).numpy()
    low, high = (np.array(statistics["action"][name])[:6] for name in ("q01", "q99"))
    actions = np.c_[low + (z[:, :6] + 1) / 2 * (high - low + 1e-8), np.where(z[:, 6] > 0.5, -1, 1)]
    return actions, output.hidden_states[3][0, first : first + 56].mean(dim=0).numpy()


def test_a_padded_row_equals_the_plain_forward_pass(mini, observations):
    site = Site("backbone", 2, "action")
    actions, residual = plain_oft(mini, observations[0], PROMPTS[0])
    np.testing.assert_allclose(mini.act(observations, PROMPTS)[0], actions, atol=1e-5)
    np.testing.assert_allclose(mini.activations(observations, PROMPTS, [site])[site][0], residual, atol=1e-4)


def test_batched_actions_equal_single_ones(mini, observations):
    single = [mini.act([observation], [prompt])[0] for observation, prompt in zip(observations, PROMPTS, strict=True)]
    batched = mini.act(observations, PROMPTS)
    assert batched.shape == (3, 8, 7)
    np.testing.assert_allclose(batched, single, atol=1e-5)


def test_at_one_shape_a_row_is_bit_identical_wherever_it_stands_and_whoever_is_beside_it(mini, observations):
    queries, shape = as_queries(observations, PROMPTS), BatchShape(4, 32)
    alone = mini.respond(queries[:1], shape=shape).actions[0]
    for place in range(4):
        batch = [queries[1], queries[2], queries[1]]
        batch.insert(place, queries[0])
        np.testing.assert_array_equal(mini.respond(batch, shape=shape).actions[place], alone)


@pytest.mark.parametrize("change", ["agentview_image", "robot0_eye_in_hand_image", "robot0_eef_pos"])
def test_each_input_changes_the_action(mini, observations, change):
    changed = {**observations[0], change: np.zeros_like(observations[0][change])}
    first, second, third = mini.act([observations[0], changed, observations[0]], [PROMPTS[0]] * 2 + [PROMPTS[2]])
    assert np.abs(first - second).max() > 0.01
    assert np.abs(first - third).max() > 0.1


def test_token_groups_match_the_token_ids(mini, observations):
    spies = {group: Spy(Site("backbone", 0, group)) for group in mini.checkpoint.streams["backbone"].tokens["prefill"]}
    mini.respond(as_queries(observations, PROMPTS), [*spies.values()])
    counts = {group: spy.mask.sum(dim=1).tolist() for group, spy in spies.items()}
    prompt = [17, 5, 22]  # the template's 13 tokens and the instruction's words; "In : Out :" and the space
    assert counts == {
        "all": [1 + 72 + 1 + length + 57 for length in prompt],
        "image": [72] * 3,
        "agentview": [36] * 3,
        "wrist": [36] * 3,
        "state": [1] * 3,
        "prompt": prompt,
        "instruction": [4, 0, 9],
        "last": [1] * 3,
        "action": [56] * 3,
    }
    encoder = mini.adapter.encoder
    ids = encoder.batch([Prompt(PROMPTS[0])], max(prompt), "cpu").ids[0]
    words = ids[spies["instruction"].mask[0, 74 : 74 + max(prompt)]]
    assert encoder._tokenizer.decode(words.tolist()) == PROMPTS[0]
    assert spies["last"].mask[0].nonzero().item() == spies["prompt"].mask[0].nonzero().max().item()
    assert spies["last"].mask[0].nonzero().item() == spies["action"].mask[0].nonzero().min().item()


def test_a_group_without_tokens_is_an_error(mini, observations):
    with pytest.raises(TapError, match="no such tokens"):
        mini.activations(observations[:1], [""], [Site("backbone", 0, "instruction")])


def test_bfloat16_stays_close_to_float32(mini, observations):
    halved = vlascope.load_policy(MINI, dtype="bfloat16").act(observations, PROMPTS)
    assert 0 < np.abs(halved - mini.act(observations, PROMPTS))[..., :6].mean() < 0.02


def test_a_negative_quaternion_is_not_flipped():
    observation = {"robot0_eef_pos": np.zeros(3), "robot0_gripper_qpos": np.zeros(2)}
    half = np.sqrt(0.5)
    assert robot_state({**observation, "robot0_eef_quat": [half, 0, 0, -half]})[3] == pytest.approx(1.5 * np.pi)
    assert not robot_state({**observation, "robot0_eef_quat": [0, 0, 0, 1]}).any()


class TestOFT(ActorContract):
    @pytest.fixture
    def policy(self, mini):
        return mini

    def words(self, policy, masks):
        return openvla_words(policy, masks)
