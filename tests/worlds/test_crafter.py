import numpy as np
import pytest

from vlascope.policies.openha import grammar
from vlascope.training.crafter.expert import expert
from vlascope.worlds.crafter.tiles import MINING_TICKS, MOB_HEALTH
from vlascope.worlds.crafter.world import Crafter
from vlascope.worlds.keyboard import BUTTONS, action_of
from vlascope.worlds.protocol import EpisodeKey, View

WORLD = Crafter()
CLICK, IDLE = action_of({"attack"}), action_of()


@pytest.fixture(scope="module")
def crafter():
    return WORLD.simulator()


def follow(episode, verb):
    labels = episode.moment.labels
    return episode.step(grammar.parse(str(expert(episode.moment.pose, verb, labels["clicked"])))[0])


def facing(crafter, task):
    episode = crafter.start(EpisodeKey(task, 0))
    while episode.moment.labels["phase"] != "strike":
        follow(episode, WORLD.tasks[task].verb)
    return episode


def test_a_key_repeats_whatever_else_is_running(crafter):
    rng = np.random.default_rng(0)
    actions = [action_of(rng.choice(BUTTONS[:6], 2), 0, rng.choice([0, 45, -90])) for _ in range(300)]
    for state in range(8):
        alone = crafter.start(EpisodeKey(2, state))
        states = [alone.step(action).state for action in actions]
        again, other = crafter.start(EpisodeKey(2, state)), crafter.start(EpisodeKey(1, state))
        np.testing.assert_array_equal([other.step(action) and again.step(action).state for action in actions], states)


def test_layouts_and_skins_differ(crafter):
    starts = [crafter.start(EpisodeKey(0, state)).moment for state in range(50)]
    assert len({start.state.tobytes() for start in starts}) == 50
    assert {start.labels["phase"] for start in starts} == {"approach"}
    pictures = [crafter.render(task, starts[0].pose, View(("pov",), 56))["pov"] for task in range(0, 12, 3)]
    assert len({picture.tobytes() for picture in pictures}) == 4


def test_a_block_needs_a_click_that_is_held(crafter):
    episode = facing(crafter, 1)
    for action in ([CLICK] * (MINING_TICKS - 1) + [IDLE]) * 2 + [CLICK] * (MINING_TICKS - 1):
        assert episode.step(action).labels["blocks"] == 0
    moment = episode.step(CLICK)
    assert moment.labels["blocks"] == 1
    assert moment.goals.tolist()[1:] == [1, 0] + [-1] * 9


def test_a_mob_is_hurt_only_by_a_fresh_click(crafter, monkeypatch):
    monkeypatch.setattr("vlascope.worlds.crafter.episode.MOB_PACE", 0)
    episode = facing(crafter, 2)
    assert {episode.step(CLICK).labels["kills"] for _ in range(10)} == {0}
    kills = [episode.step(action).labels["kills"] for action in [IDLE, CLICK] * (MOB_HEALTH - 1)]
    assert kills == [0] * (len(kills) - 1) + [1]


def test_the_mouse_turns_and_the_keys_do_not(crafter):
    episode = facing(crafter, 1)
    assert [episode.step(action_of(yaw=turn)).labels["phase"] for turn in (45, -45)] == ["orient", "strike"]
    heading = episode.heading
    assert episode.step(action_of({"back"})).labels["angle"] == 0
    assert (episode.heading, episode.moment.labels["distance"]) == (heading, 2)


def test_the_expert_does_every_task(crafter):
    for task in range(3):
        episodes = [crafter.start(EpisodeKey(task, state)) for state in range(40)]
        done = [any(follow(each, WORLD.tasks[task].verb).goals[task] for _ in range(40)) for each in episodes]
        assert np.mean(done) >= 0.95


def test_bad_settings_and_actions_are_refused(crafter):
    with pytest.raises(ValueError, match="scenes must be among"):
        Crafter(("overworld", "moon"))
    with pytest.raises(ValueError, match="buttons and a camera"):
        crafter.start(EpisodeKey(0, 0)).step(np.zeros(7))
