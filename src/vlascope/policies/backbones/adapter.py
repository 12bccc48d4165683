"""Bare backbones on stock transformers. They give activations and no actions."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoProcessor

from vlascope.policies import inputs
from vlascope.policies.backbones.checkpoint import BackboneCheckpoint
from vlascope.policies.pretrained import load_pretrained
from vlascope.policies.protocol import Prompt, Query, Response
from vlascope.policies.spec import DType
from vlascope.taps.hooks import Hooks
from vlascope.taps.masks import full, last_of, placed, span_masks
from vlascope.taps.modules import attached, blocks_of

_NO_FRAME = np.zeros((32, 32, 3), np.uint8)  # a prompt's tokens do not depend on its pictures


class BackboneAdapter:
    def __init__(self, checkpoint: BackboneCheckpoint, device: str, dtype: DType) -> None:
        self._checkpoint, self._device, self._dtype = checkpoint, device, getattr(torch, dtype)
        self._groups = [*map(inputs.camera_group, checkpoint.view.cameras)]
        self.processor = AutoProcessor.from_pretrained(checkpoint.source.folder)
        self.model = load_pretrained(checkpoint.source, checkpoint.spec, self._dtype).model.to(device)
        if checkpoint.kind == "paligemma":
            self._tower, self._blocks = self.model.vision_tower, self.model.language_model.layers
        else:
            self._tower, self._blocks = self.model.vision_model, self.model.text_model.layers
            self.processor.image_processor.do_image_splitting = False  # one tile a camera, as SmolVLA sees it
            self.processor.image_processor.size = self.processor.image_processor.max_image_size
        self._ids = functools.lru_cache(4096)(self._ids_of)

    def prompt_length(self, prompt: Prompt) -> int:
        return len(self._ids(prompt))

    def respond(self, queries: Sequence[Query], prompt_tokens: int, hooks: Hooks) -> Response:
        rows, cameras = len(queries), self._checkpoint.view.cameras
        frames = [[inputs.frame(query.observation, camera).copy() for camera in cameras] for query in queries]
        prompts = [query.prompt for query in queries]
        batch = self.encode(frames, prompts).to(self._device, self._dtype)
        for name in batch.keys() & {"input_ids", "attention_mask", "token_type_ids"}:
            batch[name] = placed(batch[name], 0, prompt_tokens)
        masks = self._masks(batch["input_ids"], batch["attention_mask"].bool(), prompts)

        def tower_masks(hidden: Tensor) -> dict[str, Tensor]:
            patches = full(rows, hidden.shape[1] // len(cameras), self._device)
            return span_masks(dict.fromkeys(self._groups, patches), self._groups)

        with (
            attached(hooks, "vision", blocks_of(self._tower), tower_masks, rows),
            attached(hooks, "backbone", self._blocks, lambda _: masks, rows),
        ):
            self.model(**batch, use_cache=False)
        return Response.of_actions(np.zeros((rows, 0, 0)))

    def encode(self, frames: list[list[np.ndarray]], prompts: Sequence[Prompt]) -> Any:
        texts = [self._text(prompt) for prompt in prompts]
        batch = self.processor(text=texts, images=frames, padding=True, padding_side="right", return_tensors="pt")
        batch.pop("labels", None)
        return batch

    def _text(self, prompt: Prompt) -> str:
        if self._checkpoint.kind == "paligemma" or prompt.style == "raw":
            return "<image>" * len(self._groups) + prompt.text
        content = [*[{"type": "image"}] * len(self._groups), {"type": "text", "text": prompt.text}]
        return self.processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)

    def _ids_of(self, prompt: Prompt) -> list[int]:
        return self.encode([[_NO_FRAME] * len(self._groups)], [prompt])["input_ids"][0].tolist()

    def _masks(self, ids: Tensor, present: Tensor, prompts: Sequence[Prompt]) -> dict[str, Tensor]:
        image = ids == self.model.config.image_token_id
        camera = (image.cumsum(dim=1) - 1) * len(self._groups) // image.sum(dim=1, keepdim=True)
        instruction = torch.zeros_like(present)
        for row, prompt in enumerate(prompts):  # what this prompt has, and an empty one has not
            own, empty = self._ids(prompt), self._ids(Prompt("", prompt.style))
            start = _shared_start(own, empty)
            end = _shared_start(own[start:][::-1], empty[start:][::-1])
            instruction[row, start : len(own) - end] = True
        masks = {"all": present, "image": image, "prompt": present & ~image, "instruction": instruction}
        return masks | {"last": last_of(present)} | {name: image & (camera == n) for n, name in enumerate(self._groups)}


def _shared_start(one: list[int], other: list[int]) -> int:
    return int(np.cumprod([a == b for a, b in zip(one, other, strict=False)]).sum())
