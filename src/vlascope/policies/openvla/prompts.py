"""OpenVLA's prompt, as token ids."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor

from vlascope.errors import CheckpointError
from vlascope.policies.protocol import Prompt

TEMPLATES = {
    "instruction": ("In: What action should the robot take to ", "?\nOut:"),
    "bare": ("In: ", "\nOut:"),
    "raw": ("", ""),
}
SPACE = "\N{LOWER ONE EIGHTH BLOCK}"  # the token that followed "Out:" in training; id 29871 in Llama 2
_LLAMA_EXAMPLE = [
    512,
    29901,
    1724,
    3158,
    881,
    278,
    19964,
    2125,
    304,
    5839,
    701,
    278,
    18002,
    29973,
    13,
    3744,
    29901,
    29871,
]


class PromptTokens(NamedTuple):
    """Each is [row, token], padded on the left and without the opening token."""

    ids: Tensor
    present: Tensor
    instruction: Tensor


class PromptEncoder:
    def __init__(self, tokenizer: Tokenizer, opening: str, closing: str) -> None:
        self._tokenizer = tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.opening_id, self.closing_id, self._space_id = (self._id(token) for token in (opening, closing, SPACE))
        self.encode = functools.lru_cache(4096)(self._encode)
        if self._space_id == _LLAMA_EXAMPLE[-1] and self.encode(Prompt("pick up the cup"))[0] != _LLAMA_EXAMPLE:
            raise CheckpointError("The checkpoint's tokenizer.json has Llama 2's words, but splits a prompt otherwise.")

    def batch(self, prompts: Sequence[Prompt], length: int, device: str) -> PromptTokens:
        table = torch.zeros(3, len(prompts), length, dtype=torch.long)
        for row, prompt in enumerate(prompts):
            ids, in_instruction = self.encode(prompt)
            table[:, row, length - len(ids) :] = torch.tensor([ids, [1] * len(ids), in_instruction])
        padded_ids, present, instruction = table.to(device)
        return PromptTokens(padded_ids, present.bool(), instruction.bool())

    def _encode(self, prompt: Prompt) -> tuple[list[int], list[int]]:
        before, after = TEMPLATES[prompt.style]
        text = prompt.text.lower() if prompt.style == "instruction" else prompt.text
        # As a whole, because an empty instruction changes which token stands before the question mark.
        encoding = self._tokenizer.encode(before + text + after, add_special_tokens=False)
        ids = encoding.ids
        in_instruction = [int(len(before) < end <= len(before) + len(text)) for _, end in encoding.offsets]
        if ids[-1:] == [self._space_id]:
            return ids, in_instruction
        return [*ids, self._space_id], [*in_instruction, 0]

    def _id(self, token: str) -> int:
        if (token_id := self._tokenizer.token_to_id(token)) is None:
            raise CheckpointError(f"The checkpoint's tokenizer.json lacks the token {token!r}.")
        return token_id
