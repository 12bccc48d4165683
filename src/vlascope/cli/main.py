"""The `vlascope` command."""

import argparse
import importlib.util
import sys
from pathlib import Path

from vlascope.cli.init import initialise
from vlascope.errors import ConfigError, VlascopeError


def main() -> None:
    parser = argparse.ArgumentParser(prog="vlascope", description="Helpers around the Snakemake workflow.")
    commands = parser.add_subparsers(dest="command", required=True)
    init = commands.add_parser("init", help="start a workflow folder; files that are already there are kept")
    init.add_argument("folder", type=Path, metavar="DIR")
    doctor = commands.add_parser("doctor", help="check that this machine can run a config, and say how to mend it")
    plan = commands.add_parser("plan", help="print a config's episodes, jobs, disk and time, without running it")
    for command in (doctor, plan):
        command.add_argument("--configfile", nargs="+", default=[], metavar="FILE", help="as for snakemake")
        command.add_argument("--config", nargs="+", default=[], metavar="KEY=VALUE", help="as for snakemake")
    plan.add_argument("--cluster", action="store_true", help="estimate for --profile slurm, and not for this machine")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr] # for a terminal that has only ASCII
    try:
        if arguments.command == "init":
            initialise(arguments.folder)
        else:
            _with_config(arguments)
    except VlascopeError as error:
        sys.exit(f"Error: {error}")


def _with_config(arguments: argparse.Namespace) -> None:
    if not importlib.util.find_spec("snakemake"):
        raise ConfigError("This needs Snakemake. Install vlascope as vlascope[all].")
    from vlascope.cli import doctor, plan, settings

    config = settings.read_config(arguments.configfile, arguments.config)
    if arguments.command == "doctor":
        sys.exit(0 if doctor.examine(config) else 1)
    plan.print_plan(config, arguments.cluster)
