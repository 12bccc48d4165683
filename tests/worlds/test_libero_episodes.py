import itertools

import numpy as np
import pytest

from vlascope.engine.machine import Machine
from vlascope.engine.workers import Worker
from vlascope.errors import SimulatorError
from vlascope.training.libero.arm import Arm
from vlascope.training.libero.experts import EXPERTS
from vlascope.worlds.libero.world import Libero
from vlascope.worlds.protocol import EpisodeKey, View

KEY = EpisodeKey(8, 4)
DRAFT = View(("agentview_image",), 96, "draft")
ACTIONS = np.random.default_rng(0).uniform(-1, 1, (12, 7))


def solve(simulator, task):
    episode = simulator.start(EpisodeKey(task, 0))
    moments = [episode.moment]
    for action in EXPERTS[task](Arm(episode.scene)):
        moments.append(episode.step(action))
        if moments[-1].goals[task] == 1:
            return moments
    raise AssertionError(f"the expert failed task {task}")


def test_an_episode_is_the_same_alone_after_others_among_others_and_in_a_worker(simulator):
    worker = Worker(Libero(), Machine())
    try:
        alone = [worker.call("start", 0, KEY), *worker.call("advance", 0, ACTIONS)]
        frame = worker.call("render", KEY.task, alone[0].pose, DRAFT)["agentview_image"]
    finally:
        worker.stop()

    solve(simulator, 7)  # leaves the gripper closed and the burner lit
    episode, other = simulator.start(KEY), simulator.start(EpisodeKey(3, 9))
    np.testing.assert_array_equal(simulator.render(KEY.task, episode.moment.pose, DRAFT)["agentview_image"], frame)
    among = [episode.moment]
    for action in ACTIONS:
        other.step(-action)
        simulator.render(3, other.moment.pose, DRAFT)
        among.append(episode.step(action))
    for expected, found in zip(alone, among, strict=True):
        np.testing.assert_array_equal(found.state, expected.state)
        np.testing.assert_array_equal(found.pose, expected.pose)
        assert found.labels == expected.labels


def test_the_seed_moves_the_fixtures(simulator):
    first, second = (simulator.start(EpisodeKey(0, 0, seed)).moment for seed in (0, 1))
    assert 1e-4 < np.abs(first.pose - second.pose).max() < 0.03


def test_every_goal_of_the_scene_is_scored_whatever_the_task(simulator):
    episode = simulator.start(EpisodeKey(0, 0))
    assert episode.moment.goals.tolist() == [0] * 10
    for action in EXPERTS[8](Arm(episode.scene)):
        episode.step(action)
    assert episode.moment.goals.tolist() == [0] * 8 + [1, 0]


def test_goals_of_other_scenes_are_not_scored():
    """LIBERO-Spatial's ten goals read the same, so scoring them would credit a wrong prompt with the right bowl."""
    goals = Libero("libero_spatial").simulator().start(EpisodeKey(2, 0)).moment.goals
    assert goals.tolist() == [-1, -1, 0] + [-1] * 7


@pytest.mark.parametrize(
    ("task", "phases"),
    [
        (8, ["reach", "grasp", "carry", "place"]),
        (0, ["reach", "grasp", "carry"]),
        (3, ["reach", "grasp", "carry", "reach", "grasp", "carry", "place"]),  # the drawer, then the bowl
    ],
)
def test_labels_follow_the_expert(simulator, task, phases):
    labels = [moment.labels for moment in solve(simulator, task)]
    runs = [(phase, list(run)) for phase, run in itertools.groupby(labels, lambda step: step["phase"])]
    assert [phase for phase, _ in runs] == phases
    reach, carry = runs[0][1], runs[2][1]
    assert reach[0]["distance"] > 0.15 > 0.07 > reach[-1]["distance"]
    assert reach[-1]["gripper"] > 0.07 > 0.03 > carry[len(carry) // 2]["gripper"]
    assert [step["subgoals"] for step in labels] == [0] * (len(labels) - 1) + [1]
    advancement = np.array([step["advancement"] for step in labels])
    assert (advancement[0] < 0.3, advancement[-1]) == (True, 1)
    assert np.corrcoef(advancement, np.arange(len(labels)))[0, 1] > 0.85


@pytest.mark.parametrize(
    ("kind", "task"), [("lighting", 8), ("camera_shift", 8), ("moved_object", 8), ("moved_object", 0)]
)
def test_a_disturbance_shows_in_its_own_episode_and_in_no_other(simulator, kind, task):
    def picture(episode):
        return simulator.render(task, episode.step(np.zeros(7)).pose, DRAFT)["agentview_image"].astype(float)

    before = picture(simulator.start(EpisodeKey(task, 0)))
    disturbed, beside = (simulator.start(EpisodeKey(task, 0)) for _ in range(2))
    disturbed.disturb(kind, 0.6 if kind == "lighting" else 0.08, seed=0)
    assert np.abs(picture(disturbed) - before).mean() > 0.3
    assert np.abs(disturbed.moment.state[-28:]).max() < 0.2  # nothing was thrown
    np.testing.assert_array_equal(picture(beside), before)
    np.testing.assert_array_equal(picture(simulator.start(EpisodeKey(task, 0))), before)


def test_draft_frames_resemble_reference_frames(simulator):
    pose = simulator.start(KEY).moment.pose
    draft, reference = (
        simulator.render(KEY.task, pose, View(DRAFT.cameras, 96, quality))["agentview_image"].astype(float)
        for quality in ("draft", "reference")
    )
    assert 0 < np.abs(draft - reference).mean() < 8


def test_bad_actions_and_cameras_are_refused(simulator):
    episode = simulator.start(KEY)
    with pytest.raises(ValueError, match="seven finite numbers"):
        episode.step(np.full(7, np.nan))
    with pytest.raises(SimulatorError, match=r"no camera 'wrist'.*robot0_eye_in_hand_image"):
        simulator.render(KEY.task, episode.moment.pose, View(("wrist",), 96, "draft"))


def test_a_simulation_that_blows_up_is_an_error_and_not_a_fresh_start(simulator, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo leaves a log
    state = simulator.scene(0).reset(0)
    state[-1] = 1e12
    with pytest.raises(SimulatorError, match="unstable"):
        simulator.start_from(0, state)
    assert np.isfinite(simulator.start(KEY).moment.state).all()
