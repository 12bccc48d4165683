import dataclasses

import numpy as np
import pytest
import torch
from sklearn.linear_model import LinearRegression
from support import MINI
from support.contract import INSTRUCTIONS, OBSERVATIONS, QUERIES, edited
from support.runs import roll_out, trials_for
from support.toy import Toy

import vlascope
from vlascope import Add, Clamp, Edit, Erase, Feedback, History, Measure, Patch, ReadOut, Site, Slide, Window
from vlascope.digests import digest
from vlascope.engine.replay import recorded_queries
from vlascope.engine.trials import Setup, Subject
from vlascope.errors import StoreError, TapError
from vlascope.store.archives import save_archive
from vlascope.taps.editing import edit_taps, landings_of
from vlascope.taps.hooks import Hooks
from vlascope.taps.operations import Redirect

SITE = Site("backbone", 3, "action")
RNG = np.random.default_rng(0)
DIRECTION, OTHER = RNG.normal(size=(2, 128))
TOKENS = torch.tensor(RNG.normal(3, 1, (5, 128)), dtype=torch.float32)


def after(operation, tokens=TOKENS, step=0):
    return (tokens + operation.change(tokens, step)).numpy()


def test_a_dose_is_relative_to_the_activations_norm_and_later_taps_see_the_edit(mini):
    before = mini.capture(QUERIES, [SITE])[SITE]
    change = mini.capture(edited(QUERIES, Edit(SITE, Add(7 * DIRECTION), dose=-0.3)), [SITE])[SITE] - before
    expected = -0.3 * np.linalg.norm(before, axis=1, keepdims=True) * DIRECTION / np.linalg.norm(DIRECTION)
    np.testing.assert_allclose(change, expected, atol=1e-4)


def test_an_edit_touches_only_its_own_tokens(mini):
    sites = [Site("backbone", 3, "image"), Site("backbone", 3, "prompt")]
    plain, pushed = (mini.capture(each, sites) for each in (QUERIES, edited(QUERIES, Edit(sites[1], Add(DIRECTION)))))
    np.testing.assert_array_equal(pushed[sites[0]], plain[sites[0]])
    assert np.abs(pushed[sites[1]] - plain[sites[1]]).max() > 0.1


@pytest.mark.parametrize("numbers_at_once", [1, 1024, 2**20])
def test_rows_that_are_edited_together_get_what_each_would_alone(monkeypatch, numbers_at_once):
    monkeypatch.setattr("vlascope.taps.editing._NUMBERS_AT_ONCE", numbers_at_once)
    rng = np.random.default_rng(0)
    hidden = torch.tensor(rng.normal(1, 1, (9, 6, 128)), dtype=torch.bfloat16)
    mask = torch.tensor(rng.permuted(np.arange(6) < rng.integers(3, 5, (9, 1)), axis=1))
    operations = [Add(DIRECTION), Patch([TOKENS[:3].numpy()]), Clamp(ReadOut(OTHER), 9, 9)]
    rows = [[Edit(SITE, operations[n], rng.normal()) for n in rng.integers(3, size=row % 3)] for row in range(9)]

    def apply(rows):
        taps = edit_taps([(edits, History()) for edits in rows])
        return Hooks((), taps)("backbone", 3, "prefill", hidden, {"action": mask}), landings_of(taps, len(rows))

    together, landings = apply(rows)
    for row, edits in enumerate(rows):
        expected = hidden[row].clone()
        for edit, landing in zip(edits, landings[row], strict=True):
            tokens = expected[mask[row]].float()
            expected[mask[row]] = (tokens + edit.dose * edit.operation.change(tokens, 0)).bfloat16()
            np.testing.assert_allclose(landing.after, expected[mask[row]].float().mean(dim=0), atol=1e-5)
        assert torch.equal(together[row], expected)
        assert digest(apply([[]] * row + [edits])[1][row]) == digest(landings[row])


