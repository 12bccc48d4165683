"""The keys and values of the tokens that a causal pass has already seen."""

from typing import Any

import torch
from torch import Tensor


class Past:
    """It never changes a tensor in place, so a tape can keep a layer's pair and put it back."""

    def __init__(self) -> None:
        self.layers: dict[int, tuple[Tensor, Tensor]] = {}

    def update(self, keys: Tensor, values: Tensor, layer: int, *_: Any, **_named: Any) -> tuple[Tensor, Tensor]:
        """What transformers' attention calls."""
        if layer in self.layers:
            keys, values = (torch.cat(pair, dim=-2) for pair in zip(self.layers[layer], (keys, values), strict=True))
        self.layers[layer] = keys, values
        return keys, values
