"""The miniature's tokenizer and chat template. A token is a whole phrase, so that a reply takes few passes."""

import itertools

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

from vlascope.policies.openha.conversation import ENDS, IMAGE, Conversation
from vlascope.policies.protocol import Prompt
from vlascope.training.crafter.expert import KEYS, TURN, Reply
from vlascope.training.crafter.recipe import TRAINED_ON
from vlascope.worlds.arenas import VERBS
from vlascope.worlds.crafter import tiles
from vlascope.worlds.crafter.world import Crafter

SYSTEM_PROMPT = "Task:"
UNKNOWN = "<unk>"
SPECIAL = (*ENDS, "<|im_start|>", "<|vision_start|>", "<|vision_end|>", IMAGE)
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}:"
    "{% for part in message.content %}"
    "{% if part.type == 'image' %}<|vision_start|><|image_pad|><|vision_end|>{% else %}{{ part.text }}{% endif %}"
    "{% endfor %}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant:{% endif %}"
)
_PHRASE = r" ?<\|\w+_start\|>[^<]*<\|\w+_end\|>| \n, Action:| (and press|move|click)\([^)]*\)| ?\w+:?|\S"


def build_conversation() -> tuple[Tokenizer, Conversation]:
    splitter = pre_tokenizers.Split(Regex(_PHRASE), "isolated")
    offsets = range(-tiles.SIGHT, tiles.SIGHT + 1)
    replies = [Reply(VERBS[0], target=(x, y)) for x, y in itertools.product(offsets, offsets)]
    replies += itertools.starmap(
        Reply, itertools.product(VERBS, ["mob"], [(0, 0)], (-TURN, 0, TURN), ("", *KEYS), [True])
    )
    texts = ["user:", "assistant:", SYSTEM_PROMPT, *map(str, replies)]
    texts += [task.instruction for task in Crafter(TRAINED_ON).tasks]
    phrases = sorted({phrase for text in texts for phrase, _ in splitter.pre_tokenize_str(text)})
    tokenizer = Tokenizer(models.WordLevel({text: n for n, text in enumerate([UNKNOWN, *SPECIAL, *phrases])}, UNKNOWN))
    tokenizer.pre_tokenizer, tokenizer.decoder = splitter, decoders.Fuse()
    tokenizer.add_special_tokens([*SPECIAL])
    return tokenizer, Conversation(tokenizer, TEMPLATE, SYSTEM_PROMPT)


def prompt_for(verb: str, scene: str | None) -> Prompt:
    """A scene of random looks calls its block by a word that the tokenizer lacks."""
    text = Crafter((scene or TRAINED_ON[0],)).tasks[VERBS.index(verb)].instruction
    return Prompt(text if scene else text.replace("tree", "thing"))
