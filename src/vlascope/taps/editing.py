"""Applies each row's edits during a forward pass, and notes what landed.

Only the operations run row by row. A GPU is asked for each mask, and at the end for all that landed, and for nothing
else, since every answer makes the host wait for it.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from vlascope.errors import TapError
from vlascope.taps.edits import Edit, History, Landing, Operation
from vlascope.taps.operations import typical_size
from vlascope.taps.sites import Site

_NUMBERS_AT_ONCE = 2**20  # beyond this, arithmetic takes longer than the calls do


@dataclass(frozen=True)
class _RowEdit:
    row: int
    operation: Operation
    factor: float
    step: int


class EditTap:
    """The edits at one site, of which a row has at most one."""

    def __init__(self, site: Site, edits: Sequence[_RowEdit], on_host: Callable[[Tensor], Tensor]) -> None:
        self.site, self._edits, self._on_host = site, edits, on_host
        self.rows: list[int] = []
        self.notes: list[Tensor] = []  # [row, number]: the mean before, the mean after, and the two sizes

    def __call__(self, hidden: Tensor, mask: Tensor) -> Tensor:
        """Changes `hidden` in place."""
        chosen = self._on_host(mask).numpy()
        by_length: dict[int, list[_RowEdit]] = defaultdict(list)
        for edit in self._edits:
            by_length[int(chosen[edit.row].sum())].append(edit)
        if 0 in by_length:
            raise TapError(f"An edit at {self.site} has nothing to act on: this prompt has no such tokens.")
        for length, edits in by_length.items():
            size = min(max(_NUMBERS_AT_ONCE // (length * hidden.shape[-1]), 1), len(hidden))
            for start in range(0, len(edits), size):
                self._apply(hidden, chosen, edits[start : start + size], size)
        return hidden

    def _apply(self, hidden: Tensor, chosen: np.ndarray, edits: Sequence[_RowEdit], size: int) -> None:
        """Padded to `size` rows, so that a row is rounded alike however many others are edited."""
        real, padding = len(edits), [edits[0]] * (size - len(edits))
        rows, factors = np.array([(edit.row, edit.factor) for edit in (*edits, *padding)]).T[..., None]
        rows = rows.astype(int)
        places = rows, chosen[rows[:, 0]].nonzero()[1].reshape(size, -1)
        row, token, factor = (
            torch.from_numpy(each).to(hidden.device, non_blocking=True) for each in (*places, factors.astype("f4"))
        )
        tokens = hidden[row, token].float()
        copies = tokens[:real].clone()  # a user's operation may write to its own
        changes = [
            edit.operation.change(own, edit.step).expand_as(own) for edit, own in zip(edits, copies, strict=True)
        ]
        change = factor[..., None] * torch.stack(changes + changes[:1] * len(padding))
        rounded = (tokens + change).to(hidden.dtype)
        hidden[row[:real], token[:real]] = rounded[:real]
        before, edited = tokens.mean(dim=1), rounded.float()
        sizes = torch.stack([typical_size(change), typical_size(edited - tokens)], dim=1)
        notes = before, edited.mean(dim=1), sizes / before.norm(dim=1, keepdim=True)
        self.notes.append(torch.cat(notes, dim=1)[:real])
        self.rows += [edit.row for edit in edits]


def edit_taps(rows: Sequence[tuple[Sequence[Edit], History]]) -> list[EditTap]:
    """Those of the rows' first edits, then of their second ones, and so on."""
    found: dict[tuple[int, Site], list[_RowEdit]] = defaultdict(list)
    for row, (edits, history) in enumerate(rows):
        for number, edit in enumerate(edits):
            mean = history.means[number] if history.means else None
            factor = edit.dose * edit.schedule.strength(history.step, history.action, mean)
            found[number, edit.site].append(_RowEdit(row, edit.operation, factor, history.step))
    on_host = functools.cache(Tensor.cpu)
    return [EditTap(site, found[number, site], on_host) for number, site in sorted(found, key=lambda key: key[0])]


def landings_of(taps: Sequence[EditTap], rows: int) -> list[tuple[Landing, ...]]:
    """For each row and edit."""
    found: list[tuple[Landing, ...]] = [()] * rows
    for tap in taps:
        for row, notes in zip(tap.rows, torch.cat(tap.notes).cpu().numpy(), strict=True):
            before, after = notes[:-2].reshape(2, -1).copy()  # or an episode would keep every row's means
            found[row] += (Landing(before, after, *notes[-2:].tolist()),)
    return found