def test_what_is_lost_to_rounding_is_logged(mini):
    queries = edited(QUERIES[:1], Edit(SITE, Add(DIRECTION), dose=1e-5))
    ((exact,),), ((rounded,),) = (
        each.respond(queries).landings for each in (mini, vlascope.load_policy(MINI, dtype="bfloat16"))
    )
    assert [exact.intended, exact.landed, rounded.intended] == pytest.approx([1e-5] * 3, rel=0.05)
    assert rounded.landed < 0.5e-5


def test_a_clamp_is_the_smallest_change_and_does_nothing_inside_its_band():
    read_out = ReadOut(DIRECTION, bias=2.0)
    now = read_out(TOKENS.numpy().mean(axis=0))
    moved = after(Clamp(read_out, now + 5, now + 9))
    assert read_out(moved.mean(axis=0)) == pytest.approx(now + 5, abs=1e-3)
    np.testing.assert_allclose(
        moved - TOKENS.numpy(), np.tile(5 * np.linalg.pinv(DIRECTION[None]).T, (5, 1)), atol=1e-5
    )
    np.testing.assert_array_equal(after(Clamp(read_out, now - 1, now + 1)), TOKENS)


@pytest.mark.parametrize(
    "concept", [RNG.normal(0, 1e-3, 600), RNG.choice(["a", "b", "c"], 600)], ids=["number", "class"]
)
def test_erasure_defeats_a_linear_reader_and_spares_the_rest(concept):
    rng = np.random.default_rng(1)
    coded = concept[:, None] * 1e3 if concept.dtype.kind == "f" else (concept[:, None] == ["a", "b"]).astype(float)
    other = rng.normal(size=(600, 1))
    points = np.c_[coded, other] @ rng.normal(size=(coded.shape[1] + 1, 12)) + rng.normal(0, 0.3, (600, 12))
    erase = Erase.fit(points, concept)
    erased = np.array([after(erase, torch.tensor(point[None]))[0] for point in points])
    assert LinearRegression().fit(points, coded).score(points, coded) > 0.8
    assert LinearRegression().fit(erased, coded).score(erased, coded) < 1e-6
    assert LinearRegression().fit(erased, other).score(erased, other) > 0.9


def test_a_slide_follows_the_curve_keeps_its_offset_and_stops_at_the_end():
    angles = np.linspace(0, np.pi, 101)
    circle, start = np.c_[np.cos(angles), np.sin(angles), 0 * angles], torch.tensor([[1.0, 0, 0.4]])
    np.testing.assert_allclose(after(Slide(circle, by=0.5), start), [[0, 1, 0.4]], atol=1e-6)
    np.testing.assert_allclose(after(Slide(circle, by=3), start), [[-1, 0, 0.4]], atol=1e-6)
    np.testing.assert_allclose(after(Slide(circle, by=-0.2), start), start, atol=1e-6)


def test_a_patch_follows_its_donor_through_time():
    patch = Patch([np.full((5, 128), value) for value in (1.0, 2.0)] + [np.full((3, 128), 3.0)], steps=[0, 8, 16])
    assert [after(patch, step=step).mean() for step in (0, 7, 8, 99)] == pytest.approx([1, 1, 2, 3])
    assert after(patch, step=8).std() < 1e-6 < 0.5 < after(patch, step=16).std()  # with other tokens, only the mean


def test_a_random_control_has_the_size_of_what_it_stands_for():
    clamp = Clamp(ReadOut(DIRECTION), 500, 500)
    change = Redirect(clamp, OTHER).change(TOKENS, 0)
    assert change.norm().item() == pytest.approx(clamp.change(TOKENS, 0).norm().item())
    assert np.corrcoef(change, OTHER)[0, 1] == pytest.approx(1)


def test_schedules():
    assert [Window(8, 16).strength(step, None, None) for step in (0, 8, 15, 16)] == [0, 1, 1, 0]
    opposing = Feedback(Measure((6,)), target=0, gain=3)
    assert [opposing.strength(8, action, None) for action in (None, np.ones(7), -np.ones(7))] == [0, -1, 1]
    assert Feedback(ReadOut(np.array([2.0]), 1), target=2, gain=0.5).strength(8, None, np.array([0.25])) == 0.25


