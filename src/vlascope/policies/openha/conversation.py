"""The conversation that OpenHA is shown: the prompt, earlier frames with their replies, and the present frame."""

import functools
from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer
from transformers.utils.chat_template_utils import render_jinja_template

from vlascope.errors import CheckpointError
from vlascope.policies.openha import grammar
from vlascope.policies.protocol import Prompt
from vlascope.policies.sources import Source
from vlascope.worlds.arenas import VERBS

IMAGE = "<|image_pad|>"
ENDS = ("<|im_end|>", "<|endoftext|>")


class Conversation:
    def __init__(self, tokenizer: Tokenizer, template: str, system_prompt: str) -> None:
        self._tokenizer, self._template, self._system_prompt = tokenizer, template, system_prompt
        self.verb_ids = [self.tokens(f" {verb}")[0] for verb in VERBS]
        self.click_ids = self.tokens(grammar.CLICK)
        if len(set(self.verb_ids)) < len(VERBS) or None in map(tokenizer.token_to_id, (IMAGE, *ENDS)):
            raise CheckpointError(
                f"The tokenizer must have {IMAGE} and {' and '.join(ENDS)}, and start each of {', '.join(VERBS)} with "
                "a token of its own."
            )
        self.image_id, *self.end_ids = self.tokens("".join((IMAGE, *ENDS)))
        self.ids = functools.lru_cache(4096)(self._ids)
        self.before_click = functools.lru_cache(4096)(self._before_click)

    @classmethod
    def read(cls, source: Source, system_prompt: str) -> "Conversation":
        if "chat_template.jinja" in source.files:
            template = source.path("chat_template.jinja").read_text("utf-8")
        else:
            file = "chat_template.json" if "chat_template.json" in source.files else "tokenizer_config.json"
            template = source.read_json(file)["chat_template"]
        return cls(Tokenizer.from_file(str(source.path("tokenizer.json"))), template, system_prompt)

    def tokens(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def reply(self, tokens: Sequence[int]) -> str:
        """The text of what was written after the opening. An image's place would break every later query."""
        return grammar.OPENING + self._tokenizer.decode([*tokens], skip_special_tokens=False).replace(IMAGE, "")

    def _before_click(self, reply: str) -> list[int]:
        """A reply's tokens after the opening, up to the one that decides on the click; all, if it has no such token."""
        tokens = self.tokens(reply.removeprefix(grammar.OPENING))
        ends = (end for end in range(len(tokens)) if grammar.awaits_click(self.reply(tokens[:end])))
        return tokens[: next(ends, None)]

    def messages(self, prompt: Prompt, replies: Sequence[str]) -> list[dict]:
        """The prompt goes with the oldest frame that is kept."""
        if IMAGE in prompt.text:
            raise CheckpointError(f"A prompt cannot hold {IMAGE}, which stands for a frame.")
        text = (self._system_prompt if prompt.style == "instruction" else "") + prompt.text
        messages = []
        for reply in (*replies, None):
            messages.append({"role": "user", "content": [{"type": "text", "text": text}, {"type": "image"}]})
            messages += [] if reply is None else [{"role": "assistant", "content": [{"type": "text", "text": reply}]}]
            text = ""
        return messages

    def _ids(self, prompt: Prompt, replies: tuple[str, ...], frame_tokens: int) -> np.ndarray:
        """Up to the end of the reply's opening, whose last token chooses the verb."""
        (text,), _ = render_jinja_template(
            [self.messages(prompt, replies)], chat_template=self._template, add_generation_prompt=True
        )
        ids = np.array(self.tokens(text + grammar.OPENING))
        return ids.repeat(np.where(ids == self.image_id, frame_tokens, 1))
