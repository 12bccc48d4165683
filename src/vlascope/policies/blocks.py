"""A Llama or Qwen block as plain functions, which compile once for all layers. The taps stand between the calls."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

from vlascope.taps.hooks import Hooks

Pair = tuple[Tensor, Tensor]
# Below these, compiling takes longer than it saves.
COMPILED_ROWS, COMPILED_WIDTH = 8, 1024


def opening_block(block: Any, hidden: Tensor, rotation: Pair, room: int) -> tuple[Tensor, Pair]:
    """Causal, over the first tokens. Their keys and values start a cache with `room` for the tokens that follow."""
    query, keys, values = _project(block, hidden, rotation)
    output = _finish(block, hidden, attend(query, keys, values, None))
    return output, _with_room(keys, values, room)


def opening_cache(block: Any, hidden: Tensor, rotation: Pair, room: int) -> tuple[Tensor, Pair]:
    """For the last block, when nothing reads these tokens' output: it passes `hidden` on in its place."""
    return hidden, _with_room(*_project(block, hidden, rotation)[1:], room)


def later_block(
    block: Any, hidden: Tensor, rotation: Pair, cache: Pair, slots: Tensor, visible: Tensor
) -> tuple[Tensor, Pair]:
    """Writes its tokens' keys and values into the cache, at [token] or [row, token] `slots`, and also returns them."""
    query, *new = _project(block, hidden, rotation)
    rows = torch.arange(len(hidden), device=hidden.device)[:, None]
    for kept, part in zip(cache, new, strict=True):
        kept[rows, :, slots] = part.transpose(1, 2)
    return _finish(block, hidden, attend(query, *cache, visible)), (new[0], new[1])


def begin_chunk(
    block: Any, hidden: Tensor, rotation: Pair, padded: Sequence[Tensor], rows: Tensor, slots: Tensor
) -> None:
    """Puts the queries, keys and values of a [1, token, hidden] chunk at their places in the padded batch."""
    for kept, part in zip(padded, _project(block, hidden, rotation), strict=True):
        kept[rows, :, slots] = part[0].transpose(0, 1)


def finish_chunk(block: Any, hidden: Tensor, attended: Tensor, rows: Tensor, slots: Tensor) -> Tensor:
    return _finish(block, hidden, attended[rows, :, slots].transpose(0, 1)[None])


def bidirectional_block(block: Any, hidden: Tensor, rotation: Pair, visible: Tensor) -> Tensor:
    return _finish(block, hidden, attend(*_project(block, hidden, rotation), visible))


def tower_block(block: Any, hidden: Tensor) -> Tensor:
    return block(hidden)


def for_size(function: Callable[..., Any], hidden: Tensor, hooks: Hooks) -> Callable[..., Any]:
    """The function, compiled if these activations are large enough, and their shape steady enough, to repay it."""
    large = len(hidden) >= COMPILED_ROWS and hidden.shape[-1] >= COMPILED_WIDTH
    if not (hidden.is_cuda and large and hooks.steady):
        return function
    # A graph for each shape, so that none depends on what ran before. Each thread has its own limit.
    torch._dynamo.config.recompile_limit = 64
    return compiled(function)


@functools.cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    # No kernel is chosen by timing, which could round otherwise from one run to the next.
    return torch.compile(function, dynamic=False, options={"deterministic": True})


def _project(block: Any, hidden: Tensor, rotation: Pair) -> tuple[Tensor, Tensor, Tensor]:
    attention, normed = block.self_attn, block.input_layernorm(hidden)
    query, keys, values = (
        projection(normed).unflatten(-1, (-1, attention.head_dim)).transpose(1, 2)
        for projection in (attention.q_proj, attention.k_proj, attention.v_proj)
    )
    return *apply_rotary_pos_emb(query, keys, *rotation), values


def _with_room(keys: Tensor, values: Tensor, room: int) -> Pair:
    return functional.pad(keys, (0, 0, 0, room)), functional.pad(values, (0, 0, 0, room))


def attend(query: Tensor, keys: Tensor, values: Tensor, visible: Tensor | None) -> Tensor:
    group = query.shape[1] // keys.shape[1]
    if visible is None or group == 1:
        return functional.scaled_dot_product_attention(
            query, keys, values, visible, is_causal=visible is None, enable_gqa=group > 1
        )
    # Under a mask, PyTorch would copy the whole cache for every head of a group. This stacks their queries instead.
    stacked = query.reshape(*keys.shape[:2], -1, query.shape[-1])
    if query.shape[2] == 1 and query.is_cuda and query.dtype == torch.bfloat16:
        return _attend_by_products(stacked, keys, values, visible).reshape(query.shape)
    visible = visible.expand(-1, -1, query.shape[2], -1).repeat(1, 1, group, 1)
    return functional.scaled_dot_product_attention(stacked, keys, values, visible).reshape(query.shape)


def _attend_by_products(query: Tensor, keys: Tensor, values: Tensor, visible: Tensor) -> Tensor:
    """For one token and few heads of keys, where the fused kernel leaves most of a GPU idle."""
    scores = torch.bmm(query.flatten(0, 1), keys.flatten(0, 1).mT, out_dtype=torch.float32).unflatten(0, keys.shape[:2])
    chances = (scores * query.shape[-1] ** -0.5).masked_fill(~visible, -torch.inf).softmax(dim=-1)
    return chances.to(values.dtype) @ values


def _finish(block: Any, hidden: Tensor, attended: Tensor) -> Tensor:
    hidden = hidden + block.self_attn.o_proj(attended.transpose(1, 2).flatten(2))
    return hidden + block.mlp(block.post_attention_layernorm(hidden))
