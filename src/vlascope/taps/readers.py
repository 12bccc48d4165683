"""Taps that only look."""

import numpy as np
import torch
from torch import Tensor

from vlascope.taps.sites import Site


class MeanTap:
    """Keeps the mean over a site's tokens, in float32 on the policy's device."""

    mean: Tensor  # [row, hidden]; NaN for a row that has no such token

    def __init__(self, site: Site) -> None:
        self.site = site

    def __call__(self, hidden: Tensor, mask: Tensor) -> Tensor:
        # Selecting, where a product would do, keeps a non-finite value at a padded position out of the sum.
        total = torch.where(mask[..., None], hidden, 0).sum(dim=1, dtype=torch.float32)
        self.mean = total / mask.sum(dim=1, keepdim=True)
        return hidden


class TokenTap:
    """Keeps all of a site's tokens, as a patch needs them."""

    tokens: list[np.ndarray]  # [token, hidden] for each row

    def __init__(self, site: Site) -> None:
        self.site = site

    def __call__(self, hidden: Tensor, mask: Tensor) -> Tensor:
        self.tokens = [row[chosen].float().cpu().numpy() for row, chosen in zip(hidden, mask, strict=True)]
        return hidden
