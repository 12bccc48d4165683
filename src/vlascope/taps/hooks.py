"""Routes each block's output to the taps that asked for it, and counts every visit."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Protocol

import torch
from torch import Tensor

from vlascope.errors import TapError
from vlascope.taps.sites import Site


class Tap(Protocol):
    site: Site

    def __call__(self, hidden: Tensor, mask: Tensor) -> Tensor:
        """Take [row, token, hidden] and the site's [row, token] mask; return what the policy goes on with."""
        ...


class Hooks:
    """Serves one batch of queries. An adapter calls it after every block."""

    def __init__(self, taps: Iterable[Tap] = ()) -> None:
        self._taps: dict[tuple[str, int, str], list[Tap]] = defaultdict(list)
        for tap in taps:
            self._taps[tap.site.stream, tap.site.layer, tap.site.phase].append(tap)
        self._visits: Counter[tuple[str, int, str]] = Counter()

    def __call__(self, stream: str, layer: int, phase: str, hidden: Tensor, masks: Mapping[str, Tensor]) -> Tensor:
        place = stream, layer, phase
        if place in self._taps:
            self._visits[place] += 1
            for tap in self._taps[place]:
                hidden = tap(hidden, masks[tap.site.tokens])
        return hidden

    def wants(self, stream: str, layer: int) -> bool:
        return any(place[:2] == (stream, layer) for place in self._taps)

    def check(self) -> None:
        for place, taps in self._taps.items():
            if self._visits[place] != 1:
                raise TapError(f"The hook at {taps[0].site} fired {self._visits[place]} times in one query, not once.")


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
