"""Run in both environments, since transformers nests and masks these models differently by release."""

import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from support import tiny
from support.contract import INSTRUCTIONS, OBSERVATIONS, QUERIES, ReaderContract, assert_close, edited, pushes

import vlascope
from vlascope import Site
from vlascope.errors import CheckpointError


@pytest.fixture(scope="module", params=["paligemma", "smolvlm"])
def policy(request, tmp_path_factory):
    return vlascope.load_policy(getattr(tiny, request.param)(tmp_path_factory.mktemp("tiny") / request.param))


def frames_of(observation):
    return [observation[camera][::-1, ::-1].copy() for camera in ("agentview_image", "robot0_eye_in_hand_image")]


class TestBackbones(ReaderContract):
    def words(self, policy, mask):
        ids = policy.adapter.encode([*map(frames_of, OBSERVATIONS)], [query.prompt for query in QUERIES])["input_ids"]
        return [policy.adapter.processor.decode(row[kept]) for row, kept in zip(ids, mask, strict=True)]


def plain_residual(policy, layer):
    """Of the first query, through the published processor and model with nothing of ours between them."""
    folder, frames = policy.checkpoint.source.folder, frames_of(OBSERVATIONS[0])
    processor = transformers.AutoProcessor.from_pretrained(folder)
    if policy.checkpoint.kind == "paligemma":
        batch = processor(text="<image><image>" + INSTRUCTIONS[0], images=[frames], return_tensors="pt")
    else:
        content = [{"type": "image"}, {"type": "image"}, {"type": "text", "text": INSTRUCTIONS[0]}]
        text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        one_tile = {"do_image_splitting": False, "size": processor.image_processor.max_image_size}
        batch = processor(text=text, images=[frames], return_tensors="pt", images_kwargs=one_tile)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        return model(**batch, output_hidden_states=True).hidden_states[layer + 1][0].mean(dim=0).numpy()


def test_activations_equal_transformers_own(policy):
    site = Site("backbone", 1, "all")
    assert_close(policy.capture(QUERIES, [site])[site][0], plain_residual(policy, 1))


def test_only_paligemmas_image_tokens_read_the_instruction(policy):
    site = Site("backbone", 2, "image")
    first, second = policy.activations(OBSERVATIONS[:1] * 2, INSTRUCTIONS[:2], [site])[site]
    assert (np.abs(first - second).max() > 1e-3) == (policy.checkpoint.kind == "paligemma")


def test_a_backbone_does_not_act(policy):
    with pytest.raises(CheckpointError, match="bare backbone"):
        policy.act(OBSERVATIONS, INSTRUCTIONS)
    with pytest.raises(CheckpointError, match="no action to give or steer"):
        policy.respond(edited(QUERIES, pushes(policy)[0]))


def test_a_renamed_tensor_stops_the_load(policy, tmp_path):
    folder = shutil.copytree(policy.checkpoint.source.folder, tmp_path / "copy")
    tensors = load_file(policy.checkpoint.source.folder / "model.safetensors")
    tensors["renamed"] = tensors.pop(next(name for name in tensors if "up_proj" in name))
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(CheckpointError, match=r"1 missing, such as .*up_proj.*1 unexpected"):
        vlascope.load_policy(folder)


def test_the_published_smolvlm_loads_by_name_and_equals_transformers():
    tiny.smolvlm_on_hub()
    policy, site = vlascope.load_policy(tiny.SMOLVLM), Site("backbone", 20, "all")
    assert policy.checkpoint.streams["backbone"].layers == 30
    assert_close(policy.capture(QUERIES[:1], [site])[site][0], plain_residual(policy, 20), 1e-3)
