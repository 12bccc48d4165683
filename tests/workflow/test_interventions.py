"""The manifold study's interventions, on the bundled Crafter policy, as a user runs them."""

import av
import pandas as pd
import pypdf
import pytest
import xarray as xr
from support import MINI
from support.snakemake import snakemake

from vlascope import EpisodeStore, load_edits
from vlascope.analysis.folds import role_of
from vlascope.errors import ConfigError
from vlascope.workflow.plan import Plan
from vlascope.worlds.protocol import EpisodeKey


def config(checkpoint="mini-openha-crafter", world=None, **interventions):
    design = {"episodes": 6, "steps": 12, "doses": [0.1, 1], "frames": 2} | interventions
    study = {"episodes": 10, "capture": {} if world else {"phase": "verb"}, "interventions": design}
    world = world or {"name": "crafter", "scenes": ["overworld", "mushroom", "glowstone"]}
    return {"experiments": {"arena": {"checkpoint": checkpoint, "world": world, "studies": {"manifold": study}}}}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    snakemake(folder := tmp_path_factory.mktemp("interventions"), config())
    return folder / "results"


def table(results, name):
    return pd.read_csv(results / "tables" / "arena" / f"{name}.csv")


def test_it_mines_and_kills_where_it_was_trained_and_each_scene_is_marked(results):
    competence = table(results, "transfer/competence")
    marks = dict(competence[["scene", "exposure"]].to_numpy())
    assert marks == {"overworld": "trained on", "mushroom": "trained on", "glowstone": "unseen"}
    assert (competence[competence["exposure"] == "trained on"]["successes"] >= 8).all()


def test_the_mine_vector_acts_below_the_last_block_under_a_prompt_that_does_not_ask(results):
    episodes, store = table(results, "transfer/episodes"), EpisodeStore(results / "store")
    steered = episodes[episodes["arm"] == "steered"]
    assert steered["layer"].max() < 5
    assert {store.read(episode).prompt["text"].split()[0] for episode in steered["episode"]} == {"Approach"}
    blocks = episodes.pivot_table("blocks", "arm", "scene")
    assert (blocks.loc[["no edit", "zero dose"]] == 0).all(axis=None)
    assert (blocks.loc[["steered", "forced as text"], ["overworld", "mushroom"]] > 0.6).all(axis=None)


def test_a_scene_where_forcing_the_verb_does_nothing_refutes_nothing(results):
    verdicts = pd.read_csv(results / "tables/verdicts.csv").set_index("claim")
    assert verdicts.loc["mining transfers to glowstone (unseen)", "verdict"] == "inconclusive"
    assert set(verdicts["study"]) == {"manifold"}


def test_arms_share_their_keys_and_none_of_those_built_or_picked_a_vector(results):
    episodes = pd.concat(table(results, f"{name}/episodes") for name in ("intent", "transfer", "cadence"))
    arms = episodes.drop_duplicates(["push", "arm", "episode"]).groupby(["push", "scene", "arm", "layer", "dose"])
    assert (arms["initial_state"].agg(tuple).groupby(["push", "scene"]).nunique() == 1).all()
    assert {role_of(EpisodeKey(row.task, row.initial_state)) for row in episodes.itertuples()} == {"test"}
    assert set(episodes["steps"]) == {12}


def test_the_mine_vector_is_the_difference_of_means_in_the_source_scene(results):
    (edit,) = load_edits(next(results.glob("analysis/arena/sweep-*/Mine/picked.npz")))
    dataset = xr.open_zarr(next(results.glob("activations/arena/original-*/backbone.last.verb.zarr")), chunks=None)
    keys = map(EpisodeKey, dataset["task"].to_numpy().tolist(), dataset["initial_state"].to_numpy().tolist())
    fit = dataset.sel(layer=edit.site.layer).isel(step=[key.task < 3 and role_of(key) == "fit" for key in keys])
    mine, approach = (fit["activation"][fit["verb"].to_numpy() == verb].mean("step") for verb in ("Mine", "Approach"))
    assert edit.operation.direction == pytest.approx((mine - approach).to_numpy(), abs=1e-4)


def test_a_zero_dose_plays_the_unedited_episode(results):
    episodes, store = table(results, "cadence/episodes"), EpisodeStore(results / "store")
    plain, zero = (episodes[episodes["arm"] == arm]["episode"] for arm in ("no edit", "zero dose"))
    for one, other in zip(map(store.read, plain), map(store.read, zero), strict=True):
        assert one.stated["reply"].tolist() == other.stated["reply"].tolist()


def test_cadence_has_a_constant_edit_at_every_layer_and_counts_toggles_apart_from_kills(results):
    episodes = table(results, "cadence/episodes")
    constant = episodes[episodes["arm"] == "constant"]
    assert set(zip(constant["layer"], constant["dose"] > 0, strict=True)) == {
        (n, up) for n in range(6) for up in (True, False)
    }
    sizes = episodes.groupby(["arm", "layer", "dose"])["landed"].mean()
    assert sizes["random, constant"].to_dict() == pytest.approx(sizes["constant"].to_dict(), rel=1e-3)
    means = episodes.groupby("arm")[["toggles", "kills"]].mean()
    assert means.loc["forced as text", "toggles"] == 12
    assert means.loc["steered", "toggles"] > means.loc["zero dose", "toggles"] + 2
    assert 0 < means.loc["steered", "kills"] <= 2


def test_the_figures_and_videos_are_there_and_name_the_checkpoint(results):
    for name in ("manifold", "intent", "transfer", "cadence"):
        assert "mini-openha-crafter" in pypdf.PdfReader(results / f"figures/{name}.pdf").pages[0].extract_text()
    with av.open(results / "videos/arena/manifold/mine-mushroom.mp4") as video:
        assert len([*video.decode(video=0)]) == 13
    assert set(table(results, "intent/closed_loop").query("measure == 'malformed'")["dose"]) >= {0, 0.1, 1}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (config(MINI, {"name": "libero"}), "a policy that writes a verb"),
        (config(scene="moon"), "scenes are: overworld, mushroom, glowstone"),
        (config(layer=6), "has no layer 6"),
        (config(doses=[0]), "greater than 0"),
    ],
)
def test_what_cannot_be_run_is_refused_at_planning(settings, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match=message):
        Plan(settings)
