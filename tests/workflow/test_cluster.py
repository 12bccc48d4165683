"""What a cluster is asked for, and the commands that look before a run. tests_slurm/ has the real Slurm."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pypdf
import pytest
import yaml
from support import MINI, ROOT
from support.planted import weighted
from support.snakemake import snakemake

from vlascope.errors import ConfigError
from vlascope.workflow import paths
from vlascope.workflow.plan import Plan
from vlascope.workflow.wiring import Wiring

DEFAULT = yaml.safe_load((ROOT / "config/config.yaml").read_text())
LARGE = {"checkpoint": "openvla/openvla-7b-finetuned-libero-goal", "world": {"name": "libero"}}


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ | {"PYTHONPATH": str(ROOT / "tests"), "HF_HUB_OFFLINE": "1"})


def asked(config, attempt=1):
    """A row for each job, with its resources."""
    wiring, rows = Wiring(config, in_cluster_job=True, conda=False), []
    for job in wiring.plan.jobs.values():
        resources = wiring.resources(str(job.output)).items()
        row = {name: value({}, attempt) if callable(value) else value for name, value in resources}
        rows.append(row | {"function": job.function.rpartition(":")[2]})
    return pd.DataFrame(rows).set_index("function")


def vlascope(*arguments, **environment):
    program = Path(sys.executable).with_name("vlascope")
    return subprocess.run(
        [program, *arguments], capture_output=True, text=True, env=os.environ | environment, check=False
    )


def test_only_jobs_that_run_a_policy_get_a_gpu_and_its_partition():
    cluster = {"account": 1234, "partition": "cpus", "gpu_partition": "gpus", "gpu_model": "h100"}
    jobs = asked(DEFAULT | {"cluster": cluster})
    with_policy = {"run_block", "measure", "extract", "extract_kinds", "inject", "run_offline", "run_closed_loop"}
    assert set(jobs.index[jobs["gpu"] == 1]) == with_policy | {"train"}
    assert (jobs["slurm_partition"] == jobs["gpu"].map({0: "cpus", 1: "gpus"})).all()
    assert (jobs["gpu_model"].notna() == jobs["gpu"].astype(bool)).all()
    assert set(jobs["slurm_account"]) == {"1234"}
    assert not asked(DEFAULT | {"compute": {"device": "cpu"}})["gpu"].any()


def test_memory_and_time_follow_the_jobs_size_and_rise_on_a_retry():
    def study(episodes, attempt=1, **cluster):
        experiment = LARGE | {"studies": {"manifold": {"episodes": episodes}}}
        return asked({"experiments": {"big": experiment}, "cluster": cluster}, attempt)[["mem_mb", "runtime"]]

    small, large, retried = study(4), study(40), study(40, attempt=2)
    assert large.loc["run_block", "mem_mb"] > 15_000 + asked(DEFAULT).loc["run_block", "mem_mb"].min()
    assert (large.loc[["run_block", "extract"], "runtime"] > 1.5 * small.loc[["run_block", "extract"], "runtime"]).all()
    assert large.loc["analyse", "mem_mb"] > small.loc["analyse", "mem_mb"] + 5000
    assert (retried > large).all(axis=None)
    assert study(40, attempt=4, max_minutes=90)["runtime"].max() == 90


def test_a_large_model_is_not_loaded_for_a_handful_of_episodes():
    studies = {"ablation": {"episodes": 2}, "progress": {"episodes": 5}, "manifold": {"episodes": 3}}

    def blocks(checkpoint):
        jobs = Plan({"experiments": {"a": LARGE | {"checkpoint": checkpoint, "studies": studies}}}, online=False).jobs
        return [len(job.arguments["trials"]) for job in jobs.values() if job.function.endswith("run_block")]

    assert min(blocks(MINI)) <= 20 < 100 <= min(blocks(LARGE["checkpoint"]))
    assert sum(blocks(MINI)) == sum(blocks(LARGE["checkpoint"]))


def test_a_name_for_slurm_cannot_hold_a_command():
    with pytest.raises(ConfigError, match=r"cluster\.account"):
        Plan(DEFAULT | {"cluster": {"account": "lab; reboot"}})


def test_the_workflow_passes_snakemakes_lint(tmp_path):
    assert "Congratulations" in snakemake(tmp_path, {}, "--lint").stdout


def test_plan_counts_what_is_left_and_runs_nothing(tmp_path):
    toy = {"checkpoint": weighted(tmp_path / "policy", 1), "world": {"name": "support.toy:Toy"}}
    snakemake(
        tmp_path, {"experiments": {"toy": toy | {"studies": {"manifold": {"episodes": 2}}}}}, "--until", "rollout"
    )
    Path("more.yaml").write_text(
        yaml.safe_dump({"experiments": {"toy": toy | {"studies": {"manifold": {"episodes": 5}}}}})
    )
    rows = {line.split()[0]: line.split() for line in vlascope("plan", "--configfile", "more.yaml").stdout.splitlines()}
    assert rows["rollouts"][1:3] == ["1", "9"]
    assert rows["all"][1:3] == ["8", "9"]
    assert len(paths.STORE.ids()) == 6
    assert "Did you mean 'checkpoint'" in vlascope("plan", "--config", "chekpoint=x").stderr


def test_doctor_passes_a_sound_machine_and_names_each_remedy(tmp_path):
    sound = vlascope("doctor")
    assert (sound.returncode, "FAIL" in sound.stdout, "world libero_goal: an episode starts" in sound.stdout) == (
        0,
        False,
        True,
    )

    folder = tmp_path / "cut short"
    folder.mkdir()
    for file in (ROOT / "resources" / MINI).iterdir():
        (folder / file.name).write_bytes(file.read_bytes()[: -9 if file.suffix == ".safetensors" else None])
    studies = {"manifold": {}}
    experiments = {
        "one": {"checkpoint": str(folder), "world": {"name": "libero"}, "studies": studies},
        "two": {"checkpoint": "mini-openha-crafter", "world": {"name": "minestudio"}, "studies": studies},
    }
    compute = {"device": "cuda", "interpreters": {"minestudio": "gone/bin/python"}}
    Path("bad.yaml").write_text(yaml.safe_dump({"experiments": experiments, "compute": compute}))
    run = vlascope("doctor", "--configfile", "bad.yaml", MUJOCO_GL="crayons", CUDA_VISIBLE_DEVICES="")
    failures = dict(line.removeprefix("FAIL  ").split(": ", 1) for line in run.stdout.splitlines() if "FAIL" in line)
    assert run.returncode == 1
    assert "GPU" in failures
    assert "make env-minestudio" in failures["environment minestudio"]
    assert "download it again" in failures["checkpoint cut short"]
    assert "apt-get install" in failures["world libero_goal"]


AWKWARD = ['=SUM(A1) "x"', "$(touch owned) `id` it's", "<b>{a}</b> & $x$"]


def test_a_config_as_people_save_it_and_text_that_looks_like_code(tmp_path):
    weighted(tmp_path / "my policy", 1)
    (tmp_path / "awkward.py").write_text(
        "import dataclasses\nfrom support.toy import Task, Toy\n\n@dataclasses.dataclass(frozen=True)\n"
        f"class Awkward(Toy):\n    tasks = tuple(Task(text, 50) for text in {AWKWARD!r})\n"
    )
    text = f"""# Größe
