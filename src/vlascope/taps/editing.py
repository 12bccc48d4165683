"""Applies each row's edits during a forward pass, and notes what landed.

A GPU is asked only for each mask, and at the end for all that landed, since every answer makes the host wait for it.
"""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from vlascope.errors import TapError
from vlascope.taps.edits import Edit, History, Landing
from vlascope.taps.operations import typical_size


class EditTap:
    """One edit of one row."""

    means: Tensor  # [before and after, hidden]
    sizes: Tensor  # intended and landed

    def __init__(
        self, row: int, edit: Edit, history: History, number: int, on_host: Callable[[Tensor], Tensor]
    ) -> None:
        self.site, self.row, self._edit, self._step, self._on_host = edit.site, row, edit, history.step, on_host
        mean = history.means[number] if history.means else None
        self._factor = edit.dose * edit.schedule.strength(history.step, history.action, mean)

    def __call__(self, hidden: Tensor, mask: Tensor) -> Tensor:
        """Changes `hidden` in place."""
        row, chosen = hidden[self.row], self._on_host(mask)[self.row].nonzero()[:, 0]
        if not len(chosen):
            raise TapError(f"An edit at {self.site} has nothing to act on: this prompt has no such tokens.")
        chosen = chosen.to(hidden.device, non_blocking=True)
        tokens = row[chosen].float()
        change = self._factor * self._edit.operation.change(tokens, self._step)
        rounded = (tokens + change).to(hidden.dtype)
        row[chosen] = rounded
        self.means = torch.stack([tokens.mean(dim=0), rounded.float().mean(dim=0)])
        self.sizes = torch.stack([typical_size(change), typical_size(rounded - tokens)]) / self.means[0].norm()
        return hidden


def edit_taps(rows: Sequence[tuple[Sequence[Edit], History]]) -> list[EditTap]:
    on_host = functools.cache(Tensor.cpu)
    return [
        EditTap(row, edit, history, number, on_host)
        for row, (edits, history) in enumerate(rows)
        for number, edit in enumerate(edits)
    ]


def landings_of(taps: Sequence[EditTap], rows: int) -> list[tuple[Landing, ...]]:
    """For each row and edit."""
    found: list[tuple[Landing, ...]] = [()] * rows
    if taps:
        means = torch.cat([tap.means for tap in taps], dim=1).cpu().split([tap.means.shape[1] for tap in taps], dim=1)
        for tap, own, sizes in zip(taps, means, torch.stack([tap.sizes for tap in taps]).tolist(), strict=True):
            before, after = own.clone().numpy()  # or an episode would keep every row's means
            found[tap.row] += (Landing(before, after, *sizes),)
    return found
