import dataclasses
import functools
import json
import shutil

import numpy as np
import pytest
import torch
from support import tiny
from support.contract import INSTRUCTIONS, QUERIES, ActorContract, assert_close, edited, openvla_words, pushes
from support.oracles import OPENVLA, needs_openvla
from torch._dynamo.testing import CompileCounterWithBackend

import vlascope
from vlascope import Prompt, Site
from vlascope.errors import CheckpointError
from vlascope.policies.openvla import causal, network
from vlascope.policies.openvla.network import Prismatic, released_name
from vlascope.policies.policy import as_queries
from vlascope.taps.hooks import Hooks


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return vlascope.load_policy(tiny.openvla(tmp_path_factory.mktemp("tiny") / "openvla"))


class TestOpenVLA(ActorContract):
    def words(self, policy, mask):
        return openvla_words(policy, mask)


@needs_openvla
def test_one_mixed_batch_gives_upstreams_tokens_actions_and_residuals():
    cases, policy = np.load(OPENVLA / "cases.npz"), vlascope.load_policy(OPENVLA / "checkpoint")
    observations = [{"agentview_image": frame} for frame in cases["agentview_image"]]
    wordings = zip(cases["instruction"].tolist(), cases["templated"], strict=True)
    prompts = [text if templated else Prompt("", "bare") for text, templated in wordings]
    assert len({policy.shape_for(1, [query.prompt]) for query in as_queries(observations, prompts)}) > 2

    np.testing.assert_array_equal(policy.act(observations, prompts)[:, 0], cases["action"])
    raw = [Prompt(text, "raw") for text in cases["prompt"].tolist()]
    np.testing.assert_array_equal(policy.respond(as_queries(observations, raw)).tokens, cases["action_tokens"])
    sites = [Site("backbone", layer, "last") for layer in range(3)]
    residuals = np.stack([*policy.activations(observations, prompts, sites).values()], axis=1)
    assert (np.linalg.norm(residuals - cases["residual"], axis=-1) < 1e-3 * np.linalg.norm(residuals, axis=-1)).all()


@needs_openvla
def test_the_full_size_model_has_the_released_keys_and_shapes():
    with torch.device("meta"):
        network = Prismatic(json.loads((OPENVLA / "released_config.json").read_text()), 1)
    shapes = {released_name(name): list(tensor.shape) for name, tensor in network.state_dict().items()}
    assert shapes == json.loads((OPENVLA / "released_key_shapes.json").read_text())
    assert (len(shapes), sum(map(np.prod, shapes.values()))) == (982, 7_541_237_184)
    assert network.language_model.config.rms_norm_eps == 1e-6


def test_cached_batched_decoding_equals_transformers_on_the_whole_sequence(policy):
    adapter, tokens = policy.adapter, policy.respond(QUERIES).tokens
    for query, generated in zip(QUERIES, torch.tensor(tokens), strict=True):
        prefix, _ = adapter.network.assemble(
            *adapter.encode([query], adapter.prompt_length(query.prompt), Hooks()), Hooks()
        )
        sequence = torch.cat([prefix, adapter.network.embed(generated[None, :-1])], dim=1)
        logits = adapter.network.language_model(inputs_embeds=sequence).logits
        assert logits[0, -7:].argmax(dim=-1).tolist() == generated.tolist()


def test_a_sweep_at_the_last_token_runs_no_earlier_token_again(policy):
    edit, lengths = vlascope.Edit(Site("backbone", 0, "last"), vlascope.Add(np.ones(128))), []
    mlp = policy.adapter.network.language_model.model.layers[2].mlp
    with mlp.register_forward_hook(lambda _module, _inputs, output: lengths.append(output.shape[1])):
        vlascope.sweep(policy, [edited(QUERIES, edit)] * 4)
    assert [length > 1 for length in lengths] == [True] + [False] * 4 * 7


