"""MineStudio's own simulator, launcher and callbacks, against a stand-in for the engine. Nothing here runs the game."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
import yaml
from support import ROOT
from support.snakemake import ALL_CORES, command, snakemake
from support.tiny_openha import REPLY, write_openha

from vlascope import EpisodeStore

STEPS = 6


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return write_openha(tmp_path_factory.mktemp("openha") / "tiny", lessons=150) | {"history": 1, "temperature": 0}


@pytest.fixture
def engine(tmp_path, monkeypatch):
    folder = tmp_path / "my engine"
    (folder / "engine/build/libs").mkdir(parents=True)
    (folder / "engine/build/libs/mcprec-6.13.jar").touch()
    scripts = {"java": f'exec "{sys.executable}" "{ROOT}/tests/support/engine.py"', "xvfb-run": 'shift; "$@"'}
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("ENGINE_FOLDER", str(folder))
    return folder


def config(checkpoint, engine, max_steps=STEPS, **compute):
    scenes = {"overworld": {"block": "oak_log", "floor": "grass_block"}}
    world = {"name": "minestudio", "engine": str(engine), "max_steps": max_steps, "scenes": scenes}
    studies = {"ablation": {"episodes": 2, "conditions": ["original", "blank", "wrong"]}}
    return {
        "experiments": {"mc": {"checkpoint": checkpoint, "world": world, "tasks": [2], "studies": studies}},
        "compute": compute,
    }


def left_running(engine):
    """Everything that this test's workflow started has the engine's folder in its environment."""
    return [
        process.info["cmdline"]
        for process in psutil.process_iter(["environ", "cmdline"])
        if (process.info["environ"] or {}).get("ENGINE_FOLDER") == str(engine) and process.pid != os.getpid()
    ]


def test_the_published_study_runs_end_to_end_on_the_stand_in(checkpoint, engine, tmp_path):
    example = yaml.safe_load((ROOT / "config/examples/openha.yaml").read_text())
    (experiment,) = example["experiments"].values()
    study = experiment["studies"]["manifold"]
    assert (study["layer"], study["interventions"]["layer"], len(experiment["world"]["scenes"])) == (21, 21, 4)
    experiment |= {"checkpoint": checkpoint, "tasks": [0, 9, 10, 11]}
    experiment["world"] |= {"engine": str(engine), "max_steps": STEPS}
    study |= {"episodes": 5, "layer": 1, "interventions": {"layer": 1, "episodes": 2, "steps": 2}}
    snakemake(tmp_path, example, *ALL_CORES)
    assert not left_running(engine)

    store = EpisodeStore(tmp_path / "results/store")
    records = {episode: store.read(episode) for episode in store.ids()}
    episode, mined = next((name, each) for name, each in records.items() if each.key.task == 10 and each.steps > 2)
    assert set(mined.stated["reply"]) == {REPLY}
    assert (mined.success, mined.labels["blocks"].tolist(), mined.strays.sum()) == (True, [0, 0, 0, 1], 0)
    np.testing.assert_allclose(np.diff(mined.poses[:, 3:], axis=0), [[-0.6, 3]] * 3, atol=1e-5)
    assert mined.labels["clicked"].tolist() == [0, 1, 1, 1]
    assert mined.provenance["simulator"] == {"minestudio": "1.1.6"}
    frames = store.read_frames(episode, None)["pov"]
    assert frames.shape == (3, 360, 640, 3)
    assert (frames[:, 0] == 255).all()
    assert frames[:, -1, 0, 0].tolist() == [int(yaw) % 256 for yaw in mined.poses[:3, 4]]

    sent = [json.loads(line) for log in engine.glob("*.jsonl") for line in log.read_text().splitlines()]
    seeds = sorted(int(each["seed"]) for each in sent if "seed" in each)
    assert seeds == sorted(record.key.seed_for("world") for record in records.values())
    chats = " ".join(each.get("chat", "") for each in sent)
    assert all(
        word in chats for word in ("/setblock", "minecraft:glowstone", "/summon minecraft:sheep", "diamond_sword")
    )
    starts = pd.DataFrame((record.key, record.poses[0].tobytes()) for record in records.values())
    assert starts.duplicated().any()  # a key that two arms share starts alike
    assert starts[0].nunique() == starts[1].nunique() == len(starts.drop_duplicates())

    # This policy has one thing to say, so no vector can be built, and the study must say so.
    verdicts = pd.read_csv(tmp_path / "results/tables/verdicts.csv").set_index("claim")
    assert "always or never says Mine" in verdicts.loc["the Mine vector raises blocks", "reason"]
    assert "mining transfers to glowstone (training unknown)" in verdicts.index
    assert "data:image/webp" in (tmp_path / "results/figures/manifold.html").read_text()


def test_videos_come_from_the_recorded_frames(checkpoint, engine, tmp_path):
    snakemake(tmp_path, config(checkpoint, engine))
    assert len([*tmp_path.glob("results/videos/mc/ablation/*.mp4")]) == 3


def test_a_missing_engine_is_named_before_any_job(checkpoint, tmp_path):
    run = snakemake(tmp_path, config(checkpoint, tmp_path / "nowhere"), check=False)
    assert run.returncode
    assert "engine is missing" in run.stdout
    assert not (tmp_path / "results/logs").exists()


@pytest.mark.parametrize(
    ("fault", "message"), [("hang", "gave no answer for 15 s"), ("crash", "engine failed to take a step")]
)
def test_a_fault_is_an_error_and_no_failed_episode(checkpoint, engine, tmp_path, fault, message):
    (engine / "fault").write_text(fault)
    run = snakemake(
        tmp_path,
        config(checkpoint, engine, 20, timeout=15 if fault == "hang" else 600),
        "--until",
        "rollout",
        *ALL_CORES,
        check=False,
    )
    assert run.returncode
    assert message in run.stdout
    assert not EpisodeStore(tmp_path / "results/store").ids()
    assert not left_running(engine)


def test_a_killed_job_leaves_no_engine_behind(checkpoint, engine, tmp_path):
    (engine / "fault").write_text("hang")
    with subprocess.Popen(
        command(tmp_path, config(checkpoint, engine, 20), "--until", "rollout", *ALL_CORES), cwd=tmp_path
    ) as run:
        while not (engine / "struck").exists():
            assert run.poll() is None
            time.sleep(0.2)
        for process in psutil.Process(run.pid).children(recursive=True):
            if any(part.endswith("job.py") for part in process.cmdline()):
                process.kill()
    for _ in range(100):
        if not left_running(engine):
            break
        time.sleep(0.2)
    assert not left_running(engine)
