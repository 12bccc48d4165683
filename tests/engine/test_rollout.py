import dataclasses

import numpy as np
import psutil
import pytest
from support.runs import roll_out, setup_for, trials_for
from support.toy import Toy

from vlascope import EpisodeStore
from vlascope.errors import SimulatorError
from vlascope.policies.policy import Policy
from vlascope.worlds.libero.world import Libero
from vlascope.worlds.perturbations import Perturbation

TRIALS = trials_for(Toy, tasks=range(3), states=range(5))


@pytest.fixture
def store(tmp_path):
    return EpisodeStore(tmp_path / "store")


@pytest.mark.parametrize(("batch", "cores"), [(1, 1), (4, 2), (32, 1)])
def test_every_trial_runs_once_and_ends_at_success_or_the_limit(store, batch, cores):
    manifest = roll_out(store, Toy(), TRIALS, batch=batch, cores=cores)
    assert sorted(manifest["episodes"]) == store.ids()
    for trial, episode in zip(TRIALS, manifest["episodes"], strict=True):
        record, needed = store.read(episode), 5 + 7 * trial.key.initial_state + trial.key.task
        assert (record.key, record.prompt["text"]) == (trial.key, trial.prompt.text)
        assert (record.success, record.steps) == (needed <= 30, min(needed, 30))
        assert record.query_steps.tolist() == [*range(0, record.steps, 8)]
        assert len(record.states) == len(record.labels["phase"]) == record.steps + 1
        np.testing.assert_allclose(np.diff(record.states, axis=0), 0.01 * record.actions[:, :3], atol=1e-12)


def test_the_last_episodes_start_together_so_that_no_batch_is_mostly_padding(store, monkeypatch):
    sizes, respond = [], Policy.respond
    monkeypatch.setattr(
        Policy, "respond", lambda *given, shape: sizes.append(len(given[1])) or respond(*given, (), shape)
    )
    roll_out(store, Toy(), [dataclasses.replace(trial, horizon=80) for trial in TRIALS[:9]], batch=4)
    assert sum(sizes) == 90
    assert len(sizes) <= 26  # the ninth episode would take ten batches by itself, and make 30


def test_a_block_runs_only_its_missing_episodes_at_the_shape_that_it_began_with(store, tmp_path):
    assert roll_out(store, Toy(), TRIALS[-4:], batch=3)["simulated"] == 4
    resumed = roll_out(store, Toy(), TRIALS)
    assert resumed["simulated"] == len(TRIALS) - 4
    assert roll_out(store, Toy(), TRIALS)["simulated"] == 0

    uninterrupted = EpisodeStore(tmp_path / "other")
    roll_out(uninterrupted, Toy(), TRIALS[::-1], batch=3, cores=2)
    for episode in resumed["episodes"]:
        assert store.read(episode).provenance["batch_shape"][0] == 3
        np.testing.assert_array_equal(store.read(episode).actions, uninterrupted.read(episode).actions)


@pytest.mark.parametrize(
    ("fault", "message"), [("raise", "the toy broke"), ("exit", "status 7"), ("hang", "no answer")]
)
def test_a_faulty_simulator_is_an_error_that_scores_nothing_and_loses_nothing(store, fault, message):
    world, before = Toy(fault), set(psutil.Process().children())
    trials = [*trials_for(world, range(3), [0, 1]), *trials_for(world, [0], [2])]
    with pytest.raises(SimulatorError, match=message):
        roll_out(store, world, trials, batch=1, timeout=3 if fault == "hang" else 60)
    assert setup_for(world).episode(trials[-1]) not in store
    assert len(store.ids()) >= 4  # it starts in the last wave, beside two others
    assert all(store.read(episode).success for episode in store.ids())
    assert set(psutil.Process().children()) <= before


def test_a_failing_policy_ends_every_row(store, monkeypatch):
    def out_of_memory(*_):
        raise MemoryError

    monkeypatch.setattr("vlascope.policies.openvla.oft.OFTAdapter.respond", out_of_memory)
    with pytest.raises(MemoryError):
        roll_out(store, Toy(), TRIALS)
    assert store.ids() == []


def test_the_bundled_policy_solves_libero_and_its_records_replay_exactly(store, simulator):
    world = Libero()
    trials = trials_for(world, tasks=range(10), states=[49])
    records = [store.read(episode) for episode in roll_out(store, world, trials, cores=2)["episodes"]]
    assert sum(record.success for record in records) >= 9
    for record in records[:2]:
        episode = simulator.start(record.key)
        np.testing.assert_array_equal([episode.step(action).state for action in record.actions], record.states[1:])


def test_a_pause_holds_still_and_a_setback_retraces_the_way(store):
    (plain,) = trials_for(Toy, [0], [4])
    trials = [dataclasses.replace(plain, perturbation=Perturbation(kind, 9, start=11)) for kind in ("pause", "setback")]
    paused, set_back = map(store.read, roll_out(store, Toy(), trials)["episodes"])
    assert (np.abs(paused.actions[:, :6]).sum(axis=1) == 0).tolist() == [11 <= step < 20 for step in range(30)]
    np.testing.assert_allclose(set_back.states[20], set_back.states[2], atol=1e-12)
    assert set(set_back.actions[10:20, 6]) == {set_back.actions[10, 6]}
