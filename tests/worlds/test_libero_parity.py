"""Against stock LIBERO in the same run, since trajectories differ between machines."""

import itertools
from unittest import mock

import numpy as np
import pytest

from vlascope.training.libero.arm import Arm
from vlascope.training.libero.experts import EXPERTS
from vlascope.worlds.libero import files, stock
from vlascope.worlds.libero.world import Libero
from vlascope.worlds.protocol import EpisodeKey, View

VIEW = View(("agentview_image", "robot0_eye_in_hand_image"), 256)


def stock_episode(suite, key, cameras, **options):
    """OpenVLA's evaluation protocol, as a function from an action to (observation, done, state)."""
    env = stock.ControlEnv(
        str(files.problem_file(suite, key.task)),
        use_camera_obs=cameras,
        has_offscreen_renderer=cameras,
        camera_heights=256,
        camera_widths=256,
        **options,
    )
    env.seed(key.seed_for("layout"))
    env.reset()
    env.set_init_state(files.initial_states(suite, key.task)[key.initial_state])

    def step(action):
        if cameras:
            env.sim._render_context_offscreen.gl_ctx.make_current()
        observation, _, done, _ = env.step(action)
        return observation, done, env.get_sim_state()

    for _ in range(10):
        step([0, 0, 0, 0, 0, 0, -1])
    step.env = env
    return step


def assert_same(moment, task, observation, done, state):
    np.testing.assert_array_equal(moment.state, state)
    assert moment.goals[task] == done
    for name, values in moment.sensors.items():
        np.testing.assert_array_equal(values, observation[name], err_msg=name)


def close(step):
    """robosuite frees its GL objects in whichever context is current, which must not be ours."""
    context = step.env.sim._render_context_offscreen
    context.gl_ctx.make_current()
    context.con.free()


@pytest.mark.parametrize("task", range(10))
def test_states_and_sensors_equal_stock_over_a_whole_expert_episode(simulator, task):
    key = EpisodeKey(task, 3)
    episode, stock_step = simulator.start(key), stock_episode("libero_goal", key, cameras=False)
    moments = []
    for action in EXPERTS[task](Arm(episode.scene)):
        moments.append(episode.step(action))
        assert_same(moments[-1], task, *stock_step(action))
    assert any(moment.goals[task] == 1 for moment in moments)
    assert any(moment.labels["phase"] == "carry" for moment in moments)  # so there was contact


def test_frames_equal_stock_over_a_whole_episode_in_which_the_burner_lights(simulator):
    key = EpisodeKey(7, 0)
    episode, stock_step = simulator.start(key), stock_episode("libero_goal", key, cameras=True)
    played = [(action, episode.step(action)) for action in EXPERTS[7](Arm(episode.scene))]
    lit, seen = next(step for step, (_, moment) in enumerate(played) if moment.goals[7] == 1), []
    for step, (action, moment) in enumerate(played):
        if step % 12 == 0 or lit - 1 <= step < lit + 3:
            seen.append((moment, stock_step(action)[0]))
        else:  # a frame takes a fifth of a second
            with mock.patch.object(stock_step.env.sim, "render", return_value=np.zeros((256, 256, 3), np.uint8)):
                stock_step(action)
    close(stock_step)
    simulator.start(EpisodeKey(2, 5))  # moves the fixtures: a pose must be enough by itself
    for moment, observation in seen:
        for camera, frame in simulator.render(7, moment.pose, VIEW).items():
            np.testing.assert_array_equal(frame, observation[camera], err_msg=camera)


@pytest.mark.parametrize(
    ("suite", "task"), [("libero_spatial", 4), ("libero_object", 0), ("libero_10", 9), ("libero_90", 80)]
)
def test_the_other_suites_equal_stock(suite, task):
    key, simulator = EpisodeKey(task, 1), Libero(suite).simulator()
    # A hard reset appends to the scene's list of samplers, so what it draws depends on how many came before.
    episode, stock_step = simulator.start(key), stock_episode(suite, key, cameras=True, hard_reset=False)
    actions = np.random.default_rng(task).uniform(-0.5, 0.5, (60, 7)) + np.array([0.1, 0, -0.6, 0, 0, 0, 0])
    observation, *_ = stock_step(actions[0])
    close(stock_step)
    for camera, frame in simulator.render(task, episode.step(actions[0]).pose, VIEW).items():
        np.testing.assert_array_equal(frame, observation[camera], err_msg=camera)
        stock_step.env.env.modify_observable(camera, "enabled", False)
    for action in itertools.islice(actions, 1, None):  # down onto the table
        assert_same(episode.step(action), task, *stock_step(action))


@pytest.mark.parametrize("suite", ["libero_spatial", "libero_object", "libero_goal", "libero_10", "libero_90"])
def test_tasks_are_the_published_ones(suite):
    from libero.libero import benchmark

    published = benchmark.get_benchmark_dict()[suite]().tasks
    assert [task.instruction for task in Libero(suite).tasks] == [task.language for task in published]
    assert {len(files.initial_states(suite, task)) for task in range(len(published))} == {50}
