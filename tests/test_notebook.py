import dataclasses

import numpy as np
import pytest
from support.toy import Toy

import vlascope
from vlascope import EpisodeKey
from vlascope.errors import CheckpointError, ConfigError, StoreError


def test_rollouts_come_back_in_order_with_their_own_prompts_and_edits(mini):
    keys = [EpisodeKey(1, 2), EpisodeKey(0, 1), EpisodeKey(1, 2), EpisodeKey(1, 2)]
    push = vlascope.Edit(vlascope.Site("backbone", 3, "action"), vlascope.Add(np.ones(128)), 1)
    plain, other, again, steered = vlascope.roll_out(mini, Toy(), keys, edits=[[], [], [], push])
    assert [record.key for record in (plain, other, again, steered)] == keys
    assert other.prompt["text"] == Toy.tasks[0].instruction
    np.testing.assert_array_equal(plain.actions, again.actions)
    assert np.abs(plain.actions - steered.actions).max() > 0.01
    first = mini.act([vlascope.first_observation(mini, Toy(), keys[0])], [plain.prompt["text"]])
    np.testing.assert_allclose(first[0], plain.actions[:8], atol=1e-5)


def scaling(factor):
    @dataclasses.dataclass(frozen=True)
    class Scale:
        def change(self, tokens, _step):
            return factor * tokens

    return vlascope.Edit(vlascope.Site("backbone", 3, "action"), Scale())


def test_edits_with_equal_fields_get_their_own_rollouts(mini):
    none, halved = vlascope.roll_out(mini, Toy(), [EpisodeKey(1, 2)] * 2, edits=[scaling(0), scaling(-0.5)])
    assert not none.edits["landed"].any()
    assert halved.edits["landed"].all()


def test_what_cannot_be_played_is_refused(mini):
    for key in (EpisodeKey(3, 0), EpisodeKey(-1, 0), EpisodeKey(0, 50)):
        with pytest.raises(ConfigError, match="counted from 0"):
            vlascope.roll_out(mini, Toy(), [key])
    with pytest.raises(CheckpointError, match="no action statistics for libero_object"):
        vlascope.roll_out(mini, vlascope.load_world("libero", suite="libero_object"), [EpisodeKey(0, 0)])
    with pytest.raises(ConfigError, match="Did you mean 'suite'"):
        vlascope.load_world("libero", suit="libero_goal")


def test_a_folder_without_results_is_named(tmp_path):
    with pytest.raises(StoreError, match="holds no tables"):
        vlascope.Results(tmp_path)
