"""The whole workflow in real LIBERO, on a small sample."""

import json
import shutil

import av
import pandas as pd
import pypdf
import pytest
import xarray as xr
from support import MINI, ROOT
from support.snakemake import snakemake

import vlascope
from vlascope.policies.sources import BUNDLED
from vlascope.studies.steering.design import role_of

AWKWARD_NAME = "=it's $HOME {a} $x$"
CONDITIONS = ["original", "paraphrase", "blank", "no_prompt", "wrong"]
STEERING = {
    "episodes": 5,
    "frames": 2,
    "random_arms": False,
    "targets": {
        "lift": {
            "direction": {"label": "upward", "method": "probe"},
            "outcome": "upward",
            "sites": [{"layers": [4, 5]}],
            "window": {"start": 8, "stop": 24},
            "tasks": [1, 6],
        }
    },
}
CONFIG = {
    "experiments": {
        "small": {
            "checkpoint": AWKWARD_NAME,
            "world": {"name": "libero", "max_steps": 96},
            "tasks": [1, 6, 7],
            "studies": {
                "ablation": {"episodes": 1},
                "progress": {"episodes": 5},
                "manifold": {"episodes": 5},
                "steering": STEERING,
            },
        }
    },
    "videos": {"size": 128},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a run that was asked for the manifold first, and then for everything."""
    folder = tmp_path_factory.mktemp("a study")
    shutil.copytree(BUNDLED / MINI, folder / AWKWARD_NAME)
    snakemake(folder, CONFIG, "results/figures/manifold.pdf")
    shutil.copytree(folder / "results", folder / "after manifold")
    snakemake(folder, CONFIG)
    return folder


def test_one_figure_builds_only_what_it_needs(folder):
    results = folder / "after manifold"
    assert [path.name for path in results.glob("figures/*.pdf")] == ["manifold.pdf"]
    store = vlascope.EpisodeStore(results / "store")
    assert len(store.ids()) == 15
    assert not (results / "videos").exists()


def test_no_episode_ran_twice_and_a_second_run_does_nothing(folder):
    manifests = [json.loads(path.read_text()) for path in folder.glob("results/store/blocks/*.json")]
    assert sum(manifest["simulated"] for manifest in manifests) == 15 + 12
    assert "Nothing to be done" in snakemake(folder, CONFIG).stdout


def test_the_tables_hold_the_policys_known_behaviour(folder):
    ablation = pd.read_csv(folder / "results/tables/ablation.csv")
    assert ",".join(ablation) == "policy,condition,task,episodes,successes,prompted_successes,ci_low,ci_high"
    assert set(ablation["policy"]) == {"'" + AWKWARD_NAME}
    totals = ablation[ablation["task"] == "all"].set_index("condition")
    assert totals["episodes"].to_dict() == dict.fromkeys(CONDITIONS, 3)
    assert totals.loc["original", "successes"] == 3
    assert (totals.loc["wrong", "successes"], totals.loc["wrong", "prompted_successes"] >= 2) == (0, True)

    verdicts = pd.read_csv(folder / "results/tables/verdicts.csv")
    assert ",".join(verdicts) == "study,policy,claim,verdict,estimate,ci_low,ci_high,reason"
    assert set(verdicts["study"]) == {"ablation", "progress", "manifold", "steering"}
    assert verdicts.set_index("claim").loc["remaining is decodable", "verdict"] == "supported"


def test_the_python_api_gives_the_workflows_numbers(folder):
    (dataset,) = map(xr.open_zarr, folder.glob("results/activations/small/*/backbone.action.prefill.zarr"))
    decoding = pd.read_csv(folder / "results/tables/small/progress/decoding.csv").query("reader == 'probe'")
    assert vlascope.fit_probe(dataset)["r2"].to_numpy() == pytest.approx(decoding["estimate"], abs=1e-5)
    dimension = pd.read_csv(folder / "results/tables/small/manifold/dimension.csv").set_index(["layer", "estimator"])
    found = vlascope.intrinsic_dimension(dataset.sel(layer=3))
    assert float(found) == pytest.approx(dimension.loc[(3, "TwoNN"), "estimate"], rel=1e-4)


@pytest.mark.parametrize("study", ["ablation", "progress", "manifold", "steering"])
def test_each_figure_names_its_checkpoint(folder, study):
    assert AWKWARD_NAME in pypdf.PdfReader(folder / f"results/figures/{study}.pdf").pages[0].extract_text()


def test_each_condition_has_a_video_with_a_frame_for_each_step(folder):
    episodes = pd.read_csv(folder / "results/tables/small/ablation/episodes.csv").groupby("condition").first()
    for condition in CONDITIONS:
        with av.open(folder / f"results/videos/small/ablation/{condition}.mp4") as video:
            assert video.streams.video[0].average_rate == 30
            frames = [frame.to_ndarray(format="gray")[:128].astype(int) for frame in video.decode(video=0)]
        assert len(frames) == episodes.loc[condition, "steps"] + 1
        assert abs(frames[0] - frames[-1]).mean() > 2


def test_a_steering_target_from_config_runs_in_closed_loop_on_episodes_that_nothing_was_fitted_on(folder):
    tables, store = folder / "results/tables/small/steering", vlascope.EpisodeStore(folder / "results/store")
    arms = pd.read_csv(tables / "closed_loop.csv").set_index("arm")
    assert arms.loc["steered", "estimate"] > 0.1 > -0.1 > arms.loc["opposite sign", "estimate"]
    assert abs(arms.loc["no edit", "estimate"]) < 0.01

    (edit,) = vlascope.load_edits(tables / "edits/lift.npz")
    steered = pd.read_csv(tables / "episodes.csv", dtype={"episode": str}).query("arm == 'steered'")
    for record in map(store.read, steered["episode"]):
        assert role_of(record.key) == "test"
        in_window = (record.query_steps >= 8) & (record.query_steps < 24)
        assert record.edits["landed"][:, 0] == pytest.approx(edit.dose * in_window, abs=1e-5)
    with av.open(folder / "results/videos/small/steering/lift.mp4") as video:
        frames = [frame.to_ndarray(format="gray").astype(int) for frame in video.decode(video=0)]
    differences = [abs(frame[:128, :128] - frame[:128, 128:]).mean() for frame in frames]
    assert differences[24] > differences[0] + 0.3  # the same start, and then apart


def test_snakemakes_own_views_work(folder):
    assert "extract" in snakemake(folder, CONFIG, "--rulegraph").stdout
    snakemake(folder, CONFIG, "--report", "report.html")
    assert "manifold.pdf" in (folder / "report.html").read_text()


def test_a_policy_that_never_succeeds_gets_figures_and_inconclusive_verdicts(tmp_path):
    studies = {study: {"episodes": 1} for study in ("ablation", "progress", "manifold")}
    experiment = {"checkpoint": MINI, "world": {"name": "libero", "max_steps": 9}, "tasks": [0], "studies": studies}
    targets = [f"results/figures/{study}.pdf" for study in studies]
    snakemake(tmp_path, {"experiments": {"brief": experiment}}, *targets, "results/tables/verdicts.csv")
    assert set(pd.read_csv(tmp_path / "results/tables/verdicts.csv")["verdict"]) == {"inconclusive"}


@pytest.mark.parametrize(
    ("config", "environment", "message"),
    [
        ({"vidoes": {}}, {}, "Did you mean 'videos'?"),
        ({"checkpoint": "./gone"}, {}, "Give the folder that holds config.json"),
        ({}, {"__EGL_VENDOR_LIBRARY_FILENAMES": str(ROOT / "no-driver.json"), "MUJOCO_GL": "egl"}, "apt-get install"),
        ({}, {"MUJOCO_GL": "crayons"}, "cannot render with MUJOCO_GL=crayons"),
    ],
    ids=["key", "checkpoint", "driver", "backend"],
)
def test_what_cannot_run_stops_before_any_job(tmp_path, config, environment, message):
    run = snakemake(tmp_path, config, check=False, **environment)
    assert run.returncode
    assert message in run.stdout
    assert "Traceback" not in run.stdout
    assert not (tmp_path / "results" / "logs").exists()
