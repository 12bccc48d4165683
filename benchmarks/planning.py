"""How the dry run, the files and the analysis's memory grow from an 800-episode ablation to one ten times as large.

The episodes are stored copies of one LIBERO episode that ran to its limit. The last line is the smaller of the two
ratios of cost an episode, small over large: 1 or more is growth no faster than the data.
"""

import contextlib
import dataclasses
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import yaml

from benchmarks._timing import timed
from vlascope.store.records import Record
from vlascope.workflow import paths
from vlascope.workflow.plan import Plan
from vlascope.worlds.libero.world import Libero
from vlascope.worlds.protocol import Task

ROOT = Path(__file__).parents[1]
TARGET = "results/tables/ablation.csv"


@dataclasses.dataclass(frozen=True)
class ManyStarts(Libero):
    @property
    def tasks(self) -> tuple[Task, ...]:
        return tuple(dataclasses.replace(task, initial_states=200) for task in super().tasks)


def snakemake(*arguments: str) -> float:
    """The peak memory of its largest process, in MB."""
    command = [sys.executable, "-m", "snakemake", TARGET, "-s", ROOT / "Snakefile", "--configfile", "config.yaml"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    process = subprocess.Popen(
        [*command, *arguments], env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024


def fill(plan: Plan) -> None:
    """Stores every episode, and runs the jobs that load the policy, so that only the analysis is left."""
    from vlascope.engine.rollout import run_missing  # PyTorch would count toward every peak that is measured

    blocks = [job for job in plan.jobs.values() if job.function.endswith(":run_block")]
    setup, first = blocks[0].arguments["setup"], dataclasses.replace(blocks[0].arguments["trials"][0], horizon=300)
    run_missing(setup, [first], paths.STORE, plan.machine)
    record: Record = paths.STORE.read(setup.episode(first))
    trials = [trial for job in blocks for trial in job.arguments["trials"]]
    for number, trial in enumerate(trials):
        own = dataclasses.replace(
            record, key=trial.key, states=np.vstack([record.states[0] + number, record.states[1:]])
        )
        paths.STORE.write(setup.episode(trial), own)
    for job in plan.jobs.values():
        if job.subject:
            job.run()


def main() -> None:
    costs = []
    for per_task in (20, 200):
        study = {"episodes": per_task, "conditions": ["original", "blank", "no_prompt", "wrong"]}
        world = {"name": "benchmarks.planning:ManyStarts"}
        config = {
            "experiments": {"a": {"checkpoint": "mini-oft-libero-goal", "world": world, "studies": {"ablation": study}}}
        }
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Path("config.yaml").write_text(yaml.safe_dump(config))
            seconds, _ = timed(lambda: snakemake("--dry-run"))
            subprocess.run(
                [sys.executable, "-m", __spec__.name, "fill"], env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True
            )
            peak, episodes = snakemake(), 40 * per_task
            files = sum(path.is_file() for path in Path("results").rglob("*"))
        print(f"{episodes} episodes: dry run {seconds:.1f} s, {files} files, analysis peak {peak:.0f} MB")
        costs.append(np.array([seconds, peak]) / episodes)
    print(f"ratio={min(costs[0] / costs[1]):.2f}")


if __name__ == "__main__":
    if sys.argv[1:] == ["fill"]:  # in a process of its own, since a child inherits its parent's peak memory
        fill(Plan(yaml.safe_load(Path("config.yaml").read_text())))
    else:
        main()
