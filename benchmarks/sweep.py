"""Actions under an added vector at the action token, for layers × doses, on recorded frames.

The baselines run transformers' `generate` on a whole batch once for each edit, with the images' embeddings computed
once. They are timed on every fourth edit.
"""

import argparse
import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace

import nnsight
import numpy as np
import torch

from benchmarks._openvla import Bench, check_tokens, loaded
from benchmarks._recorded import WORLD, record
from benchmarks._timing import report, timed
from vlascope import Add, Edit, Prompt, Site, sweep
from vlascope.engine.loading import batch_rows
from vlascope.engine.queries import recorded_queries

DOSES = (0.1, 0.4, 1.6)
GREEDY = {"do_sample": False, "max_new_tokens": 7, "eos_token_id": None}
Generator = Callable[[Mapping[str, torch.Tensor], int, torch.Tensor], torch.Tensor]


def push(hidden: torch.Tensor, vector: torch.Tensor) -> None:
    if hidden.shape[1] > 1:  # the prompt's pass
        hidden[:, -1] = hidden[:, -1] + vector * hidden[:, -1].float().norm(dim=-1, keepdim=True)


def with_hooks(bench: Bench) -> Generator:
    def generate(inputs: Mapping[str, torch.Tensor], layer: int, vector: torch.Tensor) -> torch.Tensor:
        with bench.llama.model.layers[layer].register_forward_hook(lambda *seen: push(seen[2], vector)):
            return bench.llama.generate(**inputs, **GREEDY)

    return generate


class _Generating(torch.nn.Module):
    def __init__(self, llama: torch.nn.Module) -> None:
        super().__init__()
        self.llama = llama

    def forward(self, **inputs: torch.Tensor) -> torch.Tensor:
        return self.llama.generate(**inputs, **GREEDY)


def with_nnsight(bench: Bench) -> Generator:
    model = nnsight.NNsight(_Generating(bench.spare_llama()))

    def generate(inputs: Mapping[str, torch.Tensor], layer: int, vector: torch.Tensor) -> torch.Tensor:
        with model.trace(**inputs):
            push(model.llama.model.layers[layer].output, vector)
            tokens = model.output.save()
        return tokens

    return generate


@torch.no_grad()
def measure(bench: Bench, layer_count: int) -> tuple[float, dict[str, float]]:
    """Milliseconds for a frame under one edit: ours, and each baseline's."""
    policy, rows = bench.policy, batch_rows(bench.policy, bench.machine, replays=True)
    (store, names), prompt = record(bench, 64), Prompt(WORLD.tasks[3].instruction)
    queries = [query for name in names for query in recorded_queries(store, name, policy.checkpoint.view, prompt)][
        :rows
    ]
    direction = np.random.default_rng(0).normal(size=bench.llama.config.hidden_size)
    layers = np.unique(np.linspace(0, len(bench.llama.model.layers) - 1, layer_count).astype(int)).tolist()
    edits = [
        Edit(Site("backbone", layer, "action"), Add(direction), dose)
        for layer, dose in itertools.product(layers, DOSES)
    ]
    variants = [[replace(query, edits=(edit,)) for query in queries] for edit in edits]
    sweep(policy, variants[:1], rows)  # compiles
    seconds, swept = timed(lambda: sweep(policy, variants, rows))
    unit, baselines = torch.tensor(direction / np.linalg.norm(direction), dtype=torch.float32, device=policy.device), {}
    inputs = bench.stock_inputs(queries)
    for name, make in {"transformers with hooks": with_hooks, "nnsight": with_nnsight}.items():
        generate = make(bench)
        generate(inputs, 0, unit)
        spent, tokens = timed(
            lambda: [generate(inputs, edit.site.layer, edit.dose * unit).cpu().numpy() for edit in edits[::4]]
        )
        baselines[name] = 1000 * spent / len(tokens) / rows
        check_tokens(np.concatenate(swept.tokens[::4]), np.concatenate(tokens))
    return 1000 * seconds / len(edits) / rows, baselines


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=11)
    with loaded() as opened:
        report(*measure(opened, parser.parse_args().layers), "ms a frame and edit")
