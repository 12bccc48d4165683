import os
import re
import subprocess
import sys
import time

import yaml
from support.snakemake import ALL_CORES, receipts, snakemake, tables

from vlascope import EpisodeStore
from vlascope.cli.init import initialise

EPISODES = 12 * 20
CONFIG = {
    "experiments": {
        "arena": {
            "checkpoint": {"name": "mini-openha-crafter", "label": "it's $HOME"},
            "world": {"name": "crafter"},
            "studies": {"manifold": {"episodes": 20, "capture": {"phase": "verb", "layers": [2, 4]}}},
        }
    },
    "cluster": {"account": "lab", "partition": "cpus", "gpu_partition": "gpus", "cpus": len(os.sched_getaffinity(0))},
}
TARGETS = ["results/tables/verdicts.csv", "results/figures/manifold.pdf"]


def test_a_cancelled_rollout_is_retried_and_resumed_and_gives_a_local_runs_tables(slurm, tmp_path):
    clone, local = tmp_path / "clone", tmp_path / "local"
    initialise(clone)
    (clone / "study.yaml").write_text(yaml.safe_dump(CONFIG))
    store, quickly = EpisodeStore(clone / "results/store"), ["--slurm-init-seconds-before-status-checks", "2"]
    command = [
        sys.executable,
        "-m",
        "snakemake",
        *TARGETS,
        "--profile",
        "slurm",
        "--configfile",
        "study.yaml",
        *quickly,
    ]
    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, cwd=clone, stderr=log) as run:
        while len(store.ids()) < 20:
            assert run.poll() is None, (tmp_path / "log").read_text()
            time.sleep(0.02)
        subprocess.run(["scancel", "--user=root", "--partition=gpus"], check=True)
        finished = {episode: store.path(episode).stat().st_mtime_ns for episode in store.ids()}
        assert run.wait(timeout=600) == 0, (tmp_path / "log").read_text()

    (block,) = (each for each in receipts(clone).values() if each["function"].endswith("run_block"))
    assert 0 < block["simulated"] <= EPISODES - len(finished)
    assert all(store.path(episode).stat().st_mtime_ns == written for episode, written in finished.items())

    calls = [
        (re.search(r"rule_([a-z_]+?)_wildcards", line)[1], line)
        for line in slurm.read_text().splitlines()
        if "rule_" in line
    ]
    assert [rule for rule, _ in calls] == ["rollout", "rollout", "extract", "analyse"]
    for rule, line in calls:
        assert ("--gpus=1" in line, "-p gpus" in line, "-p cpus" in line) == (
            (True, True, False) if rule != "analyse" else (False, False, True)
        )
        assert "-A lab" in line
        # One task: a count for each GPU makes some clusters run the job twice, and others refuse it.
        assert re.findall(r"--ntasks\S*", line) in ([], ["--ntasks=1"])
    first, second = ([int(re.search(rf" {flag} (\d+)", line)[1]) for flag in ("--mem", "-t")] for _, line in calls[:2])
    assert all(more > less for less, more in zip(first, second, strict=True))

    local.mkdir()
    snakemake(local, CONFIG, *TARGETS, *ALL_CORES)
    assert tables(clone) == tables(local) != {}
