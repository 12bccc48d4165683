"""Checkpoints from the hub, other people's episodes and activations, and the pilot gate, through Snakemake."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from support import MINI, ROOT, tiny
from support.datasets import as_dataset, drift, remaining
from support.demonstrations import expert_episode, write_demonstrations
from support.hub import hub
from support.snakemake import snakemake

from vlascope import EpisodeKey, EpisodeStore, Results
from vlascope.errors import StoreError
from vlascope.policies.sources import BUNDLED

TOY = {"name": "support.toy:Toy"}
WITH_TOY = {"PYTHONPATH": str(ROOT / "tests")}


def only(**experiment):
    return {"experiments": {"mine": experiment}}


def verdicts(folder):
    return pd.read_csv(folder / "results/tables/verdicts.csv").set_index(["policy", "claim"])["verdict"]


@pytest.mark.parametrize("example", sorted((ROOT / "config/examples").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_has_a_dry_run_offline(tmp_path, example):
    config = yaml.safe_load(example.read_text())
    output = snakemake(tmp_path, config, "-n", HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path)).stdout
    assert "rule rollout" in output
    assert ("rule download" in output) == (example.stem not in ("full", "model-card", "crafter-card"))


def test_a_hub_name_is_resolved_once_downloaded_by_a_rule_and_then_needs_no_network(tmp_path):
    remote = tiny.openvla(tmp_path / "remote")
    (remote / "modeling_prismatic.py").write_text("raise SystemExit")
    (remote / "tokenizer").mkdir()  # as LeRobot saves one
    (remote / "tokenizer/tokenizer.json").write_text("{}")
    world = {"name": "libero", "max_steps": 3}
    config = only(checkpoint="lab/vla", world=world, tasks=[0], studies={"ablation": {"episodes": 1}})
    with hub({"lab/vla": remote}, tmp_path / "cache") as (environment, fetched):
        snakemake(tmp_path, config, "-n", **environment)
        assert {"config.json", "tokenizer/tokenizer.json"} <= set(fetched)
        assert not [file for file in fetched if file.endswith(".safetensors")]
        snakemake(tmp_path, config, "--until", "download", **environment)
        assert "modeling_prismatic.py" not in fetched
        (remote / "README.md").write_text("A later commit")
        assert "rule download" not in snakemake(tmp_path, config, "-n", **environment).stdout
    run = snakemake(tmp_path, config, "results/tables/ablation.csv", **environment, HF_HUB_OFFLINE="1")
    assert "leaked" not in run.stdout

    (lock,) = tmp_path.glob("results/store/revisions/*.json")
    store = EpisodeStore(tmp_path / "results/store")
    record = store.read(store.ids()[0])
    assert record.provenance["revision"] == json.loads(lock.read_text())["revision"]
    cost = pd.read_csv(tmp_path / "results/tables/mine/ablation/cost.csv")
    assert set(cost["generated_tokens"]) == {3 * 7}
    assert 0 < cost["stray_tokens"].sum() == sum(store.read(name).strays.sum() for name in store.ids())


@pytest.mark.parametrize(
    ("name", "message"), [("lab/secret", "is gated. Accept its terms"), ("lab/typo", "Check the name")]
)
def test_a_checkpoint_that_the_hub_does_not_give_stops_before_any_job(tmp_path, name, message):
    with hub({"lab/secret": BUNDLED / MINI}, tmp_path / "cache", gated=["lab/secret"]) as (environment, _):
        run = snakemake(tmp_path, {"checkpoint": name}, check=False, **environment)
    assert run.returncode
    assert f"Error: The checkpoint {name} " in run.stdout
    assert message in run.stdout
    assert not (tmp_path / "results/logs").exists()


def test_a_missing_environment_stops_before_any_job(tmp_path):
    family = "support.elsewhere:Elsewhere"
    run = snakemake(tmp_path, {"checkpoint": {"name": MINI, "family": family}}, check=False, **WITH_TOY)
    assert "Create it with `make env-elsewhere`" in run.stdout
    assert not (tmp_path / "results/logs").exists()


def test_a_swapped_checkpoint_runs_in_its_own_suite_and_lists_what_it_cannot_support(tmp_path):
    spatial = shutil.copytree(BUNDLED / MINI, tmp_path / "spatial")
    statistics = spatial / "dataset_statistics.json"
    statistics.write_text(statistics.read_text().replace("libero_goal", "libero_spatial_no_noops"))
    assert "cannot support" not in snakemake(tmp_path, {}, "-n", "--config", "checkpoint=spatial").stdout

    tiny.paligemma(tmp_path / "backbone")
    output = snakemake(tmp_path, {}, "-n", "--config", "checkpoint=backbone").stdout
    assert "backbone cannot support the ablation study" in output
    assert "progress leaves out steerability" in output
    assert "figures/progress.pdf" in output
    assert "figures/ablation.pdf" not in output


def test_a_pilot_far_below_expectation_stops_the_sweep(tmp_path):
    world, studies = {"name": "libero", "max_steps": 8}, {"ablation": {"episodes": 4}}
    config = only(checkpoint=MINI, world=world, gate={"success": 0.9, "episodes": 1}, studies=studies)
    run = snakemake(tmp_path, config, "results/tables/ablation.csv", check=False)
    assert "succeeded in 0 of 10 pilot episodes" in run.stdout
    assert len(EpisodeStore(tmp_path / "results/store").ids()) == 10


def test_several_checkpoints_are_compared_on_one_policys_episodes_after_it_passes_its_gate(tmp_path):
    compare = [{"name": MINI, "untrained": True}, str(tiny.paligemma(tmp_path / "backbone"))]
    studies = {"progress": {"episodes": 4, "compare": compare, "captures": [{}], "parts": [], "baselines": []}}
    snakemake(tmp_path, only(checkpoint=MINI, world=TOY, gate={"success": 0.9}, studies=studies), **WITH_TOY)
    assert len(EpisodeStore(tmp_path / "results/store").ids()) == 12
    datasets = [xr.open_zarr(path) for path in tmp_path.glob("results/activations/mine/*/*.zarr")]
    assert sorted(dataset.sizes["hidden"] for dataset in datasets) == [32, 128, 128]
    assert len({tuple(dataset.attrs["episode_ids"]) for dataset in datasets}) == 1
    assert set(verdicts(tmp_path).index.get_level_values("policy")) == {MINI, f"{MINI} (untrained)", "backbone"}
    results = Results(tmp_path / "results")
    for policy, untrained in {None: False, f"{MINI} (untrained)": True}.items():
        assert results.activations("mine", "progress", policy).attrs["provenance"]["untrained"] == untrained


def test_liberos_demonstrations_are_probed(tmp_path, simulator, mini):
    (tmp_path / "my demos").mkdir()
    episodes = [expert_episode(simulator, EpisodeKey(8, state), mini.checkpoint.view) for state in range(6)]
    write_demonstrations(tmp_path / "my demos/put_the_bowl_on_the_plate_demo.hdf5", episodes)
    snakemake(
        tmp_path, only(checkpoint=MINI, source={"libero_hdf5": "my demos"}, studies={"progress": {"captures": [{}]}})
    )
    assert verdicts(tmp_path)[MINI, "remaining is decodable"] == "supported"
    assert (MINI, "remaining is decodable beyond pixels") in verdicts(tmp_path)


def test_activations_from_elsewhere_enter_at_the_probe_and_are_known_by_content(tmp_path):
    label, noise = remaining(30, 20), drift(np.random.default_rng(0), 30, 20, 8, 0.5)
    stage = np.where(label > 0.7, 7, np.where(label > 0.3, 2, 5))  # codes, in no order
    config = only(source={"activations": "mine.zarr"}, studies={"progress": {}, "manifold": {"label": "stage"}})
    for strength, verdict in [(9, "supported"), (0, "refuted")]:
        dataset = as_dataset([noise, noise + strength * label[:, None]], 30, remaining=label, stage=stage)
        dataset.to_zarr(tmp_path / "mine.zarr", mode="w", zarr_format=2)
        assert "rule extract" not in snakemake(tmp_path, config).stdout
        assert verdicts(tmp_path)["mine", "remaining is decodable"] == verdict
        assert verdicts(tmp_path)["mine", "stage is decodable"] == verdict
    assert pd.read_csv(tmp_path / "results/tables/mine/manifold/centroids.csv")["state"].tolist() == [7, 2, 5]
    xr.testing.assert_equal(Results(tmp_path / "results").activations("mine", "manifold"), dataset)
    dataset.isel(layer=[0]).to_zarr(tmp_path / "mine.zarr", mode="w", zarr_format=2)
    with pytest.raises(StoreError, match="has changed since"):
        Results(tmp_path / "results").activations("mine", "manifold")
