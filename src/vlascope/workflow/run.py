"""What each rule's command does: plan again from the same config, and run the one job that it names."""

import argparse
import json
import logging
import sys
from pathlib import Path

from vlascope.errors import ConfigError, VlascopeError
from vlascope.workflow.plan import Plan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--key", required=True)
    parser.add_argument("--cores", type=int, required=True)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--config", type=json.loads, required=True)
    arguments = parser.parse_args()

    # The terminal keeps the progress bar and the errors; the log gets the errors and everything else.
    logging.basicConfig(filename=arguments.log, format="%(asctime)s %(message)s")
    log = logging.getLogger("vlascope")
    log.setLevel(logging.INFO)
    try:
        job = Plan(arguments.config, arguments.cores).jobs.get(arguments.output)
        if job is None or job.key != arguments.key:
            raise ConfigError("The code or a checkpoint changed after this run was planned. Start Snakemake again.")
        log.info("Making %s with %s from [%s]", job.output, job.function, ", ".join(map(str, job.inputs)))
        job.run()
        log.info("Done")
    except Exception as error:
        log.exception("Failed")
        if isinstance(error, VlascopeError):
            sys.exit(f"Error: {error}")
        raise
