"""What each rule's command does: plan again from the same config, and run the one job that it names."""

import argparse
import dataclasses
import json
import os
import sys
from pathlib import Path

from vlascope.errors import ConfigError
from vlascope.workflow.environments import interpreter, run_elsewhere
from vlascope.workflow.execute import execute, load, logged
from vlascope.workflow.plan import Plan
from vlascope.workflow.wiring import CONFIG, ON_CLUSTER


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--cores", type=int, required=True)
    parser.add_argument("--log", type=Path, required=True)
    arguments = parser.parse_args()

    with logged(arguments.log):
        plan = Plan(json.loads(os.environ[CONFIG]), arguments.cores, online=False)
        if (job := plan.jobs.get(arguments.output)) is None:
            raise ConfigError(
                "The code, a library's version or a checkpoint is not what this run was planned with. Start Snakemake "
                "again. Under --sdm conda, delete .snakemake/conda if the pins in envs/ have changed."
            )
        if os.environ.get(ON_CLUSTER) and not job.wants_gpu and "machine" in job.arguments:  # it was given no GPU
            machine = dataclasses.replace(plan.machine, device="cpu")
            job = dataclasses.replace(job, arguments={**job.arguments, "machine": machine})
        if job.environment == "main":
            load(job)
            execute(job)
        else:
            python = interpreter(job.environment, plan.settings.compute.interpreters)
            sys.exit(run_elsewhere(job, python, arguments.log))
