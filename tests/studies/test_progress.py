"""Each level of the progress study, on data whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import roc_auc_score
from support import MINI
from support.datasets import as_dataset, drift, remaining
from support.toy import Toy

import vlascope
from vlascope import ReadOut, Site
from vlascope.analysis import detectors
from vlascope.analysis.auroc import auroc
from vlascope.analysis.contrastive import fit_l1
from vlascope.analysis.decoding import judge_decoding
from vlascope.analysis.folds import role_of
from vlascope.errors import TooFewEpisodesError
from vlascope.store.monitors import Probe
from vlascope.studies.arms import Sample
from vlascope.studies.progress import alarm_report, arms, counterfactual, injection, names, splits, time_or_state
from vlascope.studies.progress.alarms import Scorer
from vlascope.studies.progress.design import Steerability
from vlascope.studies.progress.steerability import judge_steerable
from vlascope.worlds.libero.world import Libero

EPISODES, STEPS, TASKS, WIDTH = 100, 12, 5, 16
LEFT = remaining(EPISODES, STEPS)
TASK = np.repeat(np.arange(EPISODES) % TASKS, STEPS)


def level_1(dataset, target="remaining", **baselines):
    rivals = {name: vlascope.fit_probe(each, target) for name, each in baselines.items()}
    return judge_decoding(dataset, vlascope.fit_probe(dataset, target), 0.1, baselines=rivals, overall="level 1")[
        0
    ].verdict


def uneven_progress(rng):
    """Mostly time, but each episode runs ahead and falls behind in its own way."""
    return LEFT + 0.2 * drift(rng, EPISODES, STEPS, 1, 0.8)[:, 0]


def with_units(rng, *units):
    return np.c_[np.stack(units, axis=1), drift(rng, EPISODES, STEPS, WIDTH, 0.5)]


def test_a_clock_alone_does_not_pass_level_1_nor_does_what_the_pixels_give():
    rng = np.random.default_rng(0)
    label = uneven_progress(rng)
    clock, state = (as_dataset([with_units(rng, unit)], EPISODES, y=label) for unit in (LEFT, label))
    assert level_1(clock, "y") == "refuted"
    assert level_1(as_dataset([with_units(rng, LEFT)], EPISODES, remaining=LEFT)) != "supported"
    assert level_1(state, "y", pixels=clock) == "supported"
    assert level_1(state, "y", pixels=state) != "supported"


def test_a_code_of_each_tasks_own_fails_on_held_out_tasks():
    rng = np.random.default_rng(1)
    dataset = as_dataset([with_units(rng, *(LEFT * (task == TASK) for task in range(TASKS)))], EPISODES, remaining=LEFT)
    assert vlascope.fit_probe(dataset)["r2"] > 0.99
    assert vlascope.fit_probe(dataset, hold_out="tasks")["r2"] < 0.05


def test_the_l1_probe_equals_scikit_learns_median_regression_despite_outliers():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(900, 6)) @ rng.normal(size=(6, 6)) * [1, 10, 0.1, 1, 1, 1] + 4
    y = x @ rng.normal(size=6) + rng.laplace(0, 0.2, 900) + 15 * (rng.random(900) < 0.1)
    (ours,) = fit_l1(x, y, np.arange(900) % 4)
    theirs = QuantileRegressor(alpha=0).fit(x, y).predict(x)
    assert np.abs(ours(x) - y).mean() < 1.03 * np.abs(theirs - y).mean()
    assert abs(np.median(ours(x) - y)) < 0.05  # least squares would be 1.5 off


def prompted_datasets(language_unit, falls_to=1):
    """Unit 0 sees progress whatever the prompt. Unit 1, if there, is noisier and starts again under another task.

    Each prompt also leaves a mark of its own.
    """
    rng = np.random.default_rng(3)
    label, marks = uneven_progress(rng), rng.normal(size=(2 * TASKS, WIDTH + 2))
    held_out = np.array(
        [role_of(vlascope.EpisodeKey(e % TASKS, e // TASKS)) == "test" for e in range(EPISODES)]
    ).repeat(STEPS)
    other = (TASK + np.where(held_out, 2, 1) * rng.choice([-1, 1], EPISODES).repeat(STEPS)) % TASKS
    blur, rest = rng.normal(0, 0.1, len(label)), with_units(rng, label, 0 * label)
    marks[:, :2] = 0

    def under(prompt, progress):
        activations = rest + marks[prompt]
        activations[:, 1] = language_unit * progress + blur
        return as_dataset([activations], EPISODES, TASKS, y=label)

    return under(TASK, label), {
        "other_task": under(other, falls_to + 0 * label),
        "paraphrase": under(TASK + TASKS, label),
    }


def test_a_vision_only_signal_passes_level_1_and_fails_level_2():
    own, prompted = prompted_datasets(language_unit=0)
    assert level_1(own, "y") == "supported"
    found = counterfactual.examine(counterfactual.Pairs(own, prompted, "y", "cpu"), [0.3, 3], margin=0.25)
    assert found.verdicts[0].verdict == "refuted"
    assert found.verdicts[1].verdict != "supported"


def test_contrastive_retraining_finds_a_planted_signal_that_depends_on_language():
    found = counterfactual.examine(
        counterfactual.Pairs(*prompted_datasets(language_unit=1), "y", "cpu"), [0.3, 3], 0.25
    )
    assert [verdict.verdict == "supported" for verdict in found.verdicts] == [True, False]
    table = found.tables["trade_off"].set_index(["picked_as", "measure"])["estimate"]
    assert table["contrastive", "other_task"] > 0.8 > 0.1 > table["plain", "other_task"]
    assert table["plain", "r2"] > table["contrastive", "r2"] > 0.7


def test_a_signal_that_is_only_lost_under_another_instruction_does_not_pass_level_2():
    pairs = counterfactual.Pairs(*prompted_datasets(language_unit=1, falls_to=LEFT.mean()), "y", "cpu")
    assert counterfactual.examine(pairs, [0.3], 0.1).verdicts[0].verdict != "supported"


def test_instruction_pairs_are_held_out_and_never_move_the_same_object():
    sample = Sample(Libero(), tuple(range(10)), 0, {})
    texts, pairs = [task.instruction for task in Libero().tasks], {True: set(), False: set()}
    for trial, prompt in arms.counterfactual_prompts(sample, sample.trials("original", 50))["other_task"].items():
        pairs[role_of(trial.key) == "test"].add(frozenset([trial.key.task, texts.index(prompt.text)]))
    assert not pairs[True] & pairs[False]
    assert set().union(*pairs[True]) == set().union(*pairs[False]) == set(range(10))
    assert not [pair for pair in pairs[True] | pairs[False] if pair <= {1, 3, 4, 8} or pair == {2, 9}]


def test_an_instruction_is_never_swapped_for_itself():
    sample = Sample(vlascope.load_world("crafter"), (1, 2, 4, 5), 0, {})
    swaps = arms.counterfactual_prompts(sample, sample.trials("original", 20))["other_task"]
    assert swaps
    assert all(prompt != trial.prompt for trial, prompt in swaps.items())


def test_a_pair_of_instructions_is_held_out_in_every_scene_that_shares_it():
    world, pairs = vlascope.load_world("crafter"), {True: set(), False: set()}
    sample = Sample(world, tuple(range(len(world.tasks))), 0, {})
    for trial, prompt in arms.counterfactual_prompts(sample, sample.trials("original", 20))["other_task"].items():
        pairs[role_of(trial.key) == "test"].add(frozenset([trial.prompt.text, prompt.text]))
    assert all(pairs.values())
    assert not pairs[True] & pairs[False]


def test_a_label_that_never_varies_is_untestable():
    own, prompted = prompted_datasets(language_unit=1)
    own["y"] = own["y"] * 0
    with pytest.raises(TooFewEpisodesError, match="never varies"):
        counterfactual.Pairs(own, prompted, "y", "cpu")
    with pytest.raises(TooFewEpisodesError, match="never varies"):
        splits.best_probe(own, splits.steps_with_roles(own, "y"), "y", "cpu")


@pytest.mark.parametrize(("state", "time"), [(0, 0), (0, 0.5), (0.7, 0.1)])
def test_a_read_out_that_shrinks_to_the_mean_does_not_lean_to_the_state(state, time):
    t = np.tile(np.arange(STEPS), EPISODES)
    steps = pd.DataFrame({"kind": "pause", "task": TASK, "initial_state": np.arange(len(t)) // STEPS, "t": t})
    steps = steps.assign(time=0.4 - t / 30, state=0.5 + np.random.default_rng(0).normal(0, 0.1, len(t)))
    reading = 0.5 + state * (steps["state"] - 0.5) + time * (steps["time"] - 0.5)
    assert time_or_state._leaning(steps, reading).mean() == pytest.approx(state - time, abs=1e-6)


@pytest.mark.parametrize(("follows", "verdict"), [("state", "supported"), ("time", "refuted")])
def test_interruptions_tell_a_probe_of_the_state_from_a_probe_of_time(follows, verdict):
    rng, t = np.random.default_rng(4), np.tile(np.arange(STEPS), EPISODES)
    paused = (t - np.clip(t - 3, 0, 5)) / STEPS

    def dataset(advancement):
        unit = advancement if follows == "state" else t / STEPS
        activations = with_units(rng, unit + rng.normal(0, 0.02, len(t)))
        return as_dataset([activations], EPISODES, remaining=LEFT, advancement=advancement, since=t - 3)

    tables, found = time_or_state.follow(dataset(t / STEPS), {"pause": dataset(paused)}, "remaining", 0.1, "cpu")
    assert found.verdict == verdict
    assert tables["leaning"]["leaning"].mean() == pytest.approx(1 if follows == "state" else -1, abs=0.1)


class Recording:
    """Stands in for `Recorded`: episodes of a policy whose unit 0 is what remains, and sets its action."""

    world = Toy

    def __init__(self):
        episode, t = np.divmod(np.arange(EPISODES * STEPS), STEPS)
        keys = [vlascope.EpisodeKey(int(each) % TASKS, int(each) // TASKS) for each in episode]
        columns = {"episode": episode, "task": TASK, "initial_state": episode // TASKS, "remaining": LEFT, "t": t}
        self.steps = pd.DataFrame(columns | {"role": [*map(role_of, keys)]})
        self.fit = self.steps[self.steps["role"] == "fit"]
        self.hidden = with_units(np.random.default_rng(5), LEFT, 0 * LEFT).astype(np.float32)
        self.actions = self.hidden[:, [0] * 7]

    def activations(self, _site):
        return self.hidden

    def queries(self, steps):
        return vlascope.as_queries([{"hidden": self.hidden[index]} for index in steps.index], ["go"] * len(steps))


# Where only the skip path carries it, patching computes nothing either, so there is no positive control to refute by.
@pytest.mark.parametrize(("later_unit", "verdict"), [(0, "inconclusive"), (1, "supported")], ids=["skip", "computed"])
def test_a_read_out_that_only_the_skip_path_moves_is_not_called_steerable(later_unit, verdict):
    policy = vlascope.load_policy(MINI, family="support.planted:Copier")
    probes = [
        Probe("copier", Site("backbone", layer, "all"), "remaining", ReadOut(np.eye(WIDTH + 2)[unit]))
        for layer, unit in enumerate([0, later_unit])
    ]
    test = injection.examine(policy, Recording(), probes, 0, Steerability(step=0.25, doses=(1,), frames=2), 64)["test"]
    steered = test[test["arm"] == "steered"][["effect", "read_out", "computed"]].mean()
    assert steered.tolist() == pytest.approx([1, 1, later_unit], abs=1e-3)
    assert judge_steerable(test, 0.25).verdict == verdict


def test_the_false_alarm_rate_holds_at_twenty_calibration_episodes():
    scores = np.random.default_rng(6).normal(size=(20_000, 21))
    rate = np.mean([row[20] > vlascope.alarm_threshold(row[:20], alpha=0.05) for row in scores])
    assert 0.04 < rate <= 0.05
    assert np.mean(scores[:, 20] > np.quantile(scores[:, :20], 0.95, axis=1)) > 0.08  # the trap


def test_too_few_calibration_episodes_are_refused():
    assert vlascope.alarm_threshold(range(19), 0.05) == 18
    with pytest.raises(TooFewEpisodesError, match="at least 19 calibration episodes, and there are 18"):
        vlascope.alarm_threshold(range(18), 0.05)


def test_auroc_equals_scikit_learns_and_a_hard_task_does_not_pass_for_a_fault():
    rng = np.random.default_rng(7)
    bad = rng.random(200) < 0.3
    episodes = pd.DataFrame(
        {"task": 0, "initial_state": range(200), "bad": bad, "score": (bad + rng.normal(size=200)).round()}
    )
    assert auroc(episodes).estimate == pytest.approx(roc_auc_score(bad, episodes["score"]))
    hard = bad | (rng.random(200) < 0.1)
    assert auroc(episodes.assign(task=hard, score=hard * 1.0)).estimate == 0.5


@pytest.mark.parametrize("kind", ["mlp", "lstm"])
def test_a_supervised_detector_learns_a_planted_fault(kind):
    rng, bad = np.random.default_rng(8), np.arange(120) % 3 == 0
    episodes = [rng.normal(size=(rng.integers(6, 10), 8)) + 2 * wrong * np.eye(8)[2] for wrong in bad]
    detector = detectors.supervised(kind, episodes[:60], bad[:60])
    assert roc_auc_score(bad[60:], [detector(each)[-1] for each in episodes[60:]]) > 0.95


@pytest.mark.parametrize(("stalls", "verdict"), [(True, "supported"), (False, "refuted")])
def test_the_alarm_works_only_if_a_fault_stalls_the_read_out_however_long_faults_run(stalls, verdict):
    """A fault always leaves a mark that a supervised detector can see, and always makes the episode twice as long."""
    rng, episodes = np.random.default_rng(9), 300

    def dataset(steps, faulty):
        t = np.tile(np.arange(steps), episodes)
        unit = 1 - np.minimum(t, 4 if faulty and stalls else steps) / STEPS + rng.normal(0, 0.03, len(t))
        activations = np.c_[unit, faulty + rng.normal(0, 0.7, len(t))]
        labels = {"remaining": np.nan * t if faulty else 1 - t / steps, "since": t - (4 if faulty else np.nan)}
        return as_dataset(
            [activations], episodes, 1, success=np.full(len(t), not faulty), length=steps + 0 * t, **labels
        )

    scores, *_ = Scorer({"none": dataset(STEPS, False), "noise": dataset(2 * STEPS, True)}, "cpu").score()
    peaks = alarm_report.peaks_at_equal_horizons(scores[scores["role"] == "test"])
    assert auroc(peaks.query("detector == 'timer' and label == 'failed'")).estimate == 0.5
    assert alarm_report.judge_alarm(peaks, "perturbed", margin=0.2).verdict == verdict
    # Here failing and being perturbed are one thing, so the two cannot be told apart.
    assert alarm_report.judge_alarm(peaks, "failed", margin=0.2).verdict == "inconclusive"


def test_an_alarm_that_only_sees_the_perturbation_does_not_foretell_failure():
    rng, starts = np.random.default_rng(0), np.arange(600)
    peaks = pd.concat(
        pd.DataFrame(
            {"initial_state": starts, "bad": rng.random(600) < failing, "score": seen + rng.random(600)}
        ).assign(kind=kind)
        for kind, failing, seen in [("none", 0.2, 0), ("noise", 0.8, 1)]
    ).assign(task=0, setting=names.SEEN, label="failed")
    both = pd.concat([peaks.assign(detector=names.ALARM), peaks.assign(detector=names.TIMER, score=0)])
    assert auroc(peaks).estimate > 0.75
    assert abs(alarm_report.judge_alarm(both, "failed", margin=0.1).estimate) < 0.05
