"""`vlascope plan`: what a config would cost."""

import os
import shutil
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich import filesize
from rich.console import Console
from rich.table import Table

from vlascope.workflow import paths
from vlascope.workflow.estimates import Cost, Estimates
from vlascope.workflow.jobs import Job
from vlascope.workflow.plan import Plan

_STAGES = {
    "rollout": "rollouts",
    "steered_rollout": "steered rollouts",
    "film": "videos",
    "latency": "latency",
    "extract": "extraction",
    "sweep": "offline sweeps",
}


def print_plan(config: Mapping[str, Any], on_cluster: bool) -> None:
    plan, console = Plan(config), Console(markup=False, highlight=False, soft_wrap=True)
    device = plan.machine.device
    gpu = device.startswith("cuda") or (device == "auto" and (on_cluster or shutil.which("nvidia-smi") is not None))
    cores = plan.settings.cluster.cpus if on_cluster else len(os.sched_getaffinity(0))
    estimates, jobs = Estimates(plan, cores, gpu), plan.unfinished()
    stages: dict[str, list[Cost]] = defaultdict(list)
    for job in jobs:
        stage = _STAGES.get(job.rule, "analysis and figures")
        stages[stage].append(_less_what_is_stored(job, estimates.of(job)))
    stages["all"] = [cost for costs in stages.values() for cost in costs]
    table = Table("Stage", "Jobs", "Episodes", "Frames replayed", "Disk", "Time", box=None)
    for stage, costs in stages.items():
        episodes, queries, disk, seconds = (
            sum(getattr(cost, name) for cost in costs) for name in ("episodes", "queries", "disk", "seconds")
        )
        table.add_row(
            stage, f"{len(costs):,}", f"{episodes:,}", f"{queries:,}", filesize.decimal(int(disk)), _time(seconds)
        )
    for note in plan.notes:
        console.print(f"Note: {note}")
    for experiment in plan.experiments:
        studies = [name for name, design in vars(experiment.settings.studies).items() if design]
        console.print(f"{experiment.name}: {experiment.caption}; {', '.join(studies)}")
    console.print(table)
    console.print(
        f"This is the work that is left, on {cores} cores{' and one H100' * gpu}, with the jobs one after another. "
        "Frames, disk and time are rough, and take every episode to its step limit. "
        f"{filesize.decimal(shutil.disk_usage('results' if Path('results').is_dir() else '.').free)} are free."
    )


def _less_what_is_stored(job: Job, cost: Cost) -> Cost:
    if job.rule != "rollout":
        return cost
    missing = sum(job.arguments["setup"].episode(trial) not in paths.STORE for trial in job.arguments["trials"])
    share = missing / cost.episodes
    return Cost(cost.seconds * share, cost.memory, cost.disk * share, missing)


def _time(seconds: float) -> str:
    return f"{seconds / 60:.1f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
