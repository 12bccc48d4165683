"""Strict loading: a module gets every one of its tensors from the checkpoint, or nothing runs."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from vlascope.errors import CheckpointError


def read_safetensors(shards: Iterable[Path]) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for shard in shards:
        try:
            tensors |= load_file(shard)
        except SafetensorError as error:
            raise CheckpointError(f"{shard} is damaged ({error}). Copy or download it again.") from error
    return tensors


def fill(module: nn.Module, tensors: Mapping[str, Tensor], source: Path, device: str, dtype: str) -> None:
    """Give storage to a module that was built on the meta device."""
    expected = module.state_dict()
    problems = {
        "missing": expected.keys() - tensors.keys(),
        "unexpected": tensors.keys() - expected.keys(),
        "wrongly shaped": {name for name in expected.keys() & tensors if expected[name].shape != tensors[name].shape},
    }
    if any(problems.values()):
        found = "; ".join(f"{len(names)} {kind}, such as {min(names)}" for kind, names in problems.items() if names)
        raise CheckpointError(f"The tensors of {source} do not fit its config.json: {found}.")
    # A copy, because the tensors are mapped from a file that may be rewritten while the policy runs.
    copies = {name: tensor.to(device, getattr(torch, dtype), copy=True) for name, tensor in tensors.items()}
    module.load_state_dict(copies, assign=True)
    module.eval().requires_grad_(False)
