"""Runs the workflow as a user does, in a folder of its own."""

import os
import subprocess
import sys

import yaml

from support import ROOT


def snakemake(folder, config, *arguments, check=True, **environment):
    """Everything that it printed, and its exit status."""
    (folder / "my config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    command = [
        sys.executable,
        "-m",
        "snakemake",
        *arguments,
        "-s",
        ROOT / "Snakefile",
        "--configfile",
        "my config.yaml",
    ]
    run = subprocess.run(
        command, cwd=folder, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert not (check and run.returncode), run.stdout
    return run
