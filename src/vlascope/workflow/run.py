"""What each rule's command does: plan again from the same config, and run the one job that it names."""

import argparse
import json
import sys
from pathlib import Path

from vlascope.errors import ConfigError
from vlascope.workflow.environments import interpreter, run_elsewhere
from vlascope.workflow.execute import execute, logged
from vlascope.workflow.plan import Plan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--key", required=True)
    parser.add_argument("--cores", type=int, required=True)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--config", type=json.loads, required=True)
    arguments = parser.parse_args()

    with logged(arguments.log):
        plan = Plan(arguments.config, arguments.cores, online=False)
        job = plan.jobs.get(arguments.output)
        if job is None or job.key != arguments.key:
            raise ConfigError("The code or a checkpoint changed after this run was planned. Start Snakemake again.")
        if job.environment == "main":
            execute(job)
        else:
            sys.exit(
                run_elsewhere(job, interpreter(job.environment, plan.settings.compute.interpreters), arguments.log)
            )
