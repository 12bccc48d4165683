"""The whole workflow in real LIBERO, on a small sample."""

import copy
import html
import re
import shutil

import av
import numpy as np
import pandas as pd
import pypdf
import pytest
from support import MINI, ROOT
from support.docs import run_python
from support.snakemake import receipts, snakemake

import vlascope
from vlascope.analysis.folds import role_of
from vlascope.errors import StoreError
from vlascope.figures.descriptions import DESCRIPTIONS
from vlascope.policies.sources import BUNDLED

AWKWARD_NAME = "=it's $HOME {a} $x$"
CONDITIONS = ["original", "paraphrase", "blank", "no_prompt", "wrong"]
FIGURES = ["ablation", "progress", "counterfactual", "steerability", "alarms", "manifold", "steering"]
PROGRESS = {
    "episodes": 5,
    "captures": [{"layers": [1, 3, 5]}],
    "interruptions": {"episodes": 2, "pause": 16, "setback": 8},
    "steerability": {"frames": 1, "doses": [1]},
    "alarms": {"episodes": 2, "alpha": 0.2, "perturbations": {"occlusion": 0.9, "camera_shift": 0.2}},
}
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
        "libero": {
            "checkpoint": AWKWARD_NAME,
            "world": {"name": "libero", "max_steps": 96},
            "tasks": [1, 6, 7, 8],
            "studies": {
                "ablation": {"episodes": 1},
                "progress": PROGRESS,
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
    assert len(store.ids()) == 20
    assert not (results / "videos").exists()


def test_no_episode_ran_twice_and_a_second_run_does_nothing(folder):
    blocks = [receipt for receipt in receipts(folder).values() if receipt["function"].endswith(":run_block")]
    assert sum(block["simulated"] for block in blocks) == 20 + 16 + 4 + 8
    assert "Nothing to be done" in snakemake(folder, CONFIG).stdout


def test_the_tables_hold_the_policys_known_behaviour(folder):
    ablation = pd.read_csv(folder / "results/tables/ablation.csv")
    assert ",".join(ablation) == "policy,condition,task,episodes,successes,prompted_successes,ci_low,ci_high"
    assert set(ablation["policy"]) == {"'" + AWKWARD_NAME}
    totals = ablation[ablation["task"] == "all"].set_index("condition")
    assert totals["episodes"].to_dict() == dict.fromkeys(CONDITIONS, 4)
    assert totals.loc["original", "successes"] == 4
    assert (totals.loc["wrong", "successes"], totals.loc["wrong", "prompted_successes"] >= 2) == (0, True)

    verdicts = pd.read_csv(folder / "results/tables/verdicts.csv")
    assert ",".join(verdicts) == "study,policy,claim,verdict,estimate,ci_low,ci_high,reason,control,margin"
    assert set(verdicts["study"]) == {"ablation", "progress", "manifold", "steering"}
    assert verdicts.set_index("claim").loc["remaining is decodable", "verdict"] == "supported"


def test_the_python_api_gives_the_workflows_numbers(folder):
    dataset = vlascope.Results(folder / "results").activations("libero", "progress")
    decoding = pd.read_csv(folder / "results/tables/libero/progress/decoding.csv").query("reader == 'probe'")
    assert vlascope.fit_probe(dataset)["r2"].to_numpy() == pytest.approx(decoding["estimate"], abs=1e-5)
    dimension = pd.read_csv(folder / "results/tables/libero/manifold/dimension.csv").set_index(["layer", "estimator"])
    found = vlascope.intrinsic_dimension(dataset.sel(layer=3))
    assert float(found) == pytest.approx(dimension.loc[(3, "TwoNN"), "estimate"], rel=1e-4)


def test_the_docs_python_examples_run(folder):
    checks = """
assert plain.success and np.abs(steered.actions[:8] - plain.actions[:8]).max() > 0.01
assert "States of the arm" in figure.get_suptitle() and "$HOME" in figure.get_suptitle()
"""
    run_python(folder, "docs/python.md", "docs/steering.md", then=checks)
    assert np.load(folder / "carry.npy").shape == (128,)
    assert (folder / "manifold.png").stat().st_size > 50_000


def test_results_are_read_probed_and_drawn_without_a_simulator_or_snakemake(folder):
    program = """
import sys
sys.modules.update(dict.fromkeys(["libero", "robosuite", "mujoco", "crafter", "snakemake", "transformers"]))
import vlascope
assert "numpy" not in sys.modules
results = vlascope.Results()
print(vlascope.fit_probe(results.activations("libero", "steering").sel(layer=[4]))["r2"].item())
results.figure("libero", "ablation").savefig("ablation.svg")
"""
    assert float(run_python(folder, then=program)) > 0.5
    results = vlascope.Results(folder / "results")
    with pytest.raises(StoreError, match="tokens='action'"):
        results.activations("libero", "progress", tokens="wrist")
    with pytest.raises(StoreError, match="It has: libero/ablation"):
        results.table("libero", "progres", "verdicts")


def test_the_report_has_every_verdict_figure_and_video_and_the_rules_that_ran(folder):
    page = html.unescape((folder / "results/index.html").read_text("utf-8"))
    for row in pd.read_csv(folder / "results/tables/verdicts.csv").itertuples():
        assert re.search(rf">{row.verdict}</td>\s*<td>{re.escape(row.claim)}\s*<div[^>]*>{re.escape(row.reason)}", page)
    assert (page.count("<img "), page.count("<video ")) == (len(FIGURES), len(CONDITIONS) + 1)
    copies = {"tables", "merged_table", "figure", "first_figure", "page", "first_page", "videos", "index"}
    ran = {path.name for path in (folder / "results/logs").iterdir()}
    assert set(re.findall(r">(\w+)</text>", page)) == ran - copies


@pytest.mark.parametrize("study", FIGURES)
def test_each_figure_names_its_checkpoint(folder, study):
    assert AWKWARD_NAME in pypdf.PdfReader(folder / f"results/figures/{study}.pdf").pages[0].extract_text()


def test_each_condition_has_a_video_with_a_frame_for_each_step(folder):
    episodes = pd.read_csv(folder / "results/tables/libero/ablation/episodes.csv").groupby("condition").first()
    for condition in CONDITIONS:
        with av.open(folder / f"results/videos/libero/ablation/{condition}.mp4") as video:
            assert video.streams.video[0].average_rate == 30
            frames = [frame.to_ndarray(format="gray")[:128].astype(int) for frame in video.decode(video=0)]
        assert len(frames) == episodes.loc[condition, "steps"] + 1
        assert abs(frames[0] - frames[-1]).mean() > 2


def test_a_steering_target_from_config_runs_in_closed_loop_on_episodes_that_nothing_was_fitted_on(folder):
    tables, store = folder / "results/tables/libero/steering", vlascope.EpisodeStore(folder / "results/store")
    arms = pd.read_csv(tables / "closed_loop.csv").set_index("arm")
    assert arms.loc["steered", "estimate"] > 0.1 > -0.1 > arms.loc["opposite sign", "estimate"]
    assert abs(arms.loc["no edit", "estimate"]) < 0.01

    (edit,) = vlascope.load_edits(tables / "edits/lift.npz")
    steered = pd.read_csv(tables / "episodes.csv", dtype={"episode": str}).query("arm == 'steered'")
    for record in map(store.read, steered["episode"]):
        assert role_of(record.key) == "test"
        in_window = (record.query_steps >= 8) & (record.query_steps < 24)
        assert record.edits["landed"][:, 0] == pytest.approx(edit.dose * in_window, abs=1e-5)
    with av.open(folder / "results/videos/libero/steering/lift.mp4") as video:
        frames = [frame.to_ndarray(format="gray").astype(int) for frame in video.decode(video=0)]
    differences = [abs(frame[:128, :128] - frame[:128, 128:]).mean() for frame in frames]
    assert differences[24] > differences[0] + 0.3  # the same start, and then apart


def test_each_level_and_the_alarm_has_a_verdict(folder):
    verdicts = pd.read_csv(folder / "results/tables/verdicts.csv").query("study == 'progress'")
    for start in ("level 1", "level 2", "level 3", "the alarm works", "the probe follows advancement"):
        assert np.isfinite(verdicts.loc[verdicts["claim"].str.startswith(start), "estimate"].item())


def test_the_saved_alarm_gives_the_studys_scores_in_a_users_own_loop(folder, mini):
    alarm = vlascope.load_alarm(folder / "results/tables/libero/alarms/alarm.npz")
    store = vlascope.EpisodeStore(folder / "results/store")
    records = {name: store.read(name) for name in store.ids()}
    name, record = next(
        (name, record)
        for name, record in records.items()
        if record.perturbation.get("kind") == "occlusion" and role_of(record.key) == "test"
    )
    prompt, frames = record.prompt["text"], store.read_frames(name, mini.checkpoint.view)
    scores = []
    for query, step in enumerate(record.query_steps):
        observation = {key: each[step] for key, each in record.sensors.items()} | {
            key: each[query] for key, each in frames.items()
        }
        _, (mean,) = mini.act_and_read([observation], [prompt], alarm.probe.site)
        scores.append(alarm.score(mean, step, prompt))
    traces = pd.read_csv(folder / "results/tables/libero/alarms/traces.csv").query("kind == 'occlusion'")
    trace = traces[(traces["task"] == record.key.task) & (traces["initial_state"] == record.key.initial_state)]
    assert scores == pytest.approx(trace["score"].tolist(), abs=1e-3)


@pytest.mark.parametrize(
    ("change", "rules"),
    [
        ({"alarms": PROGRESS["alarms"] | {"alpha": 0.3}}, {"analyse"}),
        ({"margin": 0.2, "parts": ["interruptions", "counterfactual", "alarms"]}, {"analyse", "contrastive"}),
    ],
    ids=["the alarm's level", "a probe setting"],
)
def test_refitting_loads_no_policy_and_starts_no_simulator(folder, change, rules):
    config = copy.deepcopy(CONFIG)
    config["experiments"]["libero"]["studies"]["progress"] |= change
    planned = set(re.findall(r"^(?:local)?rule (\w+):", snakemake(folder, config, "-n").stdout, re.MULTILINE))
    assert planned - {"draw", "tables", "merged_table", "figure", "first_figure", "index", "all"} == rules


def test_snakemakes_own_views_work(folder):
    assert "extract" in snakemake(folder, CONFIG, "--rulegraph").stdout
    snakemake(folder, CONFIG, "--report", "report.html")
    report = (folder / "report.html").read_text()
    for study in FIGURES:
        assert f"{study}.pdf" in report
        assert DESCRIPTIONS[study].legend[:9] in report


def test_a_policy_that_never_succeeds_gets_figures_and_inconclusive_verdicts(tmp_path):
    studies = {study: {"episodes": 1} for study in ("ablation", "progress", "manifold")}
    studies["progress"] |= {"baselines": [], "alarms": {"perturbations": {"noise": 0.1}}}
    experiment = {"checkpoint": MINI, "world": {"name": "libero", "max_steps": 9}, "tasks": [0], "studies": studies}
    targets = [f"results/figures/{study}.pdf" for study in FIGURES[:-1]]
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
