"""Loads a subject, and describes what it runs on."""

import platform
from importlib import metadata
from typing import Any

import torch

from vlascope.engine.trials import Subject
from vlascope.policies.policy import Policy, load_policy


def load_subject(subject: Subject, device: str, threads: int) -> Policy:
    torch.set_num_threads(threads)
    return load_policy(subject.folder, device, subject.dtype, subject.world)


def provenance(subject: Subject, policy: Policy) -> dict[str, Any]:
    on_cpu = policy.device == "cpu"
    return {
        "checkpoint": subject.folder.name,
        "weights": subject.weights,
        "dtype": subject.dtype,
        "device": "cpu" if on_cpu else "cuda",
        "hardware": f"{platform.machine()} CPU" if on_cpu else torch.cuda.get_device_name(policy.device),
        "threads": torch.get_num_threads(),
        "libraries": {name: metadata.version(name) for name in ("numpy", "torch", "transformers")},
    }
