"""The analyses that have no baseline, each on one layer of a small and of a large dataset in memory, on the CPU."""

import subprocess
import sys
from collections.abc import Callable

import numpy as np
import xarray as xr

from benchmarks._timing import timed
from vlascope.analysis.alignment import layer_alignment
from vlascope.analysis.contrastive import Swap, fit_l1
from vlascope.analysis.dimension import intrinsic_dimension
from vlascope.analysis.low_dimension import judge_low_dimension
from vlascope.analysis.manifold import fit_manifold
from vlascope.analysis.resampling import bootstrap_weights
from vlascope.analysis.shape import measure_shape
from vlascope.analysis.steps import step_table

SIZES = {"small": (60, 25, 128), "large": (120, 170, 4096)}  # episodes, their steps, and the width
STATES = ("early", "middle", "late")


def work_on(episodes: int, length: int, width: int) -> dict[str, Callable[[], object]]:
    rng = np.random.default_rng(0)
    episode, t = np.divmod(np.arange(episodes * length), length)
    points = rng.standard_normal((len(t), width), np.float32)
    points += (np.c_[np.cos(3 * t / length), np.sin(3 * t / length)] @ rng.normal(size=(2, width))).astype(np.float32)
    per_step = {"episode": episode, "task": episode % 10, "t": t, "phase": np.array(STATES)[3 * t // length]}
    coordinates = {name: ("step", values) for name, values in per_step.items()} | {"layer": [0]}
    dataset = xr.Dataset({"activation": (("step", "layer", "hidden"), points[:, None])}, coordinates)
    layer, remaining = dataset.sel(layer=0), 1 - t / length
    swap = Swap(points[::-1].copy(), 1 - remaining)
    return {
        "contrastive fit": lambda: fit_l1(points, remaining, episode % 3, swap, (0.1, 0.3, 1, 3, 10)),
        "bootstrap": lambda: bootstrap_weights(np.arange(episodes) % 10),
        "principal components": lambda: fit_manifold(layer, "phase", STATES),
        "intrinsic dimension": lambda: intrinsic_dimension(layer),
        "dimension against a surrogate": lambda: judge_low_dimension(layer, 0.1),
        "shape": lambda: measure_shape(points, step_table(layer, "phase"), "phase", STATES),
        "alignment": lambda: layer_alignment(dataset),
    }


if __name__ == "__main__":
    for module in ("vlascope", "vlascope.workflow.plan"):
        seconds, _ = timed(lambda module=module: subprocess.run([sys.executable, "-c", f"import {module}"], check=True))
        print(f"import {module}: {seconds:.2f} s")
    for size, shape in SIZES.items():
        for name, work in work_on(*shape).items():
            print(f"{size}, {name}: {timed(work)[0]:.2f} s", flush=True)
