"""The `vlascope` command."""

import argparse
import sys

from vlascope.errors import VlascopeError


def main() -> None:
    parser = argparse.ArgumentParser(prog="vlascope", description="Helpers around the Snakemake workflow.")
    commands = parser.add_subparsers(dest="command", required=True)
    doctor = commands.add_parser("doctor", help="check that this machine can run a config, and say how to mend it")
    plan = commands.add_parser("plan", help="print a config's episodes, jobs, disk and time, without running it")
    for command in (doctor, plan):
        command.add_argument("--configfile", nargs="+", default=[], metavar="FILE", help="as for snakemake")
        command.add_argument("--config", nargs="+", default=[], metavar="KEY=VALUE", help="as for snakemake")
    plan.add_argument("--cluster", action="store_true", help="estimate for --profile slurm, and not for this machine")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr] # for a terminal that has only ASCII

    from vlascope.cli import doctor as doctoring
    from vlascope.cli import plan as planning
    from vlascope.cli.settings import read_config

    try:
        config = read_config(arguments.configfile, arguments.config)
        if arguments.command == "doctor":
            sys.exit(0 if doctoring.examine(config) else 1)
        planning.print_plan(config, arguments.cluster)
    except VlascopeError as error:
        sys.exit(f"Error: {error}")
