"""The network that all OpenVLA checkpoints share, on stock timm and transformers, under its released names."""

import re
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn
from transformers import LlamaConfig, LlamaForCausalLM

from vlascope.policies.openvla.checkpoint import CAMERAS, TOWERS, tower_overrides
from vlascope.taps.hooks import Hooks


class Prismatic(nn.Module):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        towers = [
            timm.create_model(name, pretrained=False, num_classes=0, img_size=size, **overrides)
            for name, size, overrides in zip(
                config["timm_model_ids"], config["image_sizes"], tower_overrides(config), strict=True
            )
        ]
        self.vision_backbone: Any = nn.ModuleDict(dict(zip(TOWERS.values(), towers, strict=True)))
        # What text_config leaves out takes transformers' defaults, as upstream does. They are not Llama 2's.
        llama = LlamaConfig(**config["text_config"], attn_implementation="sdpa")
        self.language_model = LlamaForCausalLM(llama)
        self.width: int = llama.hidden_size
        self.projector = mlp(fused := sum(tower.embed_dim for tower in towers), 4 * fused, self.width, self.width)

    def rebuild_buffers(self, device: str) -> None:
        """The rotary frequencies are in no checkpoint, so a network built on the meta device has none."""
        llama = self.language_model.model
        llama.rotary_emb = type(llama.rotary_emb)(llama.config).to(device)

    def embed(self, ids: Tensor) -> Tensor:
        return self.language_model.model.embed_tokens(ids)

    def see(self, pixels: Tensor, hooks: Hooks) -> Tensor:
        """[row, camera, tower, channel, y, x] inputs to [row, camera, patch, hidden] embeddings."""
        rows, cameras = pixels.shape[:2]
        features = []
        for index, (stream, name) in enumerate(TOWERS.items()):
            tower = self.vision_backbone[name]
            hidden = tower._pos_embed(tower.patch_embed(pixels[:, :, index].flatten(0, 1)))
            prefix = tower.num_prefix_tokens
            spans = [
                span
                for camera in list(CAMERAS)[:cameras]
                for span in (("", prefix), (camera, hidden.shape[1] - prefix))
            ]
            masks = token_masks(spans, rows, pixels.device)
            for layer, block in enumerate(tower.blocks[:-1]):
                by_row = block(hidden).reshape(rows, -1, hidden.shape[-1])
                hidden = hooks(stream, layer, "prefill", by_row, masks).reshape(hidden.shape)
            features.append(hidden[:, prefix:])
        return self.projector(torch.cat(features, dim=-1)).unflatten(0, (rows, cameras))

    def think(
        self, hidden: Tensor, positions: Tensor, visible: Tensor, masks: Mapping[str, Tensor], hooks: Hooks
    ) -> Tensor:
        """The language blocks, before the final norm. `visible` is [row, query or 1, key]."""
        llama = self.language_model.model
        rotation = llama.rotary_emb(hidden, positions)
        for layer, block in enumerate(llama.layers):
            hidden = block(hidden, attention_mask=visible[:, None], position_embeddings=rotation)
            hidden = hooks("backbone", layer, "prefill", hidden, masks)
        return hidden


def mlp(*widths: int) -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for number in range(1, len(widths)):
        if number > 1:
            layers[f"gelu{number}"] = nn.GELU()
        layers[f"fc{number}"] = nn.Linear(widths[number - 1], widths[number])
    return nn.Sequential(layers)


def token_masks(spans: Sequence[tuple[str, int]], rows: int, device: torch.device) -> dict[str, Tensor]:
    """A [row, token] mask for each named span of a sequence, for all of its images, and for all of it."""
    positions = torch.arange(sum(length for _, length in spans), device=device).expand(rows, -1)
    masks, start = {"all": positions >= 0, "image": positions < 0}, 0
    for name, length in spans:
        masks[name] = (positions >= start) & (positions < start + length)
        if name in CAMERAS:
            masks["image"] = masks["image"] | masks[name]
        start += length
    return masks


def timm_name(released: str) -> str:
    return re.sub(r"(\.ls[12])\.scale_factor$", r"\1.gamma", released)


def released_name(name: str) -> str:
    return re.sub(r"(\.ls[12])\.gamma$", r"\1.scale_factor", name)
