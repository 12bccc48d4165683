"""Failures that people have reported with other tools. docs/contributing.md lists each with its test."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
import yaml
from support import ROOT
from support.runs import roll_out, trials_for
from support.toy import Toy

from vlascope import EpisodeKey, EpisodeStore, Prompt, Site
from vlascope.studies.ablation.analysis import analyse
from vlascope.studies.arms import Sample
from vlascope.workflow.plan import Plan
from vlascope.worlds.libero.world import Libero
from vlascope.worlds.protocol import View


@pytest.fixture
def store(tmp_path):
    return EpisodeStore(tmp_path / "store")


def ablation(folder, store, world, episodes):
    """Its table and its verdict's reason."""
    (folder / "latency.json").write_text(
        json.dumps({"original": {"query_seconds": [1], "steps_per_query": 1, "hardware": ""}})
    )
    analyse(
        folder / "found",
        "policy",
        Sample(world, (0,), 0, {}),
        [("original", episodes)],
        0.1,
        folder / "latency.json",
        store,
    )
    return pd.read_csv(folder / "found/ablation.csv").iloc[-1], pd.read_csv(folder / "found/verdicts.csv")["reason"][0]


@pytest.mark.parametrize("batch", [1, 3])
def test_arms_that_finish_early_and_never_visit_the_same_distinct_starts(store, batch):
    early = trials_for(Toy, [0], range(7))
    late = [dataclasses.replace(trial, horizon=30) for trial in early]
    records = [*map(store.read, roll_out(store, Toy(), early + late, batch=batch)["episodes"])]
    starts = [record.states[0].tobytes() for record in records]
    assert (records[0].steps, records[7].steps) == (5, 30)
    assert starts[:7] == starts[7:]
    assert len(set(starts)) == 7


def test_duplicate_trajectories_are_flagged_and_narrow_no_interval(store, tmp_path):
    episodes = roll_out(store, Toy(), trials_for(Toy, [0], range(2)))["episodes"]
    for state in range(2, 10):
        record = store.read(episodes[state % 2])
        store.write(f"copy{state}", dataclasses.replace(record, key=EpisodeKey(0, state)))
    total, reason = ablation(tmp_path, store, Toy(), [*episodes, *(f"copy{state}" for state in range(2, 10))])
    assert (total["episodes"], total["ci_low"] < 0.4) == (2, True)
    assert "8 initial states exactly repeated" in reason


def test_episodes_from_different_hardware_are_flagged(store, tmp_path):
    episodes = roll_out(store, Toy(), trials_for(Toy, [0], range(2)))["episodes"]
    assert "different hardware" not in ablation(tmp_path, store, Toy(), episodes)[1]
    record = store.read(episodes[0])
    store.write(episodes[0], dataclasses.replace(record, provenance=record.provenance | {"hardware": "another"}))
    assert "different hardware" in ablation(tmp_path, store, Toy(), episodes)[1]


def test_episodes_of_another_simulator_version_are_never_pooled(tmp_path, monkeypatch):
    def episodes():
        jobs = Plan(yaml.safe_load((ROOT / "config/examples/model-card.yaml").read_text())).jobs.values()
        return {
            job.arguments["setup"].episode(trial)
            for job in jobs
            if job.function.endswith("run_block")
            for trial in job.arguments["trials"]
        }

    monkeypatch.chdir(tmp_path)
    before = episodes()
    monkeypatch.setattr("vlascope.workflow.experiments.library_versions", lambda *_: {"mujoco": "3.4.0"})
    assert before.isdisjoint(episodes())


def test_the_floor_is_as_bright_as_under_the_published_mujoco():
    simulator = Libero("libero_object").simulator()
    frame = simulator.render(0, simulator.start(EpisodeKey(0, 0)).moment.pose, View(("agentview_image",), 128))
    np.testing.assert_allclose(
        frame["agentview_image"].mean(axis=(0, 1)), [145.2, 139.1, 132.9], atol=3
    )  # MuJoCo 3.3.2's


def test_the_bowl_stays_on_its_ramekin():
    world = Libero("libero_spatial")
    task = next(number for number, task in enumerate(world.tasks) if "on the ramekin" in task.instruction)
    simulator = world.simulator()
    for state in range(4):
        data = simulator.start(EpisodeKey(task, state)).scene.data
        offset = data.body("akita_black_bowl_1_main").xpos - data.body("glazed_rim_porcelain_ramekin_1_main").xpos
        assert np.hypot(*offset[:2]) < 0.03 < offset[2]


def test_the_frame_reaches_the_activations_through_one_pass_of_the_tower(mini, observations):
    black = observations[0] | {camera: 0 * observations[0][camera] for camera in mini.checkpoint.view.cameras}
    site, calls = Site("backbone", 5, "action"), []
    tower = next(iter(mini.adapter.network.base.vision_backbone.values()))
    for prompt in (Prompt("turn on the stove"), Prompt(""), Prompt("", "bare")):
        with tower.blocks[0].register_forward_hook(lambda *_: calls.append(1)):
            seen, blind = mini.activations([observations[0], black], [prompt] * 2, [site])[site]
        assert np.abs(seen - blind).max() > 0.05 * np.abs(seen).max()
    assert len(calls) == 3