experiments:
  toy:
    checkpoint: {{name: my policy, family: "support.planted:Weighted", label: {json.dumps(AWKWARD[1])}}}
    world: {{name: "awkward:Awkward", delay: 1e-3}}
    studies:
      ablation: {{episodes: 2, margin: 1e-1, conditions: [original, blank, wrong]}}
figures: {{ablation: {{title: {json.dumps(AWKWARD[2])}}}}}
videos: {{size: 64}}
"""
    (tmp_path / "from windows.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    environment = os.environ | {"PYTHONPATH": f"{ROOT / 'tests'}:{tmp_path}"}
    subprocess.run(
        [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "--configfile", "from windows.yaml"],
        env=environment,
        check=True,
    )

    assert not (tmp_path / "owned").exists()
    assert pd.read_csv("results/tables/toy/ablation/tasks.csv")["instruction"].tolist() == [
        "'" + AWKWARD[0],
        *AWKWARD[1:],
    ]
    assert set(pd.read_csv("results/tables/verdicts.csv")["policy"]) == {AWKWARD[1]}
    drawn = pypdf.PdfReader("results/figures/ablation.pdf").pages[0].extract_text()
    assert all(text in drawn for text in AWKWARD)
    # A record for each episode, and nothing that grows with its steps.
    assert len([path for path in Path("results/store").glob("[ef]*/??/*") if path.is_file()]) == 18
