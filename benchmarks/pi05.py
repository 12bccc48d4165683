"""Closed-loop steps of pi0.5 in LIBERO, against LeRobot's evaluation loop: at the released shape on a GPU.

Both sides run one network, on two 256 px cameras and ten actions a query. vlascope is given the lengths of the
ablation's original arm, and writes records and frames. LeRobot's episodes all have one length, so that it wastes no
row, and its resets are not timed.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import torch
from support import tiny_lerobot

from benchmarks import rollout
from benchmarks._lerobot_eval import evaluate
from benchmarks._openvla import ON_GPU, Bench
from benchmarks._timing import report
from vlascope import EpisodeStore
from vlascope.engine.machine import Machine
from vlascope.engine.trials import Subject
from vlascope.engine.workers import Workers
from vlascope.policies.catalogue import find_checkpoint
from vlascope.policies.policy import Policy
from vlascope.policies.sources import Locator
from vlascope.policies.spec import PolicySpec

SIZE, ACTIONS = 256, 10
RELEASED = {"image_resolution": (224, 224), "num_inference_steps": 10, "tokenizer_max_length": 200, "chunk_size": 50}


def load(folder: Path) -> Bench:
    if not ON_GPU:
        tiny_lerobot.narrow_pi()
    tiny_lerobot.describe_policy(
        "pi05", folder / "pi05", **(RELEASED if ON_GPU else {"chunk_size": ACTIONS}), n_action_steps=ACTIONS
    )
    (folder / "pi05/model.safetensors").touch()
    checkpoint = find_checkpoint(PolicySpec(str(folder / "pi05"), untrained=True, render_size=SIZE), Locator())
    device, dtype = ("cuda", "bfloat16") if ON_GPU else ("cpu", "float32")
    with torch.device(device):
        policy = Policy.load(checkpoint, None, device, dtype)
    machine = Machine(len(os.sched_getaffinity(0)), device)
    return Bench(policy, Subject(checkpoint, "random", "", dtype, None), machine, folder)


def main() -> None:
    parser = rollout.options(argparse.ArgumentParser(description=__doc__))
    parser.set_defaults(
        **{"episodes": 300, "shorten": 2, "batches": [16, 32]} if ON_GPU else {"shorten": 10, "batches": [2]}
    )
    arguments, baselines = parser.parse_args(), {}
    trials = rollout.trials_of(["original"], arguments.episodes, arguments.shorten)
    with tempfile.TemporaryDirectory() as folder:
        bench, store = load(Path(folder)), EpisodeStore(Path(folder, "store"))
        with Workers(rollout.WORLD, bench.machine) as workers:
            ours = rollout.ours(bench, workers, trials, store)
        for rows in arguments.batches:
            cost, actions = evaluate(bench.policy.adapter, [trial.key for trial in trials[:rows]], 4 * ACTIONS, SIZE)
            baselines[f"LeRobot at batch {rows}"] = cost
            own = np.array([store.read(bench.setup(rollout.WORLD).episode(each)).actions[0] for each in trials[:rows]])
            difference = np.abs(own - actions[:, 0]).max() / own.std()
            print(f"  {cost:.3g} ms; first actions differ by at most {difference:.2g} of their deviation", flush=True)
            assert difference < (0.2 if ON_GPU else 1e-3)
    report(ours, baselines, "ms a step")


if __name__ == "__main__":
    main()
