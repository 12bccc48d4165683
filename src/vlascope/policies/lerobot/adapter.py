"""pi0, pi0.5 and SmolVLA, run by LeRobot's own processors and sampler."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

import numpy as np
import torch
from lerobot.processor import TokenizerProcessorStep
from lerobot.utils.constants import OBS_LANGUAGE_ATTENTION_MASK, OBS_LANGUAGE_TOKENS
from torch import Tensor

from vlascope.errors import CheckpointError
from vlascope.policies import inputs
from vlascope.policies.lerobot.checkpoint import IMAGES, LeRobotCheckpoint
from vlascope.policies.lerobot.loading import load_network, load_processors
from vlascope.policies.protocol import Prompt, Query, Response
from vlascope.policies.spec import DType
from vlascope.taps.hooks import Hooks
from vlascope.taps.masks import full, last_of, placed, span_masks
from vlascope.taps.modules import attached, blocks_of, remembered

_PI05_TEXT = ("Task: ", ", State: ")  # around the instruction


class LeRobotAdapter:
    def __init__(self, checkpoint: LeRobotCheckpoint, device: str, dtype: DType) -> None:
        self._checkpoint, self._device, self._dtype = checkpoint, device, dtype
        self.policy = load_network(checkpoint, device, dtype)
        self.before, self.after = load_processors(checkpoint, self.policy.config, device)
        self._tokenising = next(step for step in self.before.steps if isinstance(step, TokenizerProcessorStep))
        self._groups = [*map(inputs.camera_group, checkpoint.view.cameras)]
        if checkpoint.kind == "smolvla":
            self._pair = self.policy.model.vlm_with_expert
            self._tower = self._pair.vlm.model.vision_model
            stacks = self._pair.vlm.model.text_model, self._pair.lm_expert
        else:
            self._pair = self.policy.model.paligemma_with_expert
            self._tower = self._pair.paligemma.model.vision_tower
            stacks = self._pair.paligemma.model.language_model, self._pair.gemma_expert.model
        # SmolVLA calls each block's parts by hand, so a block's output is met only as the next norm's input.
        self._backbone, self._expert = (
            [*(block.input_layernorm for block in stack.layers[1:]), stack.norm] for stack in stacks
        )
        # With the tower, nearly all of the arithmetic. The attention fills LeRobot's cache, so it always runs.
        blocks = [block for stack in stacks for block in stack.layers]
        self._costly = [block.mlp for block in blocks]
        self._costly += [getattr(block.self_attn, f"{part}_proj") for block in blocks for part in "qkvo"]

    def prompt_length(self, prompt: Prompt) -> int:  # noqa: ARG002 (pi0.5's changes with the state)
        return self._tokenising.max_length

    def respond(self, queries: Sequence[Query], prompt_tokens: int, hooks: Hooks) -> Response:  # noqa: ARG002
        batch = self.before(self._observations(queries))
        instruction = self._tokenise(batch, [query.prompt for query in queries])
        with self._tapped(hooks, batch[OBS_LANGUAGE_ATTENTION_MASK], instruction), self.precision():
            chunk = self.policy.predict_action_chunk(batch, noise=self.noise([query.noise_seed for query in queries]))
        actions = self.after(chunk[:, : self._checkpoint.actions_per_query])
        return Response.of_actions(actions.double().cpu().numpy())

    def noise(self, seeds: Sequence[int]) -> Tensor:
        shape = self.policy.config.chunk_size, self.policy.config.max_action_dim
        drawn = [np.random.default_rng(seed).standard_normal(shape, np.float32) for seed in seeds]
        return torch.from_numpy(np.stack(drawn)).to(self._device)

    @contextlib.contextmanager
    def precision(self) -> Iterator[None]:
        """As in LeRobot's evaluation, the parts of a bfloat16 policy that stay in float32 are multiplied in TF32."""
        matmul, before = torch.backends.cuda.matmul, torch.backends.cuda.matmul.fp32_precision
        matmul.fp32_precision = "tf32" if self._dtype == "bfloat16" else before
        try:
            yield
        finally:
            matmul.fp32_precision = before

    def _observations(self, queries: Sequence[Query]) -> dict[str, Any]:
        states = [inputs.robot_state(query.observation, self._checkpoint.state_size) for query in queries]
        batch = {inputs.STATE: torch.tensor(np.stack(states)).float(), "task": [query.prompt.text for query in queries]}
        for slot in self._checkpoint.empty_slots:
            if IMAGES + slot in queries[0].observation and IMAGES + slot not in self._checkpoint.view.cameras:
                raise CheckpointError(
                    f"The data has a camera for the slot {slot}. Name it in the checkpoint's `cameras`."
                )
        for slot, camera in self._checkpoint.cameras.items():
            frames = torch.from_numpy(np.stack([inputs.frame(query.observation, camera) for query in queries]))
            batch[IMAGES + slot] = frames.to(self._device).permute(0, 3, 1, 2).contiguous().float() / 255
        return batch

    def _tokenise(self, batch: dict[str, Any], prompts: Sequence[Prompt]) -> Tensor:
        """Tokenise LeRobot's text again, at a fixed length and uncut. Returns the instruction's mask."""
        texts = [
            prompt.text if prompt.style == "raw" else text for prompt, text in zip(prompts, batch["task"], strict=True)
        ]
        limit = self._tokenising.max_length
        encoded = self._tokenising.input_tokenizer(
            texts,
            padding="max_length",
            padding_side="right",
            max_length=limit,
            truncation=False,
            return_offsets_mapping=True,
        )
        instruction = []
        for prompt, text, offsets in zip(prompts, texts, encoded["offset_mapping"], strict=True):
            if len(offsets) > limit:
                raise CheckpointError(f"{text!r} has {len(offsets)} tokens, and this checkpoint reads only {limit}.")
            start, stop = 0, len(prompt.text)
            if self._checkpoint.kind == "pi05" and prompt.style != "raw":
                start, stop = len(_PI05_TEXT[0]), text.rindex(_PI05_TEXT[1])
            instruction.append([start < end <= stop for _, end in offsets])
        batch[OBS_LANGUAGE_TOKENS] = torch.tensor(encoded["input_ids"], device=self._device)
        batch[OBS_LANGUAGE_ATTENTION_MASK] = torch.tensor(encoded["attention_mask"], device=self._device).bool()
        return torch.tensor(instruction, device=self._device)

    @contextlib.contextmanager
    def _tapped(self, hooks: Hooks, words: Tensor, instruction: Tensor) -> Iterator[None]:
        rows, model, cameras = len(words), self.policy.model, len(self._groups)
        embed_prefix = model.embed_prefix
        prefix_masks: dict[str, Tensor] = {}

        def image_spans(tokens: int) -> dict[str, Tensor]:
            return dict.fromkeys(self._groups, full(rows, tokens // cameras, self._device))

        def embed_together(images: list[Tensor], present: list[Tensor], *rest: Any, **named: Any) -> Any:
            """One pass of the tower for all cameras. Empty slots come last and are masked, so they are left out."""
            features = self._pair.embed_image(torch.stack(images[:cameras], dim=1).flatten(0, 1))
            by_camera = features.unflatten(0, (rows, cameras)).unbind(1)
            with (
                mock.patch.object(self._pair, "embed_image", side_effect=by_camera)
                if self._checkpoint.kind == "smolvla"
                else mock.patch.object(model, "_embed_images", return_value=by_camera)  # which orders them by camera
            ):
                prefix = embed_prefix(images[:cameras], present[:cameras], *rest, **named)
            start, real = cameras * features.shape[1], prefix[1]
            spans = image_spans(start) | {"prompt": words, "state": real[:, start + words.shape[1] :]}
            prefix_masks.update(span_masks(spans, self._groups), instruction=placed(instruction, start, real.shape[1]))
            prefix_masks["last"] = last_of(prefix_masks["prompt"])
            return prefix

        def tower_masks(hidden: Tensor) -> dict[str, Tensor]:
            return span_masks(image_spans(hidden.shape[1]), self._groups)

        def expert_masks(hidden: Tensor) -> dict[str, Tensor]:
            chunk = self.policy.config.chunk_size
            lengths = {"state": hidden.shape[1] - chunk, "action": chunk}
            return span_masks({name: full(rows, length, self._device) for name, length in lengths.items()}, ())

        with (
            mock.patch.object(model, "embed_prefix", embed_together),
            remembered(hooks, blocks_of(self._tower), of_frames=True),
            remembered(hooks, self._costly),
            attached(hooks, "vision", blocks_of(self._tower), tower_masks, rows),
            attached(hooks, "backbone", self._backbone, lambda _: prefix_masks, rows, at_input=True),
            attached(hooks, "expert", self._expert, expert_masks, rows, self._checkpoint.phases, at_input=True),
        ):
            yield