def test_edits_with_feedback_mean_the_same_offline_and_in_closed_loop(tmp_path, mini):
    edits = (
        Edit(SITE, Add(DIRECTION), 0.5, Feedback(Measure((0,)), target=0.3)),
        Edit(Site("backbone", 1, "image"), Add(OTHER), 0.5, Feedback(ReadOut(OTHER), target=0, gain=0.01)),
        Edit(SITE, Clamp(ReadOut(OTHER), 1, 1), schedule=Window(8, 17)),
    )
    store, trial = vlascope.EpisodeStore(tmp_path), dataclasses.replace(trials_for(Toy, [0], [4])[0], edits=edits)
    (episode,) = roll_out(store, Toy(), [trial], keep_frames=True)["episodes"]
    record = store.read(episode)
    assert (record.edits["landed"] > 0).tolist() == [[False] * 3, [True] * 3, [True] * 3, [True, True, False]]
    for number, query in enumerate(recorded_queries(store, episode, mini.checkpoint.view, trial.prompt)):
        t, means = 8 * number, tuple(record.edits[f"before{n}"][number - 1] for n in range(3))
        history = History(t, record.actions[t - 1], means) if t else History()
        actions = mini.act([query.observation], [trial.prompt], [trial.key], [edits], [history])[0]
        np.testing.assert_allclose(actions[: record.steps - t], record.actions[t : t + 8], atol=1e-4)


def test_saved_edits_are_the_same_edits(tmp_path, mini):
    edits = [
        Edit(SITE, Redirect(Slide(np.stack([DIRECTION, OTHER]), 0.5), OTHER), -2, Window(0, 5)),
        Edit(SITE, Patch([TOKENS.numpy()], [0]), 0.1, Feedback(Measure((0, 1)), 1)),
        Edit(SITE, Clamp(ReadOut(DIRECTION, np.float32(1)), -np.inf, -50)),
    ]
    vlascope.save_edits(tmp_path / "mine", edits)
    loaded = vlascope.load_edits(tmp_path / "mine")
    assert digest(loaded) == digest(edits) != digest([dataclasses.replace(edits[0], dose=2), *edits[1:]])
    np.testing.assert_array_equal(*(mini.act(OBSERVATIONS, INSTRUCTIONS, edits=[each] * 3) for each in (loaded, edits)))


@dataclasses.dataclass(frozen=True)
class Silence:
    share: object = 1

    def change(self, tokens, _step):
        return -self.share * tokens


def test_an_operation_of_ones_own_acts_and_is_saved_or_refused(tmp_path, mini):
    vlascope.save_edits(tmp_path / "mine", [Edit(SITE, Silence())])
    assert not mini.capture(edited(QUERIES, *vlascope.load_edits(tmp_path / "mine")), [SITE])[SITE].any()
    with pytest.raises(StoreError, match="holds a Tensor"):
        vlascope.save_edits(tmp_path / "mine", [Edit(SITE, Silence(torch.ones(1)))])


@dataclasses.dataclass(frozen=True)
class Centre:
    def change(self, tokens, _step):
        tokens -= tokens.mean(dim=0)
        return tokens


def test_an_operation_that_overwrites_its_tokens_does_nothing_at_a_zero_dose(mini):
    captured = mini.capture(edited(QUERIES, Edit(SITE, Centre(), dose=0)), [SITE])[SITE]
    np.testing.assert_array_equal(captured, mini.capture(QUERIES, [SITE])[SITE])


@dataclasses.dataclass
class Scaled:
    vector: np.ndarray = dataclasses.field(compare=False)
    by: float = 1
    size: float = dataclasses.field(init=False)

    def __post_init__(self):
        self.vector *= self.by / np.linalg.norm(self.vector)
        self.size = len(self.vector)

    def change(self, tokens, _step):
        return tokens.new_tensor(self.vector)


