"""Checks that are worth making before the first job, on the jobs that are about to run."""

import dataclasses
from collections.abc import Collection
from pathlib import Path

from vlascope.engine.workers import Workers
from vlascope.errors import HubError
from vlascope.workflow import paths
from vlascope.workflow.environments import environments_of, interpreter, worlds_of
from vlascope.workflow.plan import Plan


def check_before_running(plan: Plan, outputs: Collection[Path], on_cluster: bool) -> None:
    worlds = set()
    for job in (plan.jobs[output] for output in outputs if output in plan.jobs):
        if job.rule == "download" and job.arguments["name"] in plan.unresolved:
            raise HubError(plan.unresolved[job.arguments["name"]])
        names = environments_of(job)
        if not any(Path(paths.ENVIRONMENT.format(name=name)) in outputs for name in names):  # conda is about to make it
            for name in names:
                interpreter(name, plan.settings.compute.interpreters)
            worlds.update(worlds_of(job))
    for world in () if on_cluster else worlds:  # there it is the compute nodes that must render, and each job checks
        with Workers(world, dataclasses.replace(plan.machine, cores=1)):  # it asks a worker for its renderer
            pass
