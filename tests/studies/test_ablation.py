"""The study's tables and verdicts, on records of policies whose behaviour is known."""

import types

import numpy as np
import pandas as pd
import pytest

from vlascope import Prompt
from vlascope.errors import ConfigError
from vlascope.store.records import Record
from vlascope.studies.ablation import tables
from vlascope.studies.ablation.claims import judge_ablation
from vlascope.studies.ablation.design import Ablation
from vlascope.studies.arms import Sample
from vlascope.worlds.libero.world import Libero
from vlascope.worlds.protocol import EpisodeKey

SAMPLE = Sample(Libero(), tuple(range(10)), 0, {})


def episodes_of(does, one_scene=True):
    """`does(condition, task, prompted task)` is the task that the policy carries out, at step 50."""
    rows = []
    for condition, trials in Ablation(episodes=5).arms(SAMPLE).items():
        for trial in trials:
            task = trial.key.task
            done = does(condition, task, SAMPLE.prompted_task(condition, task))
            steps = 50 if done == task else 300
            goals = np.full((steps + 1, 10), 0 if one_scene else -1)
            goals[:, task] = 0
            if done is not None and goals[0, done] == 0:
                goals[50:60, done] = 1  # and then undoes it
            record = types.SimpleNamespace(
                key=trial.key, prompt=vars(trial.prompt), success=done == task, steps=steps, goals=goals
            )
            record.first_met = types.MethodType(Record.first_met, record)
            record.tokens = record.strays = record.states = np.zeros(0)
            record.wall_seconds = record.machine_seconds = 1
            record.provenance = dict.fromkeys(["device", "hardware", "renderer"], "any")
            rows.append(tables.episode_row(SAMPLE, condition, "id", record))
    return pd.DataFrame(rows).convert_dtypes()


def obedient(_condition, _task, prompted):
    return prompted


@pytest.mark.parametrize(
    ("does", "verdict"),
    [
        (obedient, "supported"),
        (lambda _condition, task, _prompted: task, "refuted"),  # reads the scene, never the text
        (lambda condition, task, _: task if condition == "original" else None, "refuted"),  # merely breaks
        (lambda condition, task, _: task if condition == "original" else (task + 1) % 10, "refuted"),  # a habit
        (lambda *_: None, "inconclusive"),  # cannot do anything
    ],
)
def test_only_a_policy_that_does_what_it_is_told_uses_its_instruction(does, verdict):
    assert judge_ablation(episodes_of(does), margin=0.1)[0].verdict == verdict


@pytest.mark.parametrize(
    ("does", "verdict"),
    [
        (obedient, "supported"),
        (lambda condition, task, _: task if condition == "original" else None, "refuted"),
        (lambda _condition, task, _: task, "inconclusive"),  # it needs no words, so none can gain anything
    ],
)
def test_following_a_paraphrase_is_refuted_only_where_the_original_words_matter(does, verdict):
    assert judge_ablation(episodes_of(does), margin=0.1)[1].verdict == verdict


def test_a_goal_that_is_not_shown_to_be_within_reach_refutes_nothing():
    episodes = episodes_of(lambda _condition, _task, prompted: None if prompted is None or prompted % 2 else prompted)
    assert judge_ablation(episodes[episodes["task"] % 2 == 0], margin=0.3)[0].verdict == "inconclusive"


def test_a_prompted_goal_from_another_scene_is_unknown_and_not_a_failure():
    episodes = episodes_of(obedient, one_scene=False)
    table = tables.success_table(episodes)
    assert table.loc[table["condition"] == "wrong", "prompted_successes"].isna().all()
    assert "belongs to the scene" in judge_ablation(episodes, 0.1)[0].reason


def test_the_tables_count_what_happened():
    episodes = episodes_of(obedient)
    totals = tables.success_table(episodes).query("task == 'all'").set_index("condition")
    assert totals["successes"].to_dict() == {"original": 50, "paraphrase": 50, "blank": 0, "no_prompt": 0, "wrong": 0}
    assert totals.loc["wrong", ["episodes", "prompted_successes", "ci_low"]].tolist() == [50, 50, 0]
    wrong = tables.goal_matrix(episodes).query("condition == 'wrong'")
    np.testing.assert_array_equal(wrong.pivot(index="prompted_task", columns="goal", values="met"), 5 * np.eye(10))
    steps = tables.steps_table(episodes).query("condition == 'wrong' and task == 9").set_index("goal")
    assert steps.loc["prompted", ["goal_task", "successes", "median"]].tolist() == [0, 5, 50]


def test_prompts_and_pairing():
    key = EpisodeKey(9, 0)
    assert SAMPLE.prompt("original", key) == Prompt("put the wine bottle on the rack")
    assert SAMPLE.prompt("wrong", key) == Prompt("open the middle drawer of the cabinet")
    assert (SAMPLE.prompt("blank", key), SAMPLE.prompt("no_prompt", key)) == (Prompt(""), Prompt("", "bare"))
    assert len({tuple(trial.key for trial in arm) for arm in Ablation(episodes=3).arms(SAMPLE).values()}) == 1


def test_a_suite_without_paraphrases_takes_them_from_config():
    world = Libero("libero_object")
    with pytest.raises(ConfigError, match="no paraphrase"):
        Sample(world, (0,), 0, {}).trials("paraphrase", 1)
    trials = Sample(world, (0,), 0, {world.tasks[0].instruction: ["a", "b"]}).trials("paraphrase", 3)
    assert [trial.prompt.text for trial in trials] == ["a", "b", "a"]
