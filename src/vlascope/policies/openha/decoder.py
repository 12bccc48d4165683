"""Qwen2-VL's language blocks over a cache in which each row goes at its own pace."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from vlascope.policies.blocks import Pair, for_size, later_block, opening_block, opening_cache
from vlascope.policies.graphs import Graphed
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
    language: Any, hidden: Tensor, positions: Tensor, room: int, visit: Visit, hooks: Hooks
) -> list[Pair]:
    """Each block's keys and values, with `room` for a reply."""
    rotation, caches, last = rotation_at(language, positions, hidden.dtype), [], len(language.layers) - 1
    for layer, block in enumerate(language.layers):
        function = opening_cache if layer == last and not hooks.wants("backbone", last, "prefill") else opening_block
        output, cache = for_size(function, hidden, hooks)(block, hidden, rotation, room)
        hidden = visit(layer, output)
        caches.append(cache)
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
