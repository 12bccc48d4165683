"""All layers' activations at the action token, for four prompts a frame, from stored frames to Zarr.

The baselines batch transformers' forward pass, pool on the device, and write on another thread with the same writer.
"""

import argparse
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import nnsight
import numpy as np
import torch
import xarray as xr

from benchmarks._openvla import ON_GPU, Bench, check_close, loaded
from benchmarks._recorded import WORLD, record
from benchmarks._timing import report, timed
from vlascope import EpisodeStore, Prompt
from vlascope.engine.loading import batch_rows
from vlascope.engine.queries import recorded_queries
from vlascope.engine.replay import extract_kinds
from vlascope.store.activations import ActivationWriter
from vlascope.store.shelf import Shelf
from vlascope.taps.sites import Capture

CAPTURE = Capture(tokens="action")
Reader = Callable[[Mapping[str, torch.Tensor]], torch.Tensor]


def with_hooks(bench: Bench) -> Reader:
    def read(inputs: Mapping[str, torch.Tensor]) -> torch.Tensor:
        kept: list[torch.Tensor] = []
        blocks = bench.llama.model.layers
        handles = [block.register_forward_hook(lambda *seen: kept.append(seen[2][:, -1].clone())) for block in blocks]
        bench.llama.model(**inputs, use_cache=False)
        for handle in handles:
            handle.remove()
        return torch.stack(kept, dim=1)

    return read


def with_nnsight(bench: Bench) -> Reader:
    model = nnsight.NNsight(bench.spare_llama().model)

    def read(inputs: Mapping[str, torch.Tensor]) -> torch.Tensor:
        with model.trace(**inputs, use_cache=False):
            kept = torch.stack([block.output[:, -1].clone() for block in model.layers], dim=1).save()
        return kept

    return read


@torch.no_grad()
def baseline(
    bench: Bench, read: Reader, store: EpisodeStore, names: Sequence[str], prompts: Sequence[Prompt], folder: Path
) -> None:
    queries = [
        query for name in names for query in recorded_queries(store, name, bench.policy.checkpoint.view, prompts[0])
    ]
    rows, layers = batch_rows(bench.policy, bench.machine, replays=True), range(len(bench.llama.model.layers))
    with ThreadPoolExecutor(1) as thread:
        for number, prompt in enumerate(prompts):
            writer = ActivationWriter(
                folder / f"{number}/{CAPTURE.name}.zarr", {"t": np.arange(len(queries))}, layers, {}
            )
            for start in range(0, len(queries), rows):
                inputs = bench.stock_inputs([replace(query, prompt=prompt) for query in queries[start : start + rows]])
                inputs["position_ids"] = inputs.pop("attention_mask").cumsum(dim=1) - 1  # one prompt needs no mask
                thread.submit(writer.append, read(inputs).float().cpu().numpy())
            thread.submit(writer.close)


def measure(bench: Bench, frames: int, prompt_count: int = 4) -> tuple[float, dict[str, float]]:
    """Milliseconds for a frame under one prompt: ours, and each baseline's. Baselines take a share of the frames."""
    store, names = record(bench, frames)
    prompts = [Prompt(task.instruction) for task in WORLD.tasks[:prompt_count]]

    def ours(names: Sequence[str], folder: Path) -> None:
        kinds = {str(number): [(name, prompt) for name in names] for number, prompt in enumerate(prompts)}
        extract_kinds(folder, bench.subject, WORLD, kinds, CAPTURE, store, Shelf(folder.parent, ""), bench.machine)

    def cost(work: Callable[[Sequence[str], Path], None], names: Sequence[str]) -> tuple[float, np.ndarray]:
        for some in (names[:2], names):  # the first warms up
            folder = Path(tempfile.mkdtemp(dir=bench.folder), "datasets")
            seconds, _ = timed(lambda: work(some, folder))
        found = np.array([xr.open_zarr(path)["activation"] for path in sorted(folder.glob("*/*.zarr"))])
        return 1000 * seconds / found.shape[0] / found.shape[1], found

    own, activations = cost(ours, names)
    baselines = {}
    for name, make in {"transformers with hooks": with_hooks, "nnsight": with_nnsight}.items():
        read = make(bench)
        baselines[name], theirs = cost(
            lambda some, folder: baseline(bench, read, store, some, prompts, folder),
            names[: max(len(names) // prompt_count, 2)],
        )
        check_close(activations[:, : theirs.shape[1]], theirs)
    return own, baselines


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1024 if ON_GPU else 256)
    with loaded() as opened:
        report(*measure(opened, parser.parse_args().frames), "ms a frame and prompt")
