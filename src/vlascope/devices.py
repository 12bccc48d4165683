"""Turns the `device` setting into a device."""

import torch

from vlascope.errors import ConfigError


def resolve_device(device: str) -> str:
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise ConfigError(f"The device is {device!r}, but PyTorch finds no GPU. Use `auto` or `cpu`.")
    return device
