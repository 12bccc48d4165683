"""Applies each row's edits during a forward pass, and notes what landed."""

from collections.abc import Sequence

import torch
from torch import Tensor

from vlascope.errors import TapError
from vlascope.taps.edits import Edit, History, Landing
from vlascope.taps.operations import typical_size


class EditTap:
    """One edit of one row."""

    def __init__(self, row: int, edit: Edit, history: History, number: int) -> None:
        self.site, self._row, self._edit, self._step = edit.site, row, edit, history.step
        mean = history.means[number] if history.means else None
        self._factor = edit.dose * edit.schedule.strength(history.step, history.action, mean)

    def __call__(self, hidden: Tensor, mask: Tensor) -> Tensor:
        """Changes `hidden` in place."""
        row, chosen = hidden[self._row], mask[self._row]
        tokens = row[chosen].float()
        if not len(tokens):
            raise TapError(f"An edit at {self.site} has nothing to act on: this prompt has no such tokens.")
        change = self._factor * self._edit.operation.change(tokens, self._step)
        rounded = (tokens + change).to(hidden.dtype)
        row[chosen] = rounded
        self._means = torch.stack([tokens.mean(dim=0), rounded.float().mean(dim=0)])
        self._sizes = torch.stack([typical_size(change), typical_size(rounded - tokens)]) / self._means[0].norm()
        return hidden

    def landing(self) -> Landing:
        before, after = self._means.cpu().numpy()
        return Landing(before, after, *self._sizes.tolist())


def edit_taps(row: int, edits: Sequence[Edit], history: History) -> list[EditTap]:
    return [EditTap(row, edit, history, number) for number, edit in enumerate(edits)]
