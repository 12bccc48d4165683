"""Clones the expert into a miniature Qwen2-VL, through the blocks that the adapter runs."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional
from transformers import Qwen2VLConfig, Qwen2VLForConditionalGeneration, Qwen2VLImageProcessor

from vlascope.devices import resolve_device
from vlascope.engine.machine import Machine
from vlascope.policies.blocks import opening_block
from vlascope.policies.openha import checkpoint
from vlascope.policies.openha.conversation import ENDS, IMAGE
from vlascope.policies.openha.decoder import positions_of, rotation_at
from vlascope.policies.openha.sight import Sight
from vlascope.training.crafter import language
from vlascope.training.crafter.demonstrations import RANDOM_SKIN
from vlascope.training.crafter.recipe import HISTORY, REPLY_TOKENS, TOKEN_SIDE, TRAINED_ON, CrafterRecipe
from vlascope.training.descent import descend
from vlascope.worlds.crafter import tiles
from vlascope.worlds.crafter.simulator import scaled
from vlascope.worlds.crafter.skins import SKINS, Look, Skin

LEARNING_RATE = 2e-3
RANDOM_SKINS = 2000
PREPROCESSOR = {
    "image_processor_type": "Qwen2VLImageProcessor",
    "patch_size": TOKEN_SIDE // 2,
    "merge_size": 2,
    "temporal_patch_size": 1,
}
# None of these is the texture of the block that training never shows.
_FLOORS, _OBSTACLES = ("grass", "path", "sand"), ("water", "lava")
_BLOCKS = ("tree", "coal", "iron", "plant-ripe", "table", "furnace", "fence", "log", "plant")


def train(output: Path, recipe: CrafterRecipe, demonstrations: Path, machine: Machine) -> None:
    device = resolve_device(machine.device)
    torch.manual_seed(recipe.seed)
    tokenizer, conversation = language.build_conversation()
    with np.load(demonstrations) as saved:
        ids, labels, kinds, skins = (torch.tensor(saved[n], device=device) for n in ("ids", "labels", "kinds", "skin"))
    model = Qwen2VLForConditionalGeneration(_config(tokenizer, recipe.width)).to(device)
    tower, text = model.model.visual, model.model.language_model
    atlases = _atlases(recipe.seed, min(RANDOM_SKINS, recipe.steps)).to(device)

    def loss(ids: Tensor, labels: Tensor, kinds: Tensor, atlas: Tensor) -> Tensor:
        images = ids == conversation.image_id
        place = (images.cumsum(dim=1) - 1).clamp(min=0)  # a first tick has one frame, and its two are the same
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            # The tower has no blocks, so a token depends on its own tile alone, and each kind is embedded once.
            by_kind = tower.merger(tower.patch_embed(atlas.flatten(0, 1))).unflatten(0, (len(ids), -1))
            seen = functional.one_hot(kinds.gather(1, place), tiles.KINDS).to(by_kind.dtype) @ by_kind
            hidden = torch.where(images[..., None], seen, text.embed_tokens(ids))
            rotation = rotation_at(text, positions_of(images, (tiles.SIDE, tiles.SIDE)), hidden.dtype)
            for block in text.layers:
                hidden, _ = opening_block(block, hidden, rotation, room=0)
            logits = model.lm_head(text.norm(hidden))
        return functional.cross_entropy(logits.float().flatten(0, 1), labels.flatten())

    def batch() -> tuple[Tensor, ...]:
        rows = torch.randint(len(ids), (recipe.batch,), device=device)
        skin = torch.where(skins[rows] < RANDOM_SKIN, skins[rows], torch.randint_like(rows, RANDOM_SKIN, len(atlases)))
        return ids[rows].long(), labels[rows].long(), kinds[rows].long(), atlases[skin]

    descend(model, loss, batch, recipe.steps, LEARNING_RATE)
    _export(model, tokenizer, output)


def _config(tokenizer: Tokenizer, width: int) -> Any:
    return Qwen2VLConfig(
        text_config={
            "vocab_size": tokenizer.get_vocab_size(),
            "hidden_size": width,
            "intermediate_size": 2 * width,
            "num_hidden_layers": 6,
            "num_attention_heads": width // 16,
            "num_key_value_heads": width // 16,
            "rope_parameters": {"rope_type": "default", "rope_theta": 10.0, "mrope_section": [2, 3, 3]},
            "initializer_range": 0.08,
            "bos_token_id": None,
            "eos_token_id": tokenizer.token_to_id(ENDS[0]),
        },
        vision_config={
            "depth": 0,
            "embed_dim": 32,
            "num_heads": 2,
            "hidden_size": width,
            "patch_size": PREPROCESSOR["patch_size"],
            "temporal_patch_size": 1,
            "initializer_range": 0.08,
        },
        image_token_id=tokenizer.token_to_id(IMAGE),
        vision_start_token_id=tokenizer.token_to_id("<|vision_start|>"),
        vision_end_token_id=tokenizer.token_to_id("<|vision_end|>"),
    )


def _atlases(seed: int, random_skins: int) -> Tensor:
    """[skin, patch, value]: every kind of tile in a row, as the adapter's processor gives it to the tower."""
    rng = np.random.default_rng(seed)

    def look(textures: tuple[str, ...]) -> Look:
        red, green, blue = rng.integers(30, 256, 3).tolist()
        return str(rng.choice(textures)), (red, green, blue)

    skins = [SKINS[scene] for scene in TRAINED_ON]
    skins += [Skin("", look(_FLOORS), look(_BLOCKS), look(_OBSTACLES)) for _ in range(random_skins)]
    strips = [tiles.assemble(tiles.atlas(skin), np.arange(tiles.KINDS)[None]) for skin in skins]
    sight = Sight(None, Qwen2VLImageProcessor.from_dict(PREPROCESSOR), checkpoint.RELEASED["max_pixels"])
    patches = sight.patches([scaled(strip, tiles.KINDS * TOKEN_SIDE, TOKEN_SIDE) for strip in strips])
    return patches["pixel_values"].unflatten(0, (len(skins), -1))


def _export(model: Any, tokenizer: Tokenizer, folder: Path) -> None:
    settings = {
        "system_prompt_sha256": checkpoint.prompt_hash(language.SYSTEM_PROMPT),
        "history": HISTORY,
        "reply_tokens": REPLY_TOKENS,
        "render_size": tiles.SIDE * TOKEN_SIDE,
        "dtype": "float32",
        "trained_on": TRAINED_ON,
    }
    setattr(model.config, checkpoint.SETTINGS_KEY, settings)
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "chat_template.jinja").write_text(language.TEMPLATE)
    (folder / checkpoint.PROMPT_FILE).write_text(language.SYSTEM_PROMPT)
    (folder / "preprocessor_config.json").write_text(json.dumps(PREPROCESSOR, indent=2) + "\n")
