"""Loads a subject, and describes what it runs on."""

import platform
from typing import Any

import torch

from vlascope.engine.machine import Machine
from vlascope.engine.trials import MODEL_LIBRARIES, Subject
from vlascope.policies.policy import Policy
from vlascope.taps.sites import writes_verbs
from vlascope.versions import versions_of


def load_subject(subject: Subject, device: str, threads: int) -> Policy:
    torch.set_num_threads(threads)
    return Policy.load(subject.checkpoint, subject.statistics, device, subject.dtype)


def batch_rows(policy: Policy, machine: Machine, replays: bool = False) -> int:
    """The policy's batch size. It follows from the card's size and not from what is free, so that it repeats."""
    if policy.device == "cpu":
        # A rollout's last episodes pay for padding, unless the time goes on the many small passes of a written reply.
        rows = 16 if replays or writes_verbs(policy.checkpoint.streams) else 4
    else:
        gigabytes = torch.cuda.get_device_properties(policy.device).total_memory / 1e9
        largest = 64 if replays else 96  # a replay keeps what its prompts or its edits share
        rows = (largest if gigabytes > 70 else 32 if gigabytes > 38 else 8) // (1 + policy.checkpoint.view.memory // 2)
    return machine.batch or max(rows >> machine.halvings, 1)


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
        "libraries": versions_of(["numpy", "torch", *MODEL_LIBRARIES]),
    }
