"""Qwen2-VL's vision tower over frames of one size. transformers attends frame by frame, and waits in every block."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers.models.qwen2_vl.modeling_qwen2_vl import apply_rotary_pos_emb_vision

from vlascope.policies.blocks import Pair, for_size
from vlascope.taps.hooks import Hooks


def run_tower(tower: Any, patches: Tensor, grid: tuple[int, int], hooks: Hooks) -> Tensor:
    """[frame, patch, pixel] to [frame, token, hidden], for a grid of tokens."""
    weight = tower.patch_embed.proj.weight  # of a convolution whose kernel covers a whole patch
    hidden, rotation = functional.linear(patches.to(weight.dtype), weight.flatten(1)), _rotation(tower, grid)
    for block in tower.blocks:
        hidden = for_size(_block, hidden, hooks)(block, hidden, rotation)
    return tower.merger(hidden.flatten(0, 1)).unflatten(0, (len(patches), -1))


def _rotation(tower: Any, grid: tuple[int, int]) -> Pair:
    """By each patch's row and column. The patches that merge into one token follow each other."""
    side, half = tower.spatial_merge_size, tower.config.embed_dim // tower.config.num_heads // 2
    frequencies = 1 / tower.config.rope_parameters["rope_theta"] ** (torch.arange(0, half, 2) / half)
    places = torch.cartesian_prod(*map(torch.arange, (*grid, side, side)))
    angles = ((places[:, :2] * side + places[:, 2:])[..., None] * frequencies).flatten(1).repeat(1, 2)
    angles = angles.to(tower.device)
    return angles.cos(), angles.sin()


def _block(block: Any, hidden: Tensor, rotation: Pair) -> Tensor:
    query, keys, values = block.attn.qkv(block.norm1(hidden)).unflatten(-1, (3, block.attn.num_heads, -1)).unbind(2)
    by_head = [each.transpose(1, 2) for each in (*apply_rotary_pos_emb_vision(query, keys, *rotation), values)]
    hidden = hidden + block.attn.proj(functional.scaled_dot_product_attention(*by_head).transpose(1, 2).flatten(2))
    return hidden + block.mlp(block.norm2(hidden))
