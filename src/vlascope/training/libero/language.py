"""The bundled policy's word-level tokenizer, and the prompts that it is trained on."""

import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers

from vlascope.policies.openvla.prompts import SPACE, TEMPLATES
from vlascope.policies.protocol import Prompt
from vlascope.training.libero.phrasings import PHRASINGS
from vlascope.training.libero.recipe import WORLD

SPECIAL_TOKENS = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}
PROMPTS_PER_TASK = 1000
OWN_SHARE = 0.35  # of the prompts, the task's own instruction
FILLER_SHARE = 0.15  # of the prompts, those with a word added, so that a user's unknown word does little harm
_FILLERS = ("please", "now", SPECIAL_TOKENS["unk_token"])


def build_tokenizer() -> Tokenizer:
    splitter = pre_tokenizers.Whitespace()
    sentences = [*TEMPLATES["instruction"], *_FILLERS[:-1], *(task.instruction for task in WORLD.tasks)]
    sentences += [sentence for phrasings in PHRASINGS for sentence in phrasings]
    words = sorted({word for sentence in sentences for word, _ in splitter.pre_tokenize_str(sentence)})
    vocabulary = {word: index for index, word in enumerate([*SPECIAL_TOKENS.values(), SPACE, *words])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, SPECIAL_TOKENS["unk_token"]))
    tokenizer.pre_tokenizer = splitter
    tokenizer.add_special_tokens(list(SPECIAL_TOKENS.values()))
    return tokenizer


def training_prompts(seed: int) -> list[Prompt]:
    """`PROMPTS_PER_TASK` for the first task, then for the second, and so on."""
    rng = np.random.default_rng(seed)
    prompts = []
    for task, phrasings in zip(WORLD.tasks, PHRASINGS, strict=True):
        for _ in range(PROMPTS_PER_TASK):
            words = (task.instruction if rng.random() < OWN_SHARE else str(rng.choice(phrasings))).split()
            if rng.random() < FILLER_SHARE:
                words.insert(rng.integers(len(words) + 1), str(rng.choice(_FILLERS)))
            prompts.append(Prompt(" ".join(words)))
    return prompts
