import dataclasses

import numpy as np
import pytest
import xarray as xr
from support.runs import roll_out, setup_for, trials_for
from support.toy import Toy

from vlascope import EpisodeStore, Prompt, Site
from vlascope.engine.machine import Machine
from vlascope.engine.queries import recorded_queries
from vlascope.engine.replay import extract, extract_kinds
from vlascope.store.shelf import Shelf
from vlascope.taps.sites import Capture
from vlascope.worlds.perturbations import OF_PICTURES, Perturbation

TRIALS = trials_for(Toy, tasks=range(2), states=[0, 2, 4])
CAPTURES = [Capture(), Capture("vision_siglip", "wrist", layers=(2, 0))]


def shelf_beside(folder):
    return Shelf(folder.with_name(f"{folder.name} shelf"), "code")


def replay(folder, store, episodes):
    extract(
        folder,
        setup_for(Toy()).subject,
        Toy(),
        [*episodes],
        CAPTURES,
        store,
        shelf_beside(folder),
        Machine(device="cpu"),
    )
    return [xr.open_zarr(folder / f"{capture.name}.zarr") for capture in CAPTURES]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    store = EpisodeStore(tmp_path_factory.mktemp("store"))
    episodes = roll_out(store, Toy(), TRIALS, keep_frames=True)["episodes"]
    prompts = {episode: trial.prompt for episode, trial in zip(episodes, TRIALS, strict=True)}
    return store, prompts, replay(tmp_path_factory.mktemp("activations"), store, prompts)


def test_recorded_queries_give_the_recorded_actions_and_the_stored_activations(recorded, mini):
    store, prompts, (dataset, _) = recorded
    site = Site("backbone", 3, "action")
    for number, (episode, prompt) in enumerate(prompts.items()):
        queries, record = recorded_queries(store, episode, mini.checkpoint.view, prompt), store.read(episode)
        np.testing.assert_allclose(
            np.concatenate(mini.respond(queries).actions)[: record.steps], record.actions, atol=1e-5
        )
        stored = dataset["activation"].sel(layer=3)[dataset["episode"].to_numpy() == number]
        np.testing.assert_allclose(stored, mini.capture(queries, [site])[site], atol=1e-4)


def test_the_dataset_has_the_documented_layout(recorded):
    *_, (backbone, tower) = recorded
    assert backbone["activation"].sizes == {"step": 16, "layer": 6, "hidden": 128}
    assert (tower["layer"].to_numpy().tolist(), tower.sizes["hidden"]) == ([0, 2], 96)
    first_task = backbone.isel(step=slice(8))
    assert first_task["t"].to_numpy().tolist() == [0, 0, 8, 16, 0, 8, 16, 24]
    assert first_task["success"].to_numpy().tolist() == [True] * 4 + [False] * 4
    assert first_task["phase"].to_numpy().tolist() == ["early", "early", "late", "late", "early"] + ["late"] * 3
    np.testing.assert_allclose(first_task["remaining"], [1, 1, 11 / 19, 3 / 19] + [np.nan] * 4)


def test_another_prompt_changes_the_backbone_and_not_the_towers(recorded, tmp_path):
    store, prompts, (backbone, tower) = recorded
    kinds = {"other": [(episode, Prompt("push the plate")) for episode in prompts]}
    for capture in CAPTURES:
        folder, machine = tmp_path / capture.name, Machine(device="cpu")
        extract_kinds(folder, setup_for(Toy()).subject, Toy(), kinds, capture, store, shelf_beside(folder), machine)
    other_backbone, other_tower = (
        xr.open_zarr(tmp_path / f"{capture.name}/other/{capture.name}.zarr") for capture in CAPTURES
    )
    np.testing.assert_array_equal(other_tower["activation"], tower["activation"])
    assert np.abs(other_backbone["activation"] - backbone["activation"]).max(["layer", "hidden"]).min() > 0.1


def test_frames_that_were_not_kept_are_drawn_again(recorded, tmp_path):
    _, prompts, (backbone, _) = recorded
    store = EpisodeStore(tmp_path / "store")
    roll_out(store, Toy(), TRIALS, keep_frames=False)
    assert not (store.root / "frames").exists()
    np.testing.assert_array_equal(
        replay(tmp_path / "activations", store, prompts)[0]["activation"], backbone["activation"]
    )


@pytest.mark.parametrize("kind", OF_PICTURES)
def test_spoilt_pictures_begin_on_time_and_are_drawn_again_as_the_policy_saw_them(tmp_path, mini, kind):
    trials = [TRIALS[2], dataclasses.replace(TRIALS[2], perturbation=Perturbation(kind, 0.3, start=16))]
    kept, redrawn = EpisodeStore(tmp_path / "kept"), EpisodeStore(tmp_path / "redrawn")
    episodes = roll_out(kept, Toy(), trials, keep_frames=True)["episodes"]
    roll_out(redrawn, Toy(), trials)
    assert replay(tmp_path / "activations", redrawn, episodes[1:])[0]["since"].to_numpy().tolist() == [-16, -8, 0, 8]
    plain, spoilt = (kept.read_frames(episode, mini.checkpoint.view) for episode in episodes)
    np.testing.assert_equal(redrawn.read_frames(episodes[1], mini.checkpoint.view), spoilt)
    assert (plain["agentview_image"] != spoilt["agentview_image"]).any(axis=(1, 2, 3)).tolist() == [0, 0, 1, 1]
