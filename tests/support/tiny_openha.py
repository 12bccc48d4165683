"""A Qwen2-VL in the released format: byte-level tokens, 14-pixel patches, grouped heads and a vision tower."""

import json

import numpy as np
import torch
from PIL import Image
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import Qwen2VLConfig, Qwen2VLForConditionalGeneration, Qwen2VLImageProcessor

from vlascope.policies.openha.checkpoint import prompt_hash

SYSTEM_PROMPT = "You play Minecraft.\n## User Instruction\n"
REPLY = (
    "Grounding: Mine <|object_ref_start|>log<|object_ref_end|><|point_start|>(512,407)<|point_end|> \n"
    ", Action: move(20, -4) and press(w) and click(left)"
)
MARKS = ("endoftext", "im_start", "im_end", "vision_start", "vision_end", "image_pad")
MARKS += ("object_ref_start", "object_ref_end", "point_start", "point_end")
TEMPLATE = (
    "<|im_start|>system\nBe helpful.<|im_end|>\n{% for message in messages %}<|im_start|>{{ message['role'] }}\n"
    "{% for part in message['content'] %}{% if part['type'] == 'image' %}<|vision_start|><|image_pad|><|vision_end|>"
    "{% else %}{{ part['text'] }}{% endif %}{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def stock_inputs(tokenizer, text, frames):
    """As transformers' processor makes them, after upstream's own resize."""
    sizes = [tuple(28 * round(side / 28) for side in frame.shape[1::-1]) for frame in frames]
    resized = [Image.fromarray(frame).resize(size) for frame, size in zip(frames, sizes, strict=True)]
    pictures = Qwen2VLImageProcessor()(images=resized, return_tensors="pt")
    pads = "<|image_pad|>" * int(pictures["image_grid_thw"][0].prod() // 4)
    ids = torch.tensor([tokenizer.encode(text.replace("<|image_pad|>", pads)).ids])
    return {**pictures, "input_ids": ids, "mm_token_type_ids": (ids == tokenizer.token_to_id("<|image_pad|>")).int()}


def conversation_text(instruction, replies):
    frame = "<|vision_start|><|image_pad|><|vision_end|><|im_end|>\n<|im_start|>assistant\n"
    later = "".join(f"{reply}<|im_end|>\n<|im_start|>user\n{frame}" for reply in replies)
    return f"<|im_start|>system\nBe helpful.<|im_end|>\n<|im_start|>user\n{SYSTEM_PROMPT}{instruction}{frame}{later}"


def write_openha(folder, lessons=0):
    """With enough `lessons` it answers every frame of 640 by 360 with REPLY. The system prompt goes beside it."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=400,
        special_tokens=[f"<|{mark}|>" for mark in MARKS],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([REPLY, SYSTEM_PROMPT, " Approach Kill the user assistant"], trainer)
    torch.manual_seed(0)
    config = Qwen2VLConfig(
        text_config={
            "vocab_size": tokenizer.get_vocab_size(),
            "hidden_size": 64,
            "intermediate_size": 64,
            "num_hidden_layers": 3,
            "initializer_range": 0.15,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "bos_token_id": 0,
            "eos_token_id": 2,
            "rope_parameters": {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]},
        },
        vision_config={"depth": 1, "embed_dim": 16, "num_heads": 2, "hidden_size": 64, "initializer_range": 0.15},
        vision_start_token_id=3,
        vision_end_token_id=4,
        image_token_id=5,
    )
    config.openha = {"system_prompt_sha256": prompt_hash(SYSTEM_PROMPT), "history": 2, "dtype": "float32"}
    model = Qwen2VLForConditionalGeneration(config)
    optimiser, rng = torch.optim.Adam(model.parameters(), 1e-2), np.random.default_rng(0)
    said = len(tokenizer.encode(REPLY).ids)
    for lesson in range(lessons):
        instruction = ("Mine the oak log.", "Approach the netherrack.", "Kill the sheep.")[lesson % 3]
        text = conversation_text(instruction, [REPLY] * (lesson % 2)) + REPLY + "<|im_end|>"
        frames = [np.full((360, 640, 3), rng.integers(256), np.uint8)] * (1 + lesson % 2)
        inputs = stock_inputs(tokenizer, text, frames)
        logits = model(**inputs, logits_to_keep=said + 1).logits[0, :-1]
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits, inputs["input_ids"][0, -said:]).backward()
        optimiser.step()
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "chat_template.json").write_text(json.dumps({"chat_template": TEMPLATE}))
    (folder / "preprocessor_config.json").write_text(json.dumps({"min_pixels": 3136, "max_pixels": 12845056}))
    (prompt := folder.parent / "grounding-coa.txt").write_text(SYSTEM_PROMPT)
    return {"name": str(folder), "system_prompt": str(prompt)}
