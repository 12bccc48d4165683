"""The network that all OpenVLA checkpoints share, on stock timm and transformers, under its released names."""

import functools
import re
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import timm
import torch
from torch import Tensor, nn
from transformers import LlamaConfig, LlamaForCausalLM

from vlascope.policies.blocks import for_size, tower_block
from vlascope.policies.inputs import LIBERO_CAMERAS
from vlascope.policies.openvla.checkpoint import TOWERS, tower_overrides
from vlascope.policies.openvla.prompts import PromptTokens
from vlascope.taps.hooks import Hooks
from vlascope.taps.masks import full, last_of, placed, span_masks


class Prismatic(nn.Module):
    def __init__(self, config: Mapping[str, Any], opening_id: int) -> None:
        super().__init__()
        self._opening_id = opening_id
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
        """The rotary frequencies are in no checkpoint, and stay in float32 whatever the weights are in."""
        llama = self.language_model.model
        llama.rotary_emb = type(llama.rotary_emb)(llama.config).to(device)

    def embed(self, ids: Tensor) -> Tensor:
        return self.language_model.model.embed_tokens(ids)

    def assemble(
        self,
        pixels: Tensor,
        prompt: PromptTokens,
        hooks: Hooks,
        state: Tensor | None = None,
        tail: Tensor | None = None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The sequence's embeddings and token groups. Padding precedes the prompt, so all else has fixed places."""
        rows = len(pixels)
        parts = {
            "opening": self.embed(prompt.ids.new_full((rows, 1), self._opening_id)),
            **dict(zip(LIBERO_CAMERAS, self._see(pixels, hooks).unbind(1), strict=False)),
            **({} if state is None else {"state": state}),
            "prompt": self.embed(prompt.ids),
            **({} if tail is None else {"tail": tail}),
        }
        spans = {name: full(rows, part.shape[1], pixels.device) for name, part in parts.items()}
        masks = span_masks(spans | {"prompt": prompt.present}, LIBERO_CAMERAS)
        length = masks["all"].shape[1]
        start = length - prompt.ids.shape[1] - (0 if tail is None else tail.shape[1])
        masks |= {"instruction": placed(prompt.instruction, start, length), "last": last_of(masks["prompt"])}
        return torch.cat([*parts.values()], dim=1), masks

    def _see(self, pixels: Tensor, hooks: Hooks) -> Tensor:
        """[row, camera, tower, channel, y, x] inputs to [row, camera, patch, hidden] embeddings."""
        rows, cameras = pixels.shape[:2]
        features, remember = [], functools.partial(hooks.remember, of_frames=True)
        for index, (stream, name) in enumerate(TOWERS.items()):
            tower = self.vision_backbone[name]
            hidden = remember(stream, functools.partial(_patches, tower, pixels[:, :, index].flatten(0, 1)))
            prefix, spans = tower.num_prefix_tokens, {}
            for camera in [*LIBERO_CAMERAS][:cameras]:
                spans[f"before {camera}"] = full(rows, prefix, pixels.device)
                spans[camera] = full(rows, hidden.shape[1] - prefix, pixels.device)
            masks = span_masks(spans, LIBERO_CAMERAS)
            for layer, block in enumerate(tower.blocks[:-1]):
                output = remember(
                    (stream, layer), functools.partial(for_size(tower_block, hidden, hooks), block, hidden)
                )
                by_row = output.reshape(rows, -1, hidden.shape[-1])
                hidden = hooks(stream, layer, "prefill", by_row, masks).reshape(hidden.shape)
            features.append(hidden[:, prefix:])
        return remember("projector", lambda: self.projector(torch.cat(features, dim=-1))).unflatten(0, (rows, cameras))


def _patches(tower: Any, pixels: Tensor) -> Tensor:
    return tower._pos_embed(tower.patch_embed(pixels))


def mlp(*widths: int) -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for number in range(1, len(widths)):
        if number > 1:
            layers[f"gelu{number}"] = nn.GELU()
        layers[f"fc{number}"] = nn.Linear(widths[number - 1], widths[number])
    return nn.Sequential(layers)


def timm_name(released: str) -> str:
    return re.sub(r"(\.ls[12])\.scale_factor$", r"\1.gamma", released)


def released_name(name: str) -> str:
    return re.sub(r"(\.ls[12])\.gamma$", r"\1.scale_factor", name)
