"""Frames to embeddings. A frame stays in the conversation for many ticks, and goes through the tower once."""

from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
import xxhash
from PIL import Image
from torch import Tensor
from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize

from vlascope.errors import CheckpointError
from vlascope.policies.openha.tower import run_tower
from vlascope.taps.hooks import Hooks


class Sight:
    def __init__(self, tower: Any, processor: Any, max_pixels: int) -> None:
        self._tower, self._processor, self._max_pixels = tower, processor, max_pixels
        self._token_side: int = processor.patch_size * processor.merge_size
        self._seen: OrderedDict[tuple[bytes, tuple[int, ...]], Tensor] = OrderedDict()

    def grid(self, frames: Sequence[np.ndarray]) -> tuple[int, int]:
        """Rows and columns of tokens."""
        if len(shapes := {frame.shape for frame in frames}) > 1:
            raise CheckpointError(f"OpenHA takes frames of one size in a batch, not {sorted(shapes)}.")
        side = self._token_side
        height, width = smart_resize(*frames[0].shape[:2], side, 4 * side**2, self._max_pixels)
        return height // side, width // side

    def patches(self, frames: Sequence[np.ndarray], device: torch.device | str = "cpu") -> Any:
        """Upstream resizes with PIL before the processor sees a frame."""
        height, width = (count * self._token_side for count in self.grid(frames))
        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            resized = [*threads.map(lambda frame: np.asarray(Image.fromarray(frame).resize((width, height))), frames)]
        pictures = torch.from_numpy(np.stack(resized)).to(device).permute(0, 3, 1, 2)
        return self._processor(images=pictures, do_resize=False, return_tensors="pt")

    def embed(self, frames: Sequence[np.ndarray], batch: int, keep: int, hooks: Hooks) -> Tensor:
        """[frame, token, hidden]. The tower always runs `batch` frames, so that no result depends on its companions."""
        names = [(xxhash.xxh3_128_digest(np.ascontiguousarray(frame).data), frame.shape) for frame in frames]
        unseen = [*{name: frame for name, frame in zip(names, frames, strict=True) if name not in self._seen}.items()]
        for start in range(0, len(unseen), batch):
            new_names, new_frames = zip(*unseen[start : start + batch], strict=True)
            inputs = self.patches([*new_frames, *new_frames[:1] * (batch - len(new_frames))], self._tower.device)
            merged = run_tower(self._tower, inputs["pixel_values"].unflatten(0, (batch, -1)), self.grid(frames), hooks)
            self._seen.update(zip(new_names, map(torch.clone, merged), strict=False))
        for name in names:
            self._seen.move_to_end(name)
        embeddings = torch.stack([self._seen[name] for name in names])
        while len(self._seen) > keep:
            self._seen.popitem(last=False)
        return embeddings
