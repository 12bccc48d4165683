"""A batch's tokens without its padding, and with one copy of the system prompt, in chunks of one size.

Attention still runs on the padded batch. So no shape depends on the conversations, and no row's rounding on its
companions.
"""

import functools
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from vlascope.policies.blocks import Pair

CHUNK_TOKENS = 8192  # enough for a GPU's matrix products to reach their full rate


@dataclass(frozen=True)
class Packing:
    places: list[Pair]  # for each chunk, its tokens' rows and slots in the batch
    borrowed: Tensor  # [row, leading token] those for which the first row's stand in

    @classmethod
    def of(cls, present: np.ndarray, alike: np.ndarray, device: str) -> "Packing":
        """From [row, token] masks of the real tokens, and of those that go in as the first row's do."""
        borrowed = np.logical_and.accumulate(alike, axis=1)
        borrowed[0] = False
        places, size = np.argwhere(present & ~borrowed), min(CHUNK_TOKENS, present.size)
        places = np.pad(places, ((0, -len(places) % size), (0, 0)), "edge")
        on_device = functools.partial(torch.tensor, device=device)
        chunks = [(on_device(chunk[:, 0]), on_device(chunk[:, 1])) for chunk in places.reshape(-1, size, 2)]
        return cls(chunks, on_device(borrowed[:, borrowed.any(axis=0)]))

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
