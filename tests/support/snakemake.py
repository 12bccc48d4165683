"""Runs the workflow as a user does, in a folder of its own."""

import json
import os
import subprocess
import sys

import pandas as pd
import yaml

from support import ROOT

ALL_CORES = "--cores", "all"


def command(folder, config, *arguments):
    """On one core unless asked: tests run side by side, and each core would start a simulator of its own."""
    (folder / "my config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    arguments += () if "--cores" in arguments else ("--cores", "1")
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


def receipts(folder):
    """Of every keyed result, by its file and the time at which that was written."""
    files = [*folder.glob("results/store/**/*provenance.json"), *folder.glob("results/a*/*/*/provenance.json")]
    return {(file, file.stat().st_mtime_ns): json.loads(file.read_text()) for file in files}


def tables(folder):
    """Every table's content, timings aside."""
    read = {path.relative_to(folder): pd.read_csv(path, dtype=str) for path in folder.glob("results/tables/**/*.csv")}
    timings = r"seconds|_ms_|minutes|per_second"
    return {path: table.drop(columns=table.filter(regex=timings).columns).to_csv() for path, table in read.items()}
