"""Qwen2-VL's language blocks over a cache in which each row goes at its own pace."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AttentionInterface, Qwen2VLTextModel

# transformers renamed this argument, and a block silently ignores one that it does not know.
CACHE_ARGUMENT = "cache" if "cache" in inspect.signature(Qwen2VLTextModel.forward).parameters else "past_key_values"
ATTENTION = "vlascope_grouped"
Visit = Callable[[int, Tensor], Tensor]  # sees each block's output, and returns what goes on


def _attend(
    _module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    """Under a mask, transformers would copy the whole cache for every query head. This stacks the queries instead."""
    rows, heads, length, width = query.shape
    if mask is None:
        output = functional.scaled_dot_product_attention(
            query, key, value, is_causal=True, scale=scaling, enable_gqa=True
        )
    else:
        stacked, mask = query.reshape(rows, key.shape[1], -1, width), mask.repeat(1, 1, heads // key.shape[1], 1)
        output = functional.scaled_dot_product_attention(stacked, key, value, mask, scale=scaling)
    return output.reshape(rows, heads, length, width).transpose(1, 2), None


AttentionInterface.register(ATTENTION, _attend)


def positions_of(image: Tensor, grid: tuple[int, int]) -> Tensor:
    """[3, row, token] times, heights and widths, from the [row, token] mask of the frames' tokens."""
    size, before = grid[0] * grid[1], image.cumsum(dim=1) - image.long()
    within = before % size
    # A frame takes as many positions as its longer side has tokens.
    start = torch.arange(image.shape[1], device=image.device) - within - before // size * (size - max(grid))
    return torch.stack([start, start + within // grid[1], start + within % grid[1]])


def run_blocks(
    language: Any, hidden: Tensor, positions: Tensor, visit: Visit, cache: Any = None, visible: Tensor | None = None
) -> Tensor:
    """Before the final norm. Without `visible`, the pass is causal."""
    rotation = language.rotary_emb(hidden, positions)
    for layer, block in enumerate(language.layers):
        output = block(hidden, attention_mask=visible, position_embeddings=rotation, **{CACHE_ARGUMENT: cache})
        hidden = visit(layer, output)
    return hidden


@dataclass
class Cache:
    """Each row's tokens fill its slots from the left. To go back, a row writes an earlier slot again."""

    room: int  # slots beyond the context
    layers: dict[int, tuple[Tensor, Tensor]]
    slots: Tensor | None = None  # [row, token] where the present pass writes; None for the context's

    def update(self, keys: Tensor, values: Tensor, layer: int, *_: Any, **_named: Any) -> tuple[Tensor, Tensor]:
        """What transformers' attention calls."""
        if self.slots is None:
            self.layers[layer] = (
                functional.pad(keys, (0, 0, 0, self.room)),
                functional.pad(values, (0, 0, 0, self.room)),
            )
            return keys, values
        for kept, new in zip(self.layers[layer], (keys, values), strict=True):
            kept.scatter_(2, self.slots[:, None, :, None].expand_as(new), new)
        return self.layers[layer]


@dataclass(frozen=True)
class Context:
    """A batch of conversations that has been read, up to the token that chooses the verb."""

    language: Any
    cache: Cache
    lengths: Tensor  # [row]
    next_positions: Tensor  # [row]

    def extend(self, ids: Tensor, offsets: Tensor, visit: Visit) -> Tensor:
        """Run [row, token] ids, each row from its own offset after the context."""
        after = offsets[:, None] + torch.arange(ids.shape[1], device=ids.device)
        self.cache.slots = slots = self.lengths[:, None] + after
        visible = torch.arange(self.cache.layers[0][0].shape[2], device=ids.device) <= slots[:, None, :, None]
        positions = (self.next_positions[:, None] + after).expand(3, -1, -1)
        return run_blocks(self.language, self.language.embed_tokens(ids), positions, visit, self.cache, visible)
