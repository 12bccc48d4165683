"""Checkpoints in the released layouts, with small random weights."""

import json
import shutil

import pytest
import tokenizers
import torch
import transformers
from safetensors.torch import save_file

from support import MINI
from support.contract import INSTRUCTIONS
from vlascope.errors import HubError
from vlascope.policies.sources import BUNDLED, Locator

SMOLVLM = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"


def randomise(module, seed=1):
    """Every tensor, even those that start as zeros or ones and would hide a mistake."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for name, tensor in module.named_parameters():
            noise = torch.randn(tensor.shape, generator=generator)
            if tensor.ndim > 1:
                tensor.copy_(noise * (0.3 if "embed" in name and "patch" not in name else tensor[0].numel() ** -0.5))
            else:
                tensor.copy_(0.1 * noise + (tensor != 0).all())
    return module


def openvla(folder):
    """Two shards and no heads. Its 256 action tokens follow the bundled policy's words."""
    from vlascope.policies.openvla.network import Prismatic, released_name

    shutil.copytree(BUNDLED / MINI, folder, ignore=shutil.ignore_patterns("*.pt", "*.safetensors", "*.md"))
    config = json.loads((folder / "config.json").read_text()) | {"n_action_bins": 256, "pad_to_multiple_of": 64}
    config["text_config"] |= {"vocab_size": 448, "num_hidden_layers": 3}
    (folder / "config.json").write_text(json.dumps(config))
    tensors = {released_name(name): value for name, value in randomise(Prismatic(config, 1)).state_dict().items()}
    shards = {name: f"model-0000{1 + name.startswith('language')}-of-00002.safetensors" for name in tensors}
    for shard in set(shards.values()):
        save_file({name: tensors[name] for name in tensors if shards[name] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    return folder


def gemma_tokenizer():
    """Whole words, with Gemma's special tokens. The real one is gated."""
    words = ["<pad>", "<eos>", "<bos>", "<unk>", "\n", "Task", "State", "Action", ":", ",", ";", "-"]
    words += sorted({word for text in INSTRUCTIONS for word in text.split()}) + [str(number) for number in range(256)]
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: n for n, word in enumerate(words)}, "<unk>"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.Split(tokenizers.Regex(r"\w+|[^\w ]"), "removed", invert=True)
    core.post_processor = tokenizers.processors.TemplateProcessing("<bos> $A", special_tokens=[("<bos>", 2)])
    special = {f"{name}_token": f"<{name}>" for name in ("pad", "eos", "bos", "unk")}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, **special)


def paligemma(folder):
    pictures = transformers.SiglipImageProcessor(size={"height": 56, "width": 56})
    pictures.image_seq_length = 16
    processor = transformers.PaliGemmaProcessor(pictures, gemma_tokenizer())
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 3, "num_attention_heads": 4}
    config = transformers.PaliGemmaConfig(
        vision_config={
            **sizes,
            "model_type": "siglip_vision_model",
            "image_size": 56,
            "patch_size": 14,
            "vision_use_head": False,
        },
        text_config={**sizes, "model_type": "gemma", "num_key_value_heads": 1, "head_dim": 8, "vocab_size": 1600},
        image_token_index=processor.image_token_id,
        projection_dim=32,
        hidden_size=32,
    )
    randomise(transformers.PaliGemmaForConditionalGeneration(config)).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def smolvlm_on_hub():
    try:
        return Locator()(SMOLVLM)
    except HubError as error:
        pytest.skip(f"SmolVLM2's tokenizer and weights come from the hub. {error}")


def smolvlm(folder):
    """The published processor, with small sizes."""
    shutil.copytree(smolvlm_on_hub().folder, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    config, pictures = (json.loads((folder / f"{name}.json").read_text()) for name in ("config", "preprocessor_config"))
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 4, "num_attention_heads": 4}
    config["text_config"] |= {**sizes, "head_dim": 16, "num_key_value_heads": 2}
    config["vision_config"] |= {**sizes, "num_hidden_layers": 2, "image_size": 128}
    pictures["max_image_size"] = {"longest_edge": 128}
    for name, content in {"config": config, "preprocessor_config": pictures}.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    (folder / "processor_config.json").write_text(
        json.dumps({"image_seq_len": 4, "processor_class": "SmolVLMProcessor"})
    )
    model = transformers.SmolVLMForConditionalGeneration(transformers.AutoConfig.from_pretrained(folder))
    randomise(model.float()).save_pretrained(folder)
    return folder
