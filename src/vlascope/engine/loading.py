"""Loads a subject, and describes what it runs on."""

import platform
from importlib import metadata
from typing import Any

import torch

from vlascope.engine.trials import MODEL_LIBRARIES, Subject
from vlascope.policies.policy import Policy


def load_subject(subject: Subject, device: str, threads: int) -> Policy:
    torch.set_num_threads(threads)
    return Policy.load(subject.checkpoint, subject.statistics, device, subject.dtype)


def provenance(subject: Subject, policy: Policy) -> dict[str, Any]:
    on_cpu = policy.device == "cpu"
    return {
        "checkpoint": subject.checkpoint.spec.name,
        "revision": subject.checkpoint.sources[0].revision,
        "untrained": subject.checkpoint.spec.untrained,
        "weights": subject.weights,
        "dtype": subject.dtype,
        "device": "cpu" if on_cpu else "cuda",
        "hardware": f"{platform.machine()} CPU" if on_cpu else torch.cuda.get_device_name(policy.device),
        "threads": torch.get_num_threads(),
        "libraries": {
            name: found.version
            for name in ("numpy", "torch", *MODEL_LIBRARIES)
            for found in metadata.distributions(name=name)
        },
    }
