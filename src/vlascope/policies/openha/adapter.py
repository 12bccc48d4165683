"""OpenHA: a conversation of frames in, a verb and one tick of keyboard and mouse out."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from transformers import Qwen2VLImageProcessor

from vlascope.errors import CheckpointError
from vlascope.policies import inputs
from vlascope.policies.blocks import for_size, later_block
from vlascope.policies.openha import grammar
from vlascope.policies.openha.checkpoint import OpenHACheckpoint
from vlascope.policies.openha.conversation import Conversation
from vlascope.policies.openha.decoder import Context, positions_of, read_causally
from vlascope.policies.openha.packing import Packing
from vlascope.policies.openha.sampling import sample
from vlascope.policies.openha.sight import Sight
from vlascope.policies.pretrained import load_pretrained
from vlascope.policies.protocol import Prompt, Query, Response
from vlascope.policies.spec import DType
from vlascope.taps.hooks import Hooks
from vlascope.taps.masks import full
from vlascope.worlds import keyboard
from vlascope.worlds.arenas import VERBS

_KEPT_BATCHES = 3  # of conversations whose frames stay embedded; a rollout alternates between two
_SLOT_STEP = 16  # the GPU's attention pads any other length of mask in every block
Step = Callable[[Tensor, Tensor], Tensor]  # from [row, 1] ids and [row] offsets to the last block's output


@dataclass
class _Reply:
    """One row's reply, as it grows. The first token is the last of the opening."""

    tokens: list[int]
    dictated: list[int]  # these come next, whatever the logits say
    uniforms: np.ndarray  # one for each place, so that an edit which changes nothing changes no later draw
    stopped: bool = False


