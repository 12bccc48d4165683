"""What the rules ask of the plan: each output's inputs, and what its job needs from a cluster."""

import functools
import json
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from vlascope.errors import ConfigError
from vlascope.store.showing import is_shown
from vlascope.workflow import paths
from vlascope.workflow.environments import OTHERS, environments_of
from vlascope.workflow.estimates import Estimates
from vlascope.workflow.jobs import Job
from vlascope.workflow.plan import Plan

# Jobs inherit these. As a param, the config would make Snakemake see a change in every job whenever any part changed.
CONFIG, ON_CLUSTER = "VLASCOPE_CONFIG", "VLASCOPE_ON_CLUSTER"
SPARE_TIME, SPARE_MINUTES = 2, 10
MORE_TIME, MORE_MEMORY = 2, 1.5  # factors for each retry


class Wiring:
    def __init__(self, config: Mapping[str, Any], in_cluster_job: bool, conda: bool) -> None:
        """Snakemake reads the Snakefile again in each cluster job, which is often offline."""
        if conda:
            made = {name: str(Path(paths.ENVIRONMENT.format(name=name), "bin", "python")) for name in OTHERS}
            compute = config.get("compute") or {}
            config = {**config, "compute": {**compute, "interpreters": made | compute.get("interpreters", {})}}
        self.plan = Plan(config, online=not in_cluster_job)
        self._cluster = self.plan.settings.cluster
        self._estimates = Estimates(self.plan, self._cluster.cpus, gpu=self.plan.machine.device != "cpu")
        os.environ.update({CONFIG: json.dumps(config), ON_CLUSTER: "1" * in_cluster_job})

    def inputs(self, output: str) -> list[Path]:
        """A keyed result that exists is right, so it lists no input that is missing or newer, which would run it again.

        Snakemake's `ancient` is no way to say so: after a forced job, it drops missing results from the run.
        """
        job, chosen = self._job(output), self.plan.settings.compute.interpreters
        environments = [Path(paths.ENVIRONMENT.format(name=name)) for name in environments_of(job)]
        needed = [*job.inputs, *(path for path in environments if chosen.get(path.stem, "").startswith(str(path)))]
        if not job.output.exists():
            return needed
        return [path for path in needed if path.exists() and _written(path) < _written(job.output)]

    def sources(self, output: str) -> dict[str, Any]:
        """A copy that shows something else gets an input that has just changed. A dry run then deletes nothing."""
        if (copy := self.plan.jobs.copies.get(Path(output))) is None:
            raise ConfigError(f"This config does not make {output}. Add its study to an experiment.")
        stale = Path(output).exists() and not (
            is_shown(copy.source, Path(output)) and all(map(Path.exists, copy.after))
        )
        return {"source": str(copy.source), "after": [*map(str, copy.after), *([self._just_changed] if stale else ())]}

    def resources(self, pattern: str) -> dict[str, Any]:
        """For a rule's `resources`. On one machine they limit nothing."""
        cluster = self._cluster

        def of_job(value: Callable[[Job, int], Any]) -> Callable[[Any, int], Any]:
            return lambda wildcards, attempt: value(self._job(pattern.format(**wildcards)), attempt - 1)

        def gpus(job: Job) -> int:
            return int(job.wants_gpu and self.plan.machine.device != "cpu")

        def minutes(job: Job, retries: int) -> int:
            wanted = (SPARE_TIME * self._estimates.of(job).seconds / 60 + SPARE_MINUTES) * MORE_TIME**retries
            return min(round(wanted), cluster.max_minutes)

        wanted: dict[str, Any] = {
            "gpu": of_job(lambda job, _: gpus(job)),
            "cpus_per_task": cluster.cpus,
            "tasks": 0,  # or the plugin asks for a task a GPU, which srun can refuse or run twice
            "mem_mb": of_job(lambda job, retries: round(self._estimates.of(job).memory / 1e6 * MORE_MEMORY**retries)),
            "runtime": of_job(minutes),
        }
        if cluster.account:
            wanted["slurm_account"] = cluster.account
        if cluster.partition or cluster.gpu_partition:
            wanted["slurm_partition"] = of_job(
                lambda job, _: (gpus(job) and cluster.gpu_partition) or cluster.partition
            )
        if cluster.gpu_model:
            wanted["gpu_model"] = of_job(lambda job, _: cluster.gpu_model if gpus(job) else None)
        return wanted

    def _job(self, output: str) -> Job:
        if Path(output) not in self.plan.jobs:
            raise ConfigError(f"This config does not make {output}, or it changed after this run was planned.")
        return self.plan.jobs[Path(output)]

    @functools.cached_property
    def _just_changed(self) -> str:
        paths.PLANNED.parent.mkdir(parents=True, exist_ok=True)
        paths.PLANNED.write_text(str(time.time_ns()))
        return str(paths.PLANNED)


def _written(path: Path) -> float:
    """As Snakemake has it."""
    stamp = path / ".snakemake_timestamp"
    return (stamp if stamp.exists() else path).stat().st_mtime
