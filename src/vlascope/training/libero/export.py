"""Writes a network as a checkpoint in the released OpenVLA-OFT layout."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer
from torch import Tensor, nn

from vlascope.policies.openvla.checkpoint import HEADS
from vlascope.policies.openvla.network import released_name
from vlascope.policies.openvla.oft import OFTNetwork
from vlascope.training.libero.language import SPECIAL_TOKENS
from vlascope.training.libero.recipe import PREPROCESSOR, WORLD, model_config


def export(network: OFTNetwork, tokenizer: Tokenizer, statistics: Mapping[str, Any], steps: int, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    base = {released_name(name): tensor for name, tensor in _stored(network.base).items()}
    save_file(base, folder / "model.safetensors")
    for head in HEADS:
        torch.save(_stored(getattr(network, head)), folder / f"{head}--{steps}_checkpoint.pt")
    tokenizer.save(str(folder / "tokenizer.json"))
    for name, content in {
        "config": model_config(tokenizer.get_vocab_size()),
        "preprocessor_config": PREPROCESSOR,
        "tokenizer_config": SPECIAL_TOKENS,
        "dataset_statistics": {WORLD.name: statistics},
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(content, indent=2) + "\n")


def _stored(module: nn.Module) -> dict[str, Tensor]:
    return {name: tensor.to("cpu", torch.bfloat16).contiguous() for name, tensor in module.state_dict().items()}
