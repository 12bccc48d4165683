"""The whole study on a policy whose wiring is known, and its error rate when there is nothing to find."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import MINI
from support.planted import WIDTH

import vlascope
from vlascope.analysis.effects import mean_effect
from vlascope.analysis.typical import median_place
from vlascope.errors import DataError
from vlascope.studies.steering import arms
from vlascope.studies.steering.claims import judge_closed_loop, judge_offline
from vlascope.studies.steering.directions import _from_file, random_direction
from vlascope.workflow.plan import Plan

FORWARD = {"direction": {"label": "forward"}, "outcome": "forward"}
TARGETS = {
    "causal": FORWARD,
    "unused": {"direction": {"label": "height", "method": "probe"}, "outcome": "forward"},
    "backward": {**FORWARD, "decrease": True, "doses": [-0.5], "together": True},
    "clamped": {**FORWARD, "edit": "clamp", "band": [0.4, 0.4]},
    "erased": {**FORWARD, "edit": "erase", "outcome": "speed", "decrease": True},
    "patched": {**FORWARD, "edit": "patch"},
    "slid": {"direction": {"label": "phase", "toward": "late"}, "outcome": "forward", "edit": "slide", "by": 0.5},
    "from-file": {"direction": {"file": "unit.npy"}, "outcome": "forward"},
    "fed-back": {**FORWARD, "feedback": {"signal": "read_out", "target": 9}, "tasks": [0]},
    "too-late": {**FORWARD, "window": {"start": 100, "stop": 200}},
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """Runs the plan's jobs in this process, and gives the study's tables."""
    folder, home = tmp_path_factory.mktemp("planted"), os.getcwd()  # noqa: PTH109
    experiment = {
        "checkpoint": {"name": MINI, "family": "support.planted:Planted"},
        "world": {"name": "support.toy:Toy"},
        "studies": {"steering": {"episodes": 30, "frames": 4, "margin": 0.25, "targets": TARGETS}},
    }
    os.chdir(folder)
    try:
        np.save("unit.npy", np.eye(WIDTH)[0])
        plan = Plan({"experiments": {"toy": experiment}, "compute": {"device": "cpu", "batch": 32}})

        def make(output):
            if not output.exists():
                for needed in plan.jobs[output].inputs:
                    make(needed)
                plan.jobs[output].run()

        tables, figure = (
            plan.jobs.copies[Path(f"results/{path}")].source for path in ("tables/toy/steering", "figures/steering.pdf")
        )
        make(figure)
    finally:
        os.chdir(home)
    tables = folder / tables
    return {path.stem: pd.read_csv(path) for path in tables.glob("*.csv")} | {"folder": tables}


def verdicts_of(found, target):
    return found["verdicts"].set_index("claim").filter(regex=f"^{target} ", axis=0)["verdict"].tolist()


def test_a_causal_feature_is_supported_and_a_readable_but_unused_one_refuted(found):
    assert verdicts_of(found, "causal") == ["supported", "supported"]
    assert verdicts_of(found, "unused") == ["refuted", "refuted"]
    for target, unit in {"causal": 0, "unused": 1}.items():  # both were read correctly
        direction = vlascope.load_edits(found["folder"] / f"edits/{target}.npz")[0].operation.direction
        assert direction[unit] > 0.9 * np.linalg.norm(direction)


@pytest.mark.parametrize("target", ["backward", "clamped", "erased", "from-file", "fed-back"])
def test_each_kind_of_edit_is_set_up_from_config_and_works_on_the_causal_feature(found, target):
    assert verdicts_of(found, target)[0] == "supported"
    assert found["closed_loop"].set_index(["target", "arm"]).loc[(target, arms.STEERED), "ci_low"] > 0.25


def test_a_patch_and_a_slide_land(found):
    steered = found["closed_loop"].query("arm == 'steered'").set_index("target")
    assert steered.loc[["patched", "slid"], "landed"].min() > 0.01
    assert steered.loc["patched", "outcome"] > 0.05  # its donor was the episode that went furthest forward


def test_a_target_whose_window_no_episode_reaches_is_inconclusive(found):
    assert verdicts_of(found, "too-late") == ["inconclusive", "inconclusive"]


def test_the_controls_are_there_by_default_and_matched_in_size(found):
    offline = found["offline"].query("target == 'causal'")
    counts = {arms.ZERO: 1, arms.STEERED: 1, arms.OPPOSITE: 1, arms.PATCH: 1} | dict.fromkeys(arms.RANDOM.values(), 19)
    assert offline["arm"].value_counts().to_dict() == counts
    sizes = offline.loc[~offline["arm"].isin([arms.ZERO, arms.PATCH]), "landed"]
    assert sizes.to_numpy() == pytest.approx(sizes.mean(), rel=1e-4)
    closed = found["closed_loop"].query("target == 'causal'").set_index("arm")["estimate"]
    assert set(closed.index) == {*counts, arms.UNEDITED} - {arms.PATCH}
    assert closed[arms.OPPOSITE] < 0 == closed[arms.UNEDITED]


def test_random_directions_have_the_covariance_that_they_claim():
    rng = np.random.default_rng(0)
    activations = (rng.normal(size=(500, 3)) * [10, 1, 0.1] + 50).astype(np.float32)
    for kind, expected in {"isotropic": [1, 1, 1], "covariance": [1, 0.1, 0.01]}.items():
        spread = np.std([random_direction(kind, activations, seed) for seed in range(2000)], axis=0)
        assert spread / spread[0] == pytest.approx(expected, rel=0.15)


def simulated(rng, effect, episodes):
    """Every arm's effect differs by task, and noisily by episode. Random directions differ among themselves."""
    keys = pd.DataFrame({"task": np.arange(episodes) % 2, "initial_state": np.arange(episodes)})
    by_task = np.where(keys["task"], 0.3, -0.3)
    means = [(arms.STEERED, 0, effect), (arms.PATCH, 0, 5)]
    means += [(arm, number, rng.normal(0, 0.1)) for arm in arms.RANDOM.values() for number in range(19)]
    rows = [(arm, number, mean + by_task + 0.3 * rng.standard_t(5, episodes)) for arm, number, mean in means]
    table = pd.concat([keys] * len(rows), ignore_index=True)
    arm, direction, effects = zip(*rows, strict=True)
    return table.assign(
        arm=np.repeat(arm, episodes), direction=np.repeat(direction, episodes), effect=np.ravel(effects)
    )


