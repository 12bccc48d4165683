"""Runs the workflow as a user does, in a folder of its own."""

import os
import subprocess
import sys

import yaml

from support import ROOT


def command(folder, config, *arguments):
    (folder / "my config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return [sys.executable, "-m", "snakemake", *arguments, "-s", ROOT / "Snakefile", "--configfile", "my config.yaml"]


def snakemake(folder, config, *arguments, check=True, **environment):
    """Everything that it printed, and its exit status."""
    run = subprocess.run(
        command(folder, config, *arguments),
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert not (check and run.returncode), run.stdout
    return run
