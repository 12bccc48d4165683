"""Token groups as masks over a sequence."""

from collections.abc import Collection, Mapping

import torch
from torch import Tensor


def span_masks(spans: Mapping[str, Tensor], cameras: Collection[str]) -> dict[str, Tensor]:
    """From each consecutive span's [row, token] mask of real tokens, a mask of that span in the whole sequence.

    `all` is every real token, and `image` those of the cameras.
    """
    everything = torch.cat([*spans.values()], dim=1)
    masks, start = {"all": everything, "image": torch.zeros_like(everything)}, 0
    for name, present in spans.items():
        masks[name] = placed(present, start, everything.shape[1])
        if name in cameras:
            masks["image"] = masks["image"] | masks[name]
        start += present.shape[1]
    return masks


def placed(mask: Tensor, start: int, length: int) -> Tensor:
    return torch.nn.functional.pad(mask, (start, length - start - mask.shape[1]))


def full(rows: int, tokens: int, device: torch.device | str) -> Tensor:
    return torch.ones(rows, tokens, dtype=torch.bool, device=device)


def last_of(mask: Tensor) -> Tensor:
    return mask & (mask.cumsum(dim=1) == mask.sum(dim=1, keepdim=True))
