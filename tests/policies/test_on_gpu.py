"""Compiled blocks and CUDA graphs against the plain path on the CPU, with edits and capture on."""

import numpy as np
import pytest
import torch
from support import MINI
from support.tiny_openha import write_openha

import vlascope
from vlascope import Add, Edit, History, Site, Turn, as_queries
from vlascope.policies import blocks
from vlascope.taps.hooks import Hooks
from vlascope.taps.readers import MeanTap

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def answers(name, device, queries, site):
    policy, tap = vlascope.load_policy(name, device), MeanTap(site)
    shape = policy.shape_for(blocks.COMPILED_ROWS, [query.prompt for query in queries])
    policy.respond(queries[::-1], shape=shape)  # a second batch must not see what the first left
    return policy.respond(queries, [tap], shape), tap.mean[: len(queries)].cpu().numpy()


def check(name, queries, site, monkeypatch):
    monkeypatch.setattr(blocks, "COMPILED_WIDTH", 0)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    before = sum(blocks.compiled.cache_info()[:2])
    (plain, plain_means), (fast, fast_means) = (answers(name, device, queries, site) for device in ("cpu", "cuda"))
    assert sum(blocks.compiled.cache_info()[:2]) > before
    np.testing.assert_allclose(fast_means, plain_means, atol=1e-3 * np.abs(plain_means).max())
    np.testing.assert_allclose(fast.actions, plain.actions, atol=1e-3)
    assert np.abs(plain_means[0] - plain_means[1]).max() > 0.05 * np.abs(plain_means).max()  # the edit acted
    return plain, fast


def test_oft(observations, monkeypatch):
    push = Edit(Site("backbone", 2, "action"), Add(np.random.default_rng(0).normal(size=128)), 1)
    queries = as_queries(observations[:1] * 2, ["turn on the stove"] * 2, edits=[[], push])
    check(MINI, queries, Site("backbone", 4, "action"), monkeypatch)


def test_openha(monkeypatch):
    rng = np.random.default_rng(0)
    seen = [{"pov": frame} for frame in rng.integers(256, size=(2, 56, 56, 3), dtype=np.uint8)]
    push = Edit(Site("backbone", 2, "last", "verb"), Add(rng.normal(size=64)), 2)
    history = [History(), History(), History(1, turns=(Turn(seen[1], "Grounding: Kill \n, Action: press(w)"),))]
    queries = as_queries(seen[:1] * 3, ["Mine the tree."] * 3, edits=[[], push, []], history=history)
    plain, fast = check("mini-openha-crafter", queries, Site("backbone", 4, "last", "verb"), monkeypatch)
    assert fast.stated["reply"].tolist() == plain.stated["reply"].tolist()
    np.testing.assert_allclose(fast.stated["p_click"], plain.stated["p_click"], atol=1e-3)


@torch.inference_mode()
def test_openhas_tower(tmp_path, monkeypatch):
    """The miniature's has no blocks."""
    monkeypatch.setattr(blocks, "COMPILED_WIDTH", 0)
    saved, rows = write_openha(tmp_path / "checkpoint"), blocks.COMPILED_ROWS
    frames, embedded = [*np.random.default_rng(0).integers(256, size=(rows, 56, 112, 3), dtype=np.uint8)], []
    before = sum(blocks.compiled.cache_info()[:2])
    for device in ("cpu", "cuda"):
        sight = vlascope.load_policy(saved["name"], device, system_prompt=saved["system_prompt"]).adapter.sight
        embedded.append(sight.embed(frames, rows, 0, Hooks(steady=True)).cpu())
    assert sum(blocks.compiled.cache_info()[:2]) > before
    torch.testing.assert_close(*embedded, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("compiles", [False, True])
def test_one_tokens_grouped_attention_in_bfloat16(compiles):
    attend = blocks.compiled(blocks.attend) if compiles else blocks.attend
    torch.manual_seed(0)
    query, keys, values = (torch.randn(3, *shape, 128).bfloat16() for shape in [(28, 1), (4, 320), (4, 320)])
    visible = torch.arange(320) < torch.tensor([1, 40, 320])[:, None, None, None]
    plain = blocks.attend(query.float(), keys.float(), values.float(), visible)
    fast = attend(*(each.cuda() for each in (query, keys, values, visible)))
    torch.testing.assert_close(fast.cpu().float(), plain, atol=0.01, rtol=0.01)
