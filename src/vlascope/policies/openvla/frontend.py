"""What OpenVLA and OFT share around their networks: loading, and turning queries into tensors."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from vlascope.policies import inputs, weights
from vlascope.policies.openvla import images
from vlascope.policies.openvla.checkpoint import OpenVLACheckpoint
from vlascope.policies.openvla.network import Prismatic, timm_name
from vlascope.policies.openvla.prompts import PromptEncoder, PromptTokens
from vlascope.policies.protocol import Prompt, Query
from vlascope.policies.spec import DType
from vlascope.taps.hooks import Hooks
from vlascope.worlds.protocol import Observation


class Frontend:
    def __init__(self, checkpoint: OpenVLACheckpoint, device: str, dtype: DType) -> None:
        self._checkpoint, source = checkpoint, checkpoint.source
        self.device, self.dtype = device, getattr(torch, dtype)
        self._pixel_statistics = images.pixel_statistics(source.read_json("preprocessor_config.json"), device)
        special = source.read_json("tokenizer_config.json")
        tokenizer = Tokenizer.from_file(str(source.path("tokenizer.json")))
        self.encoder = PromptEncoder(tokenizer, special["bos_token"], special["eos_token"])

    def building(self) -> contextlib.AbstractContextManager[Any]:
        """Modules that the checkpoint will fill need no storage and no initialisation."""
        return torch.device("cpu" if self._checkpoint.spec.untrained else "meta")

    def load_base(self) -> Prismatic:
        checkpoint = self._checkpoint
        with self.building():
            base = Prismatic(checkpoint.config, self.encoder.opening_id)
        if checkpoint.spec.untrained:
            base.to(self.device, self.dtype)
        else:
            tensors = {timm_name(name): tensor for name, tensor in weights.read_tensors(checkpoint.shards).items()}
            weights.fill(base, tensors, checkpoint.spec.name, self.device, self.dtype)
        base.rebuild_buffers(self.device)
        return base.eval().requires_grad_(False)

    def prompt_length(self, prompt: Prompt) -> int:
        return len(self.encoder.encode(prompt)[0])

    def prepare(self, observation: Observation) -> list[np.ndarray]:
        return [images.through_jpeg(inputs.frame(observation, camera)) for camera in self._checkpoint.view.cameras]

    def encode(self, queries: Sequence[Query], prompt_tokens: int, hooks: Hooks) -> tuple[Tensor, PromptTokens]:
        prompts = [query.prompt for query in queries]
        prompt = hooks.remember("prompt", lambda: self.encoder.batch(prompts, prompt_tokens, self.device))
        return hooks.remember("pixels", lambda: self._pixels(queries), of_frames=True), prompt

    def _pixels(self, queries: Sequence[Query]) -> Tensor:
        cameras = self._checkpoint.view.cameras
        frames = [frame for query in queries for frame in query.prepared or self.prepare(query.observation)]
        levels = images.centre_crop(images.resize(frames, self._checkpoint.config["image_sizes"][0], self.device))
        pixels = images.standardise(levels, self._pixel_statistics).unflatten(0, (len(queries), len(cameras)))
        return pixels.to(self.dtype)
