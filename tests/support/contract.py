"""What every family of policies must do. A family's tests inherit these, and give a `policy` fixture and `words`."""

import dataclasses

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import vlascope
from vlascope import Add, Edit, EpisodeKey, Patch, Prompt, Site
from vlascope.errors import CheckpointError, TapError
from vlascope.policies.inputs import camera_group
from vlascope.policies.policy import as_queries
from vlascope.policies.protocol import BatchShape
from vlascope.taps.sites import reaches_action

INSTRUCTIONS = ["turn on the stove", "open the top drawer and put the bowl inside", "put the bowl on the plate"]


def made_up_observations(size=64):
    rng = np.random.default_rng(0)

    def picture():
        return rng.integers(256, size=(8, 8, 3), dtype=np.uint8).repeat(size // 8, 0).repeat(size // 8, 1)

    return [
        {
            "agentview_image": picture(),
            "robot0_eye_in_hand_image": picture(),
            "robot0_eef_pos": rng.normal([0, 0, 1], 0.1),
            "robot0_eef_quat": (turn := rng.normal([4, 0, 0, 0], 0.5)) / np.linalg.norm(turn),
            "robot0_gripper_qpos": np.array([0.03, -0.03]),
        }
        for _ in INSTRUCTIONS
    ]


OBSERVATIONS = made_up_observations()
QUERIES = as_queries(OBSERVATIONS, INSTRUCTIONS, [EpisodeKey(0, state) for state in range(3)])


class Spy:
    def __init__(self, site):
        self.site = site

    def __call__(self, hidden, mask):
        self.hidden, self.mask = hidden, mask
        return hidden


def openvla_words(policy, mask):
    encoder = policy.adapter.encoder
    length = max(len(encoder.encode(query.prompt)[0]) for query in QUERIES)
    ids = encoder.batch([query.prompt for query in QUERIES], length, "cpu").ids
    end = mask.shape[1] - (57 if policy.checkpoint.heads else 0)
    return [
        encoder._tokenizer.decode(row[kept].tolist())
        for row, kept in zip(ids, mask[:, end - length : end], strict=True)
    ]


def top(policy, tokens="last"):
    return Site("backbone", policy.checkpoint.streams["backbone"].layers - 1, tokens)


def assert_close(found, expected, tolerance=1e-4):
    np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())


def pushes(policy, dose=1.0):
    """An edit in each stream's first and last phase, at its first and a later layer, for two token groups."""
    streams, sites = policy.checkpoint.streams, []
    for name, stream in streams.items():
        for phase in sorted({min(stream.tokens), max(stream.tokens), next(iter(stream.tokens))}):
            groups = [group for group in (stream.tokens[phase][0], "instruction") if group in stream.tokens[phase]]
            sites += [Site(name, layer, group, phase) for layer in {0, stream.layers - 2} for group in groups]
    means = policy.capture(QUERIES[:1], sites)
    return [
        Edit(site, Add(np.random.default_rng(n).normal(size=means[site].shape[1])), dose)
        for n, site in enumerate(sites)
    ]


def edited(queries, *edits):
    return [dataclasses.replace(query, edits=edits) for query in queries]


