"""Strict loading: a module gets every one of its tensors from the checkpoint, or nothing runs."""

import pickle
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from vlascope.errors import CheckpointError


def read_tensors(files: Iterable[Path]) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for file in files:
        try:
            tensors |= torch.load(file, "cpu", weights_only=True) if file.suffix == ".pt" else load_file(file)
        except FileNotFoundError as error:
            raise CheckpointError(
                f"{file} is missing. For a hub checkpoint, run `snakemake --forcerun download`."
            ) from error
        except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError) as error:
            raise CheckpointError(
                f"{file} is damaged, or holds more than tensors. Copy or download it again."
            ) from error
    return tensors


def fill(module: nn.Module, tensors: Mapping[str, Tensor], source: str, device: str, dtype: torch.dtype | None) -> None:
    """Replace all of a module's tensors, which may be on the meta device. Without `dtype`, they stay as stored."""
    expected = module.state_dict()
    shared = expected.keys() & tensors.keys()
    misshapen = {name for name in shared if expected[name].shape != tensors[name].shape}
    require_fit(source, expected.keys() - shared, tensors.keys() - shared, misshapen)
    # A copy, because the tensors are mapped from a file that may be rewritten while the policy runs.
    module.load_state_dict({name: value.to(device, dtype, copy=True) for name, value in tensors.items()}, assign=True)


def require_fit(source: str, missing: Collection[str], unexpected: Collection[str], misshapen: Collection[str]) -> None:
    problems = {"missing": missing, "unexpected": unexpected, "wrongly shaped": misshapen}
    if any(problems.values()):
        found = "; ".join(f"{len(names)} {kind}, such as {min(names)}" for kind, names in problems.items() if names)
        raise CheckpointError(f"The tensors of {source} do not fit its config.json: {found}.")
