"""A batch's tokens without its padding, and with one copy of the system prompt, in chunks of one size.

Attention runs on each row's own length. So no shape, and no rounding, depends on a row's companions.
"""

import functools
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from vlascope.policies.blocks import Pair, attend

CHUNK_TOKENS = 4096  # enough for a GPU's matrix products; half a chunk goes on padding
LENGTH_STEP = 512  # attention plans anew for each length


@dataclass(frozen=True)
class Packing:
    places: list[Pair]  # for each chunk, its tokens' rows and slots in the batch
    borrowed: Tensor  # [row, leading token] those for which the first row's stand in
    lengths: list[int]  # each row's, rounded up

    @classmethod
    def of(cls, present: np.ndarray, alike: np.ndarray, device: str) -> "Packing":
        """From [row, token] masks of the real tokens, and of those that go in as the first row's do."""
        borrowed = np.logical_and.accumulate(alike, axis=1)
        borrowed[0] = False
        places, size = np.argwhere(present & ~borrowed), min(CHUNK_TOKENS, present.size)
        places = np.pad(places, ((0, -len(places) % size), (0, 0)), "edge")
        on_device = functools.partial(torch.tensor, device=device)
        chunks = [(on_device(chunk[:, 0]), on_device(chunk[:, 1])) for chunk in places.reshape(-1, size, 2)]
        lengths = (-(-present.sum(axis=1) // LENGTH_STEP) * LENGTH_STEP).clip(max=present.shape[1])
        return cls(chunks, on_device(borrowed[:, borrowed.any(axis=0)]), lengths.tolist())

    def pack(self, padded: Tensor) -> list[Tensor]:
        """[row, token, number] to chunks of [1, token, number]."""
        return [padded[place][None] for place in self.places]

    def unpack(self, chunks: list[Tensor], like: Tensor) -> Tensor:
        """With zeros for the tokens that were left out."""
        padded = torch.zeros_like(like)
        for place, chunk in zip(self.places, chunks, strict=True):
            padded[place] = chunk[0]
        return padded

    def lend(self, by_head: Tensor) -> None:
        """Fills in the borrowed tokens of [row, head, token, number]."""
        leading = by_head[:, :, : self.borrowed.shape[1]]
        leading.copy_(torch.where(self.borrowed[:, None, :, None], leading[:1], leading))

    def attend(self, query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Causally, over [row, head, token, number]. What it gives for the padding is arbitrary."""
        if (length := query.shape[2]) <= LENGTH_STEP:
            return attend(query, keys[:, :, :length], values[:, :, :length], None)
        attended = torch.empty_like(query)
        for row, length in enumerate(self.lengths):
            own = slice(row, row + 1), slice(None), slice(length)
            attended[own] = attend(query[own], keys[own], values[own], None)
        return attended