class ReaderContract:
    def words(self, policy, mask):
        """For `QUERIES`, the text of the tokens under a backbone mask."""
        raise NotImplementedError

    def outputs(self, policy, observations, prompts):
        return policy.activations(observations, prompts, [top(policy)])[top(policy)]

    def test_every_listed_site_is_hit_and_capture_changes_nothing(self, policy):
        spies = [Spy(site) for site in policy.sites]
        np.testing.assert_array_equal(policy.respond(QUERIES, spies).actions, policy.respond(QUERIES).actions)
        for spy in spies:
            assert spy.mask.shape == spy.hidden.shape[:2], spy.site
            assert spy.mask.any(dim=1).all(), spy.site
        # No two blocks, and no two passes, are one and the same.
        places = {(spy.site.stream, spy.site.layer, spy.site.phase): spy.hidden for spy in spies}
        assert len({hidden.float().numpy().tobytes() for hidden in places.values()}) == len(places)

    def test_each_image_and_the_instruction_change_the_output(self, policy):
        first = OBSERVATIONS[0]
        changed = [{**first, camera: OBSERVATIONS[1][camera]} for camera in policy.checkpoint.view.cameras]
        prompts = [INSTRUCTIONS[0]] * (1 + len(changed)) + [INSTRUCTIONS[1]]
        plain, *others = self.outputs(policy, [first, *changed, first], prompts)
        for other in others:
            assert np.abs(other - plain).max() > 1e-3 * np.abs(plain).max()

    def test_the_instruction_group_is_the_instructions_tokens(self, policy):
        spy = Spy(top(policy, "instruction"))
        policy.respond(QUERIES, [spy])
        assert [text.strip() for text in self.words(policy, spy.mask)] == INSTRUCTIONS

    def test_a_cameras_tokens_are_those_that_its_frame_reaches_first(self, policy):
        tower = next(name for name in policy.checkpoint.streams if name.startswith("vision"))
        camera = policy.checkpoint.view.cameras[-1]
        groups = [*map(camera_group, policy.checkpoint.view.cameras)]
        sites = [Site(stream, 0, group) for stream in (tower, "backbone") for group in groups]
        pair = [OBSERVATIONS[0], {**OBSERVATIONS[0], camera: 255 - OBSERVATIONS[0][camera]}]
        spies = [Spy(site) for site in sites]
        policy.respond(as_queries(pair, INSTRUCTIONS[:1] * 2), spies)
        for spy in spies:
            change = (spy.hidden[0] - spy.hidden[1]).float().norm(dim=-1)
            if spy.site.tokens == groups[-1]:
                assert spy.mask[0, change.argmax()]
                assert change[spy.mask[0]].min() > 0
            elif spy.site.stream == tower:
                assert change[spy.mask[0]].max() < 1e-5

    def test_a_row_does_not_depend_on_its_batch_or_its_padding(self, policy):
        sites = [top(policy, "all"), top(policy, "prompt"), top(policy, "last")]
        shape = policy.shape_for(4, [query.prompt for query in QUERIES])
        together = policy.capture(QUERIES, sites, BatchShape(4, shape.prompt_tokens + 5))
        for row, query in enumerate(QUERIES):
            for site, alone in policy.capture([query], sites).items():
                assert_close(together[site][row], alone[0])

    def test_a_missing_camera_is_named(self, policy):
        observation = {name: value for name, value in OBSERVATIONS[0].items() if name != "agentview_image"}
        with pytest.raises(CheckpointError, match="reads 'agentview_image'"):
            self.outputs(policy, [observation], [Prompt("", "bare")])

    def test_the_untrained_twin_repeats_and_has_none_of_the_weights(self, policy):
        twins = [vlascope.load_policy(policy.checkpoint.spec.name, untrained=True) for _ in range(2)]
        first, second, trained = (each.capture(QUERIES, [top(each)])[top(each)] for each in (*twins, policy))
        np.testing.assert_array_equal(first, second)
        assert np.abs(first - trained).mean() > 0.3 * np.abs(trained).mean()


