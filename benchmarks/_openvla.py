"""OpenVLA with random weights: at the released shape on a GPU, and at a small one on a CPU."""

import contextlib
import copy
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor

from vlascope.engine.machine import Machine
from vlascope.engine.trials import Setup, Subject
from vlascope.policies.catalogue import find_checkpoint
from vlascope.policies.openvla.frontend import Frontend
from vlascope.policies.policy import Policy
from vlascope.policies.protocol import Query
from vlascope.policies.sources import BUNDLED, Locator
from vlascope.policies.spec import PolicySpec
from vlascope.taps.hooks import Hooks
from vlascope.worlds.protocol import World

ON_GPU = torch.cuda.is_available()
RELEASED = {
    "image_sizes": [224, 224],
    "timm_model_kwargs": [{}, {}],
    "render_quality": "reference",
    "text_config": {"model_type": "llama", "vocab_size": 32064},
    "torch_dtype": "bfloat16",
}


@dataclass(frozen=True)
class Bench:
    policy: Policy
    subject: Subject
    machine: Machine
    folder: Path
    _threads = ThreadPoolExecutor(8)

    def setup(self, world: World) -> Setup:
        return Setup(self.subject, world, "benchmark")

    @property
    def llama(self) -> Any:
        return self.policy.adapter.network.language_model

    def spare_llama(self) -> Any:
        """Other modules around the same weights, since nnsight rewrites those that it is given for good."""
        return copy.deepcopy(self.llama, {id(weight): weight for weight in self.llama.parameters()})

    def stock_inputs(self, queries: Sequence[Query]) -> dict[str, Tensor]:
        """For transformers' own Llama. The images go through timm's towers uncompiled, in one batch."""
        adapter, queries = self.policy.adapter, [*self._threads.map(self.policy.prepared, queries)]
        length = max(adapter.prompt_length(query.prompt) for query in queries)
        hidden, masks = adapter.network.assemble(*adapter.encode(queries, length, Hooks()), Hooks())
        return {"inputs_embeds": hidden, "attention_mask": masks["all"].long()}

    @torch.inference_mode()
    def generate(self, queries: Sequence[Query], **options: Any) -> np.ndarray:
        """[row, token] from transformers' `generate`."""
        greedy = {"do_sample": False, "max_new_tokens": 7, "eos_token_id": None, "return_dict_in_generate": True}
        return self.llama.generate(**self.stock_inputs(queries), **greedy, **options).sequences.cpu().numpy()


@contextlib.contextmanager
def loaded() -> Iterator[Bench]:
    """Loading is timed on no side, so the workflow's code is handed the policy that is already there."""
    with tempfile.TemporaryDirectory() as name:
        folder = shutil.copytree(
            BUNDLED / "mini-oft-libero-goal", Path(name, "openvla"), ignore=shutil.ignore_patterns("*.pt")
        )
        config = json.loads((folder / "config.json").read_text()) | {"n_action_bins": 256, "pad_to_multiple_of": 64}
        config["text_config"]["vocab_size"] = 448
        (folder / "config.json").write_text(json.dumps(config | (RELEASED if ON_GPU else {})))
        checkpoint = find_checkpoint(PolicySpec(str(folder), untrained=True), Locator())
        subject, device = (
            Subject(checkpoint, "random", "", checkpoint.dtype, "libero_goal"),
            "cuda" if ON_GPU else "cpu",
        )
        with mock.patch.object(Frontend, "building", return_value=torch.device(device)):
            policy = Policy.load(checkpoint, subject.statistics, device, subject.dtype)
        torch.cuda.empty_cache()
        with mock.patch.object(Policy, "load", return_value=policy):
            yield Bench(policy, subject, Machine(len(os.sched_getaffinity(0)), device), Path(name))


def check_close(ours: np.ndarray, theirs: np.ndarray) -> None:
    """Up to rounding, which 32 random layers in bfloat16 make into a few percent."""
    error = (np.linalg.norm(ours - theirs, axis=-1) / np.linalg.norm(theirs, axis=-1)).max()
    print(f"  largest relative difference from the baseline: {error:.2g}", flush=True)
    assert error < (0.15 if ON_GPU else 1e-3)


def check_tokens(ours: np.ndarray, theirs: np.ndarray) -> None:
    """Random weights leave near ties among 32,000 logits, which bfloat16 breaks either way. Chance would be 0%."""
    share = (ours[:, 0] == theirs[:, 0]).mean()
    print(f"  first tokens equal to the baseline's: {share:.0%} of {len(ours)}", flush=True)
    assert share >= (0.5 if ON_GPU else 0.98)
