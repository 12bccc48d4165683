"""Checks that are worth making before the first job, on the jobs that are about to run."""

import dataclasses
from collections.abc import Sequence

from vlascope.engine.workers import Workers
from vlascope.errors import HubError
from vlascope.workflow.environments import interpreter
from vlascope.workflow.jobs import Job
from vlascope.workflow.plan import Plan
from vlascope.worlds.protocol import ExternalWorld


def check_before_running(plan: Plan, jobs: Sequence[Job], on_this_machine: bool) -> None:
    for job in jobs:
        if job.function.endswith(":download") and job.arguments["name"] in plan.unresolved:
            raise HubError(plan.unresolved[job.arguments["name"]])
        interpreter(job.environment, plan.settings.compute.interpreters)
    if on_this_machine:  # on a cluster it is the compute nodes that must render, and each job checks its own
        worlds = [job.arguments["setup"].world for job in jobs if "setup" in job.arguments]
        worlds += [job.arguments["world"] for job in jobs if job.arguments.get("world")]
        for world in set(worlds):
            if isinstance(world, ExternalWorld):
                interpreter(world.environment, plan.settings.compute.interpreters)
            with Workers(world, dataclasses.replace(plan.machine, cores=1)):  # it asks a worker for its renderer
                pass