class OpenHAAdapter:
    def __init__(self, checkpoint: OpenHACheckpoint, device: str, dtype: DType) -> None:
        self._checkpoint, self._settings, self._device = checkpoint, checkpoint.settings, device
        source = checkpoint.source
        self.model = load_pretrained(source, checkpoint.spec, getattr(torch, dtype)).to(device)
        self._language = self.model.model.language_model
        self.conversation = Conversation.read(source, checkpoint.system_prompt)
        processor = Qwen2VLImageProcessor.from_dict(source.read_json("preprocessor_config.json"))
        self.sight = Sight(self.model.model.visual, processor, self._settings["max_pixels"])
        self._limit: int = self._settings["reply_tokens"]

    def prompt_length(self, prompt: Prompt) -> int:
        """Without the frames, and with the longest replies."""
        memory = self._checkpoint.view.memory
        return len(self.conversation.ids(prompt, (grammar.OPENING,) * memory, 0)) + memory * self._limit

    def respond(self, queries: Sequence[Query], prompt_tokens: int, hooks: Hooks) -> Response:
        read = functools.partial(self._read_context, queries, prompt_tokens, hooks)
        context, openings = read() if hooks.wants("backbone", phase="prefill") else hooks.remember("context", read)
        replies = [self._begin(query, opening) for query, opening in zip(queries, openings, strict=True)]
        verb_logits = self._next_logits(self._tapped(context, hooks, "verb"), replies)
        known = {query.reply is not None for query in queries}
        if known == {True}:
            self._reread(context, replies, queries)
        elif known == {False}:
            step = context.stepper()
            self._write(step, replies, verb_logits, until_click=True)
        else:
            raise ValueError("Give a recorded reply for every query of a batch, or for none.")
        # Rows come to the click at different lengths, and wait there, so that one pass serves the site for all.
        click_logits = self._next_logits(self._tapped(context, hooks, "click"), replies)
        if known == {False}:
            for reply, query in zip(replies, queries, strict=True):
                reply.stopped, reply.dictated = False, self._dictated_click(query)
            self._write(step, replies, click_logits, until_click=False)
        texts = [query.reply or self._text(reply) for query, reply in zip(queries, replies, strict=True)]
        return self._response(texts, verb_logits, click_logits)

    def _read_context(self, queries: Sequence[Query], prompt_tokens: int, hooks: Hooks) -> tuple[Context, list[int]]:
        (camera,), memory = self._checkpoint.view.cameras, self._checkpoint.view.memory
        turns = [query.history.turns[-memory:] if memory else () for query in queries]
        frames = [
            inputs.frame(seen, camera)
            for query, earlier in zip(queries, turns, strict=True)
            for seen in (*(turn.observation for turn in earlier), query.observation)
        ]
        grid = self.sight.grid(frames)
        size, rows = grid[0] * grid[1], len(queries)
        seen = self.sight.embed(frames, rows, _KEPT_BATCHES * rows * (memory + 1), hooks)  # runs while texts are made
        texts = [
            self.conversation.ids(query.prompt, tuple(turn.reply for turn in earlier), size)
            for query, earlier in zip(queries, turns, strict=True)
        ]
        padded = np.zeros((rows, max(prompt_tokens + (memory + 1) * size, *map(len, texts))), np.int64)
        for row, text in enumerate(texts):  # padding comes last, where a causal pass needs no mask to ignore it
            padded[row, : len(text) - 1] = text[:-1]
        real = np.arange(padded.shape[1]) < np.array([len(text) - 1 for text in texts])[:, None]
        alike = (padded == padded[0]) & (padded != self.conversation.image_id)
        alike &= not hooks.wants("backbone", phase="prefill")  # an edit may change one row's system prompt alone
        packing = Packing.of(real, alike, self._device)
        ids, present = (torch.from_numpy(each).to(self._device) for each in (padded, real))
        lengths = present.sum(dim=1)
        images = present & (ids == self.conversation.image_id)
        newest = images & (images.cumsum(dim=1) > images.sum(dim=1, keepdim=True) - size)
        masks = {"all": present, "image": newest, "history": images & ~newest}
        hidden = self._language.embed_tokens(ids)
        hidden[images] = seen.flatten(0, 1)
        positions, room = positions_of(images, grid), self._limit + 1 + -(ids.shape[1] + self._limit + 1) % _SLOT_STEP
        caches = read_causally(self._language, hidden, positions, room, packing, masks, hooks)
        next_positions = positions[0].gather(1, lengths[:, None])[:, 0]
        context = Context(self._language, caches, lengths, next_positions, for_size(later_block, hidden, hooks))
        return context, [int(text[-1]) for text in texts]

    def _begin(self, query: Query, opening: int) -> _Reply:
        dictated = self.conversation.tokens(f" {query.prompt.verb}") if query.prompt.verb else []
        return _Reply([opening], dictated, np.random.default_rng(query.noise_seed).random(self._limit + 2))

    def _dictated_click(self, query: Query) -> list[int]:
        if not query.prompt.alternate_clicks:
            return []
        clicked = query.history.action is not None and query.history.action[keyboard.ATTACK] > 0
        return [*(() if clicked else self.conversation.click_ids), self.conversation.end_ids[0]]

    def _write(self, step: Step, replies: Sequence[_Reply], logits: Tensor, until_click: bool) -> None:
        while True:
            uniforms = torch.tensor([reply.uniforms[len(reply.tokens)] for reply in replies], device=self._device)
            drawn = sample(logits, uniforms, self._settings["temperature"], self._settings["top_p"]).tolist()
            for reply, token in zip(replies, drawn, strict=True):
                if not reply.stopped:
                    self._add(reply, reply.dictated.pop(0) if reply.dictated else token, until_click)
            if all(reply.stopped for reply in replies):
                return
            logits = self._next_logits(step, replies)

    def _add(self, reply: _Reply, token: int, until_click: bool) -> None:
        reply.stopped = token in self.conversation.end_ids or len(reply.tokens) > self._limit
        if not reply.stopped:
            reply.tokens.append(token)
            reply.stopped = until_click and grammar.awaits_click(self._text(reply))

    def _reread(self, context: Context, replies: Sequence[_Reply], queries: Sequence[Query]) -> None:
        """Take in recorded replies, as far as their clicks, in one pass."""
        ids = np.zeros((len(replies), self._limit), np.int64)
        for row, (reply, query) in enumerate(zip(replies, queries, strict=True)):
            written = self.conversation.before_click(str(query.reply))[: self._limit]
            reply.tokens += written
            ids[row, : len(written)] = written
        context.extend(torch.from_numpy(ids).to(self._device), torch.ones_like(context.lengths))

    def _next_logits(self, step: Step, replies: Sequence[_Reply]) -> Tensor:
        """After each row's latest token. A row that has stopped only writes that token's slot again."""
        latest = [[reply.tokens[-1] for reply in replies], [len(reply.tokens) - 1 for reply in replies]]
        ids, offsets = torch.tensor(latest, device=self._device)
        logits = self.model.lm_head(self._language.norm(step(ids[:, None], offsets)[:, 0])).float()
        if not logits.isfinite().all():
            raise CheckpointError(f"{self._checkpoint.spec.name} gave logits that are not finite.")
        return logits

    def _tapped(self, context: Context, hooks: Hooks, phase: str) -> Step:
        masks = {"last": full(len(context.lengths), 1, self._device)}
        return functools.partial(context.extend, visit=lambda layer, out: hooks("backbone", layer, phase, out, masks))

    def _text(self, reply: _Reply) -> str:
        return self.conversation.reply(reply.tokens[1:])

    def _response(self, texts: Sequence[str], verb_logits: Tensor, click_logits: Tensor) -> Response:
        actions, malformed = map(np.array, zip(*map(grammar.parse, texts), strict=True))
        verbs = verb_logits.softmax(dim=-1)[:, self.conversation.verb_ids].cpu().numpy()
        stated = {
            "reply": np.array(texts),
            "verb": np.array([*map(grammar.verb_of, texts)]),
            **{f"p_{verb}": chances for verb, chances in zip(VERBS, verbs.T, strict=True)},
            f"p_{grammar.OTHER}": (1 - verbs.sum(axis=1)).clip(min=0),
            "click": actions[:, keyboard.ATTACK],
            "p_click": click_logits.softmax(dim=-1)[:, self.conversation.click_ids[0]].cpu().numpy(),
        }
        return Response(
            actions[:, None], np.zeros((len(texts), 0), np.int64), malformed.astype(np.int64), stated=stated
        )