def test_several_prompts_share_the_image_and_stop_at_the_last_site(policy):
    sites, lengths = [Site("backbone", 1, "last"), Site("backbone", 0, "all"), Site("vision_dino", 1, "image")], []
    variants = [[dataclasses.replace(query, prompt=Prompt(text)) for query in QUERIES] for text in INSTRUCTIONS]
    apart = [policy.capture(queries, sites) for queries in variants]
    first, _, last = (block.mlp for block in policy.adapter.network.language_model.model.layers)
    with (
        first.register_forward_hook(lambda _module, _inputs, output: lengths.append(output.shape[1])),
        last.register_forward_hook(lambda *_: pytest.fail("It went on past the last site.")),
    ):
        together = policy.capture_prompts(variants, sites)
    assert lengths == [37] + [lengths[1]] * 3
    for found, expected in zip(together, apart, strict=True):
        for site in sites:
            assert_close(found[site], expected[site])


@pytest.mark.parametrize("group", ["prompt", "instruction", "last", "action"])
def test_the_text_is_read_and_edited_alike_whether_or_not_the_image_is_tapped_beside_it(policy, group):
    layers = range(policy.checkpoint.streams["backbone"].layers)
    text, image = ([Site("backbone", layer, tokens) for layer in layers] for tokens in (group, "image"))
    queries = edited(
        QUERIES,
        vlascope.Edit(text[0], vlascope.Add(np.random.default_rng(0).normal(size=policy.adapter.network.width)), 1),
    )
    alone, beside = policy.capture(queries, text), policy.capture(queries, text + image)
    for site in text:
        assert_close(alone[site], beside[site])


def test_hooks_act_and_read_when_the_blocks_were_compiled_without_them(policy, monkeypatch):
    queries, sites = (
        edited(QUERIES, *pushes(policy)),
        [Site("backbone", 2, "all"), Site("backbone", 1, "action", "decode3")],
    )
    expected, plain = (policy.respond(queries).actions, policy.capture(queries, sites)), policy.respond(QUERIES).actions
    backend = CompileCounterWithBackend("aot_eager")
    compile_once = functools.cache(functools.partial(torch.compile, backend=backend, dynamic=False, fullgraph=True))
    for module in (causal, network):
        monkeypatch.setattr(module, "for_size", lambda function, *_: compile_once(function))
    np.testing.assert_array_equal(policy.respond(QUERIES).actions, plain)
    graphs = backend.frame_count
    np.testing.assert_array_equal(policy.respond(queries).actions, expected[0])
    assert np.abs(expected[0] - plain).max() > 0
    for site, mean in policy.capture(queries, sites).items():
        assert_close(mean, expected[1][site])
    assert backend.frame_count == graphs == 6  # two towers, two for the image, the prompt and a generated token


def test_only_a_caller_that_fixes_the_shape_asks_for_compiled_blocks(policy, monkeypatch):
    steady, site, shape = [], Site("backbone", 0, "last"), policy.shape_for(4, [query.prompt for query in QUERIES])
    monkeypatch.setattr(causal, "for_size", lambda function, _, hooks: steady.append(hooks.steady) or function)
    for given in (None, shape):
        steady.clear()
        policy.respond(QUERIES, shape=given)
        policy.capture(QUERIES, [site], given)
        assert set(steady) == {given is shape}


def test_image_tokens_cannot_depend_on_the_instruction(policy):
    site = Site("backbone", 2, "image")
    first, second = policy.activations([QUERIES[0].observation] * 2, ["turn on the stove", ""], [site])[site]
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_tokens_become_actions_and_words_are_counted(policy):
    """Here the action tokens are 128 to 383, where the released model's are 31744 to 31999."""
    response = policy.adapter.decode(np.array([[128, 129, 256, 383, 5, 400, 128], [256] * 6 + [383]]))
    low, high = (np.array(policy.checkpoint.statistics["libero_goal"]["action"][name])[:6] for name in ("q01", "q99"))
    values = 2 * (response.actions[:, 0, :6] - low) / (high - low) - 1
    np.testing.assert_allclose(values, np.array([[1, 1, 0, -1, 1, -1], [0] * 6]) * 254 / 255, atol=1e-12)
    assert response.actions[:, 0, 6].tolist() == [-1, 1]
    assert response.strays.tolist() == [2, 0]


def test_a_missing_shard_is_named(policy, tmp_path):
    folder = shutil.copytree(policy.checkpoint.source.folder, tmp_path / "copy")
    (folder / "model-00002-of-00002.safetensors").unlink()
    with pytest.raises(CheckpointError, match="lacks model-00002-of-00002"):
        vlascope.load_policy(folder)
