"""How a probe's memory and time grow with the steps of a dataset on disk, 4,096 wide, on the CPU.

The last line is the time a step at the smallest size over that at the largest: 1 or more is linear growth.
"""

import argparse
import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks._timing import report, timed
from vlascope.analysis.probes import fit_probe
from vlascope.store.activations import ActivationWriter, open_activations

EPISODE_STEPS, TASKS, LAYERS, WIDTH = 200, 10, 2, 4096


def write(path: Path, steps: int) -> None:
    rng = np.random.default_rng(0)
    episode, t = np.divmod(np.arange(steps), EPISODE_STEPS)
    remaining = 1 - t / EPISODE_STEPS
    coordinates = {"episode": episode, "task": episode % TASKS, "t": t, "remaining": remaining}
    writer, direction = ActivationWriter(path, coordinates, range(LAYERS), {}), rng.normal(0, 0.2, WIDTH)
    for labels in remaining.reshape(-1, EPISODE_STEPS):
        noise = rng.standard_normal((EPISODE_STEPS, LAYERS, WIDTH), np.float32)
        writer.append(noise + np.outer(labels, direction).astype(np.float32)[:, None])
    writer.close()


def measure(path: Path, steps: int) -> tuple[float, float, float]:
    """Seconds, the process's peak memory in GB, and R²."""
    seconds, probe = timed(lambda: fit_probe(open_activations(path).isel(step=slice(steps))))
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, probe["selected_r2"].item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, nargs="+", default=[50_000, 100_000, 200_000])
    sizes, per_step = sorted(parser.parse_args().steps), {}
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), sizes[-1])
        for steps in sizes:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:  # for a peak of its own
                seconds, peak, r2 = process.submit(measure, Path(folder), steps).result()
            print(f"{steps} steps x {LAYERS} layers: {seconds:.1f} s, peak {peak:.2f} GB, R² {r2:.3f}", flush=True)
            per_step[steps] = 1000 * seconds / steps
    report(per_step[sizes[-1]], {f"at {sizes[0]} steps": per_step[sizes[0]]}, "ms a step")


if __name__ == "__main__":
    main()
