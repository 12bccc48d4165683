"""Qwen2-VL's language blocks over a cache in which each row goes at its own pace."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from vlascope.policies.blocks import Pair, begin_chunk, finish_chunk, for_size, later_block
from vlascope.policies.graphs import Graphed
from vlascope.policies.openha.packing import Packing
from vlascope.taps.hooks import Hooks

Visit = Callable[[int, Tensor], Tensor]  # sees each block's output, and returns what goes on


def positions_of(image: Tensor, grid: tuple[int, int]) -> Tensor:
    """[3, row, token] times, heights and widths, from the [row, token] mask of the frames' tokens."""
    size, before = grid[0] * grid[1], image.cumsum(dim=1) - image.long()
    within = before % size
    # A frame takes as many positions as its longer side has tokens.
    start = torch.arange(image.shape[1], device=image.device) - within - before // size * (size - max(grid))
    return torch.stack([start, start + within // grid[1], start + within % grid[1]])


def rotation_at(language: Any, positions: Tensor, dtype: torch.dtype) -> Pair:
    """Each of the three axes turns its own section of the frequencies. transformers' releases merge them elsewhere."""
    rotary, sections = language.rotary_emb, language.config.rope_parameters["mrope_section"]
    by_section = (positions[..., None].float() * rotary.inv_freq.float()).split(sections, dim=-1)
    angles = torch.cat([section[axis] for axis, section in enumerate(by_section)] * 2, dim=-1)
    return (angles.cos() * rotary.attention_scaling).to(dtype), (angles.sin() * rotary.attention_scaling).to(dtype)


def read_causally(
    language: Any,
    hidden: Tensor,
    positions: Tensor,
    room: int,
    packing: Packing,
    masks: Mapping[str, Tensor],
    hooks: Hooks,
) -> list[Pair]:
    """Each block's keys and values, with `room` for a reply."""
    begin, finish = (for_size(function, hidden, hooks) for function in (begin_chunk, finish_chunk))
    (rows, length, _), config, caches = hidden.shape, language.config, []
    rotations = [*zip(*map(packing.pack, rotation_at(language, positions, hidden.dtype)), strict=True)]
    chunks, places, width = packing.pack(hidden), packing.places, language.layers[0].self_attn.head_dim
    query = hidden.new_zeros(rows, config.num_attention_heads, length, width)
    for layer, block in enumerate(language.layers):
        keys, values = (hidden.new_zeros(rows, config.num_key_value_heads, length + room, width) for _ in range(2))
        caches.append((keys, values))
        for chunk, rotation, place in zip(chunks, rotations, places, strict=True):
            begin(block, chunk, rotation, (query, keys, values), *place)
        for each in (keys, values):  # nothing reads what a borrowed token's query finds
            packing.lend(each)
        if (tapped := hooks.wants("backbone", layer, "prefill")) or block is not language.layers[-1]:
            attended = packing.attend(query, keys, values)
            chunks = [finish(block, chunk, attended, *place) for chunk, place in zip(chunks, places, strict=True)]
        if tapped:
            chunks = packing.pack(hooks("backbone", layer, "prefill", packing.unpack(chunks, hidden), masks))
    return caches


@dataclass(frozen=True)
class Context:
    """A batch of conversations that has been read, up to the token that chooses the verb.

    Each row's tokens fill its slots from the left. To go back, a row writes an earlier slot again.
    """

    language: Any
    caches: list[Pair]
    lengths: Tensor  # [row]
    next_positions: Tensor  # [row]
    run_block: Callable[..., Any] = later_block

    def extend(self, ids: Tensor, offsets: Tensor, visit: Visit = lambda _, hidden: hidden) -> Tensor:
        """Run [row, token] ids, each row from its own offset after the context. Gives what precedes the final norm."""
        after = offsets[:, None] + torch.arange(ids.shape[1], device=ids.device)
        slots, hidden = self.lengths[:, None] + after, self.language.embed_tokens(ids)
        visible = torch.arange(self.caches[0][0].shape[2], device=ids.device) <= slots[:, None, :, None]
        rotation = rotation_at(self.language, (self.next_positions[:, None] + after).expand(3, -1, -1), hidden.dtype)
        for layer, (block, cache) in enumerate(zip(self.language.layers, self.caches, strict=True)):
            hidden = visit(layer, self.run_block(block, hidden, rotation, cache, slots, visible)[0])
        return hidden

    def stepper(self) -> Callable[[Tensor, Tensor], Tensor]:
        """`extend` for one token after another, at no site. One token must have been run already."""
        ids = torch.zeros_like(self.lengths)
        return Graphed(self.extend, ids[:, None], ids) if ids.is_cuda else self.extend
