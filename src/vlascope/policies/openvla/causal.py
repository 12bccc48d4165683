"""OpenVLA's language blocks over one batch: the image's tokens, then the prompt's, then one token at a time."""

import functools
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from vlascope.policies.blocks import Pair, for_size, later_block, opening_block, opening_cache
from vlascope.taps.hooks import Hooks

_TEXT_GROUPS = {"prompt", "instruction", "last", "action"}


@dataclass(frozen=True)
class _Span:
    start: int
    stop: int
    slots: Tensor
    rotation: Pair
    visible: Tensor  # [row, 1, token, slot]


class CausalPasses:
    """The opening and the image precede the prompt and cannot see it, so every prompt and most edits share them."""

    def __init__(self, llama: Any, hooks: Hooks, present: Tensor, shared: int, generated: int) -> None:
        self._llama, self._hooks, self._shared = llama, hooks, shared
        self._present = functional.pad(present, (0, generated), value=True)
        self._positions = self._present.cumsum(dim=1) - 1
        self._slots = torch.arange(self._present.shape[1], device=present.device)
        self._caches: dict[int, Pair] = {}
        self._length = 0

    def run(self, phase: str, hidden: Tensor, masks: Mapping[str, Tensor]) -> Tensor:
        """Takes the next tokens. Returns the last one's activation, before the final norm."""
        first, self._length = self._length, self._length + hidden.shape[1]
        # The tokens before an edit cannot see it either, so a sweep runs them apart, once.
        untouched = first + self._hooks.untouched_tokens("backbone", phase, masks)
        borders = sorted({first, max(first, self._shared), max(untouched, self._shared), self._length})
        spans = [self._span(start, stop, hidden) for start, stop in itertools.pairwise(borders)]
        sizes = [span.stop - span.start for span in spans]
        parts = [part.contiguous() for part in hidden.split(sizes, dim=1)]
        text_masks = {group: mask[:, self._shared :] for group, mask in masks.items()}
        for layer in range(len(self._llama.layers)):
            parts = [
                self._block(layer, span, part, span.stop <= untouched) for span, part in zip(spans, parts, strict=True)
            ]
            if self._hooks.wants("backbone", layer, phase):
                skipped = int(first == 0 and not self._taps_image(layer))  # nine tenths of the tokens
                joined = torch.cat(parts[skipped:], dim=1)
                tapped = self._hooks("backbone", layer, phase, joined, text_masks if skipped else masks)
                if tapped is not joined:
                    parts[skipped:] = [part.contiguous() for part in tapped.split(sizes[skipped:], dim=1)]
        return parts[-1][:, -1:]

    def _taps_image(self, layer: int) -> bool:
        return bool(self._hooks.groups_at("backbone", layer, "prefill") - _TEXT_GROUPS)

    def _span(self, start: int, stop: int, like: Tensor) -> _Span:
        slots, rotation = self._slots[start:stop].clone(), self._llama.rotary_emb(like, self._positions[:, start:stop])
        return _Span(start, stop, slots, rotation, self._present[:, None, None] & (self._slots <= slots[:, None]))

    def _block(self, layer: int, span: _Span, hidden: Tensor, out_of_reach: bool) -> Tensor:
        block, key = self._llama.layers[layer], (layer, span.start, span.stop)
        if span.start == 0:
            room = len(self._slots) - span.stop
            unread = layer == len(self._llama.layers) - 1 and not self._taps_image(layer)
            function = opening_cache if unread else opening_block
            opening = functools.partial(for_size(function, hidden, self._hooks), block, hidden, span.rotation, room)
            output, self._caches[layer] = self._hooks.remember((key, unread), opening, out_of_reach, of_frames=True)
            return output
        cache, computed = self._caches[layer], False

        def compute() -> tuple[Tensor, Pair]:
            nonlocal computed
            computed = True
            return for_size(later_block, hidden, self._hooks)(
                block, hidden, span.rotation, cache, span.slots, span.visible
            )

        output, new = self._hooks.remember(key, compute, out_of_reach)
        if not computed:  # another variant has written these slots since
            for kept, part in zip(cache, new, strict=True):
                kept[:, :, span.start : span.stop] = part
        return output