@pytest.mark.parametrize("episodes", [4, 20])
@pytest.mark.parametrize("effect", [0, 0.1], ids=["nothing", "just the margin"])
def test_false_support_stays_below_the_stated_level(effect, episodes):
    runs = (simulated(np.random.default_rng(seed), effect, episodes) for seed in range(300))
    assert np.mean([judge_offline("null", run, margin=0.1, alpha=0.05).verdict == "supported" for run in runs]) <= 0.05


def test_a_direction_that_is_itself_random_is_seldom_supported():
    def run(seed):
        test, rng = simulated(np.random.default_rng(seed), 0, 20), np.random.default_rng([seed, 1])
        return test.assign(effect=test["effect"] + rng.normal(size=40)[test.groupby(["arm", "direction"]).ngroup()])

    assert (
        np.mean([judge_offline("chance", run(seed), 0.1, 0.05).verdict == "supported" for seed in range(200)]) <= 0.05
    )


def test_a_goal_that_the_policy_cannot_meet_when_told_to_refutes_nothing():
    test = simulated(np.random.default_rng(0), 0, 60)
    never = test[test["arm"] == arms.STEERED].assign(outcome=0.0, success=0)
    for told, verdict in [(0.0, "inconclusive"), (1.0, "refuted")]:
        episodes = pd.concat([never, never.assign(arm=arms.ZERO), never.assign(arm=arms.TOLD, outcome=told)])
        assert judge_closed_loop("task", episodes, True, test, 0.1, 0.05).verdict == verdict


def test_a_real_effect_is_found_and_one_that_any_direction_has_is_not():
    test = simulated(np.random.default_rng(0), 1, 20)
    assert judge_offline("real", test, 0.1, 0.05).verdict == "supported"
    test.loc[test["arm"] == arms.RANDOM["covariance"], "effect"] += 1
    assert judge_offline("damage", test, 0.1, 0.05).verdict != "supported"

    steered = test[test["arm"] == arms.STEERED].assign(success=0)
    episodes = pd.concat([steered, steered.assign(arm=arms.ZERO, effect=0.0, success=1)])
    verdict = judge_closed_loop("damage", episodes, False, test, 0.1, 0.05)
    assert (verdict.verdict, verdict.ci_low > 0.1) == ("inconclusive", True)
    assert "succeeds in 0/20 episodes, and in 20/20 at zero dose" in verdict.reason


def test_an_effects_interval_covers_the_truth_with_two_episodes_a_task():
    rng, tasks = np.random.default_rng(0), np.repeat(np.arange(3), 2)
    intervals = np.array([mean_effect(tasks - 1 + rng.normal(size=6), tasks).interval(0.05) for _ in range(600)])
    assert ((intervals[:, 0] < 0) & (intervals[:, 1] > 0)).mean() >= 0.94


def test_episodes_that_all_agree_still_leave_an_interval():
    low, high = mean_effect(np.full(8, 2.0), np.zeros(8)).interval(0.05)
    assert (low, high - 2) == pytest.approx((2 * vlascope.wilson(8, 8)[0], 2 - low))


def test_the_typical_episode_is_the_first_with_the_median_effect():
    assert median_place([9, 2, 0, 2, 5, 1]) == 1


def test_a_file_with_only_some_layers_is_refused(tmp_path):
    vectors, site = np.eye(6, 8), vlascope.Site("backbone", 3, "action")
    np.save(tmp_path / "all.npy", vectors)
    np.save(tmp_path / "some.npy", vectors[2:])
    np.testing.assert_array_equal(_from_file(tmp_path / "all.npy", site, 6, 8), vectors[3])
    with pytest.raises(DataError, match="every layer"):
        _from_file(tmp_path / "some.npy", site, 6, 8)