def test_an_operation_is_saved_only_if_it_would_load_as_the_same_one(tmp_path):
    @dataclasses.dataclass(frozen=True)
    class Local(Silence): ...

    vlascope.save_edits(tmp_path / "mine", [Edit(SITE, Scaled(DIRECTION.copy()))])
    for operation, problem in [(Scaled(OTHER.copy(), by=-1), "__post_init__"), (Local(), "top level")]:
        with pytest.raises(StoreError, match=problem):
            vlascope.save_edits(tmp_path / "mine", [Edit(SITE, operation)])
    (kept,) = vlascope.load_edits(tmp_path / "mine")
    np.testing.assert_allclose(kept.operation.vector, DIRECTION / np.linalg.norm(DIRECTION))


@dataclasses.dataclass
class Derived:
    vector: np.ndarray
    scale: dataclasses.InitVar[float] = 1
    sign = 1  # no field, for want of an annotation
    squash = np.tanh

    def __post_init__(self, scale):
        self.tensor, self.finish = scale * torch.tensor(self.vector).bfloat16(), lambda change: self.sign * change
        self.gains = {0: 1}

    def change(self, _tokens, _step):
        return self.finish(self.tensor)


def test_a_setting_that_is_no_field_is_not_lost_in_saving(tmp_path):
    vlascope.save_edits(tmp_path / "mine", [Edit(SITE, Derived(DIRECTION))])
    changed = {"tensor": Derived(DIRECTION, scale=2)}
    for name, value in {"sign": -1, "squash": np.sign, "gains": {0: 5}}.items():
        setattr(changed.setdefault(name, Derived(DIRECTION)), name, value)
    for name, operation in changed.items():
        with pytest.raises(StoreError, match=f"Derived.{name}"):
            vlascope.save_edits(tmp_path / "mine", [Edit(SITE, operation)])


def test_operations_that_compare_equal_still_get_their_own_episodes(mini):
    edits = [Edit(SITE, Scaled(each.copy()), dose=5) for each in (DIRECTION, OTHER)]
    assert edits[0].operation == edits[1].operation
    trials = [dataclasses.replace(trials_for(Toy, [0], [4])[0], edits=(edit,)) for edit in edits]
    setup = Setup(Subject(mini.checkpoint, "", "", "float32", None), Toy(), "")
    assert setup.episode(trials[0]) != setup.episode(trials[1])


def test_a_file_of_edits_can_build_nothing_else(tmp_path):
    save_archive(tmp_path / "odd", {"edits": [{"module": "pathlib", "class": "Path", "fields": {}}]}, {})
    with pytest.raises(StoreError, match=r"uses pathlib\.Path"):
        vlascope.load_edits(tmp_path / "odd")


def test_bad_edits_are_refused(mini):
    with pytest.raises(ValueError, match="not all zero"):
        Add(np.zeros(128))
    with pytest.raises(TapError, match="64 wide, and the activations at its site 128"):
        mini.respond(edited(QUERIES, Edit(SITE, Add(np.ones(64)))))
    with pytest.raises(TapError, match="no such tokens"):
        mini.act(OBSERVATIONS[:1], [""], edits=[Edit(Site("backbone", 0, "instruction"), Add(DIRECTION))])
    with pytest.raises(ValueError, match="must share"):
        vlascope.sweep(mini, [QUERIES, QUERIES[::-1]])
    later = dataclasses.replace(QUERIES[0], history=History(turns=(vlascope.Turn(OBSERVATIONS[1], ""),)))
    with pytest.raises(ValueError, match="earlier turns"):
        vlascope.sweep(mini, [QUERIES[:1], [later]])


def test_a_direction_in_half_precision_acts_as_in_full():
    direction = (100 * DIRECTION).astype(np.float16)
    half, full = (Add(each).change(TOKENS, 0) for each in (direction, direction.astype(float)))
    torch.testing.assert_close(half, full)


def test_integers_are_not_guessed_to_be_classes():
    with pytest.raises(ValueError, match="numbers or classes"):
        Erase.fit(np.eye(6), np.arange(6))