class ActorContract(ReaderContract):
    def outputs(self, policy, observations, prompts):
        return policy.act(observations, prompts)

    def test_batched_actions_equal_single_ones(self, policy):
        assert_close(policy.respond(QUERIES).actions, [policy.respond([query]).actions[0] for query in QUERIES])

    def test_a_zero_dose_is_bit_identical_to_no_edit(self, policy):
        spies = [Spy(top(policy, "all")) for _ in range(2)]
        zero = policy.respond(edited(QUERIES, *pushes(policy, dose=0)), spies[:1])
        np.testing.assert_array_equal(zero.actions, policy.respond(QUERIES, spies[1:]).actions)
        np.testing.assert_array_equal(spies[0].hidden, spies[1].hidden)
        assert {landing.landed for row in zero.landings for landing in row} == {0}

    def test_rows_with_different_edits_equal_separate_runs(self, policy):
        edits = pushes(policy)
        queries = [*edited(QUERIES[:1], edits[0], edits[-1]), QUERIES[1], *edited(QUERIES[2:], edits[len(edits) // 2])]
        together, plain = policy.respond(queries).actions, policy.respond(QUERIES).actions
        assert_close(together, [policy.respond([query]).actions[0] for query in queries])
        assert [np.abs(row).max() > 1e-3 for row in together - plain] == [True, False, True]

    def test_the_reusing_sweep_equals_full_recomputation(self, policy):
        edits = pushes(policy)
        # Late edits come first and last, so that an early one would show if it had spoilt the tape.
        variants = [edited(QUERIES, *each) for each in [*zip(edits[::-1]), (), *zip(edits), (edits[0], edits[-1])]]
        swept = vlascope.sweep(policy, variants, rows=2)
        full = np.array([policy.respond(queries).actions for queries in variants])
        assert_close(swept.actions, full)
        assert len(np.unique(full.reshape(len(full), -1), axis=0)) > len(edits) / 2

    def test_a_sweep_saves_what_lies_before_the_edit(self, policy):
        edit = [edit for edit in pushes(policy) if edit.site.layer][-1]
        work = []
        for count in (1, 5):
            with FlopCounterMode(display=False) as counter:
                vlascope.sweep(policy, [edited(QUERIES, edit)] * count)
            work.append(counter.get_total_flops())
        assert (work[1] - work[0]) / 4 < 0.6 * work[0]

    def test_patching_everything_from_a_donor_gives_the_donors_action(self, policy):
        recipient = QUERIES[0]
        pictures = {camera: OBSERVATIONS[1][camera] for camera in policy.checkpoint.view.cameras}
        donor = dataclasses.replace(
            recipient, observation=recipient.observation | pictures, prompt=Prompt("turn on the plate")
        )
        sites = [
            Site(name, layer, "all" if "all" in groups else groups[0], phase)
            for name, stream in policy.checkpoint.streams.items()
            for phase, groups in stream.tokens.items()
            for layer in range(stream.layers)
        ]
        sites = [site for site in sites if reaches_action(site, policy.checkpoint.streams)]
        patches = [Edit(site, Patch(tokens)) for site, tokens in policy.donor_tokens([donor], sites).items()]
        patched, wanted, own = policy.respond([*edited([recipient], *patches), donor, recipient]).actions
        assert_close(patched, wanted)
        assert np.abs(own - wanted).max() > 0.01

    def test_a_site_is_refused_exactly_when_it_cannot_affect_the_action(self, policy):
        streams, plain, refused = policy.checkpoint.streams, policy.respond(QUERIES[:1]).actions, 0

        class Shove(Spy):
            def __call__(self, hidden, mask):
                noise = torch.randn(hidden.shape, generator=torch.Generator().manual_seed(0))
                return torch.where(mask[..., None], 30 * hidden.std() * noise, hidden)

        for site in policy.sites:
            if site.layer >= streams[site.stream].layers - 2 and site.phase in ("prefill", "denoise0"):
                reader = Spy(Site("backbone", streams["backbone"].layers - 1, "last"))
                moved = not np.array_equal(policy.respond(QUERIES[:1], [Shove(site), reader]).actions, plain)
                assert moved == reaches_action(site, streams), site
                if not moved:
                    refused += 1
                    with pytest.raises(TapError, match=r"cannot affect the action: \w+"):
                        policy.respond(edited(QUERIES, Edit(site, Add(np.ones(reader.hidden.shape[-1])))))
        assert refused
