import dataclasses
import shutil

import numpy as np
import pytest
import torch
from support import ROOT
from support.contract import assert_close
from support.tiny_openha import SYSTEM_PROMPT, conversation_text, stock_inputs, write_openha
from transformers import Qwen2VLForConditionalGeneration

import vlascope
from vlascope import Add, Edit, EpisodeKey, History, Oppose, Patch, Prompt, Site, Turn, as_queries
from vlascope.errors import CheckpointError, TapError
from vlascope.policies.openha import grammar, packing
from vlascope.policies.openha.sampling import sample
from vlascope.policies.openha.tower import run_tower
from vlascope.policies.protocol import BatchShape
from vlascope.taps.hooks import Hooks
from vlascope.training.crafter.expert import expert
from vlascope.worlds import keyboard
from vlascope.worlds.crafter.world import Crafter

MINIATURE = "mini-openha-crafter"
INSTRUCTIONS = ["Mine the oak log.", "Kill the sheep, and quickly.", "Approach."]
EARLIER = ["Grounding: Kill \n, Action: press(w)", "Grounding: Mine \n, Action: move(3, 0) and press() and click(left)"]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return write_openha(tmp_path_factory.mktemp("openha") / "checkpoint")


@pytest.fixture(scope="module")
def tiny(released):
    return vlascope.load_policy(released["name"], system_prompt=released["system_prompt"])


@pytest.fixture(scope="module")
def miniature():
    return vlascope.load_policy(MINIATURE)


def conversations():
    """Rows with no, one and three earlier turns, of which the policy keeps two."""
    frames = [{"pov": frame} for frame in np.random.default_rng(0).integers(256, size=(7, 60, 110, 3), dtype=np.uint8)]
    turns = [Turn(frame, reply) for frame, reply in zip(frames[3:], EARLIER * 2, strict=True)]
    history = [History(), History(1, turns=(turns[0],)), History(3, turns=tuple(turns[1:]))]
    return as_queries(frames[:3], INSTRUCTIONS, [EpisodeKey(1, state) for state in range(3)], history=history)


@pytest.fixture(scope="module")
def play(miniature):
    """The queries of the expert's episode of each verb."""
    world, queries = Crafter(), []
    simulator = world.simulator()
    for task in range(3):
        episode, history = simulator.start(key := EpisodeKey(task, 1)), History()
        while episode.moment.goals[task] != 1:
            seen = simulator.render(task, episode.moment.pose, miniature.checkpoint.view)
            queries += as_queries([seen], [world.tasks[task].instruction], [key], history=[history])
            reply = str(expert(episode.moment.pose, world.tasks[task].verb, episode.moment.labels["clicked"]))
            episode.step(action := grammar.parse(reply)[0])
            history = History(history.step + 1, action, turns=(Turn(seen, reply),))
    return queries


def uncached(model, inputs, seed, limit, ends):
    """Stock transformers, with a whole pass for every token. Gives the tokens, and the first pass's output."""
    uniforms, tokens, first = np.random.default_rng(seed).random(limit + 2), [], None
    with torch.inference_mode():
        while len(tokens) < limit:
            ids = torch.cat([inputs["input_ids"], torch.tensor([tokens], dtype=torch.long)], dim=1)
            longer = {
                "inputs_embeds": model.get_input_embeddings()(ids),
                # These only say where the frames go. Random weights can write an image's token, which is no frame.
                "input_ids": torch.nn.functional.pad(inputs["input_ids"], (0, len(tokens))),
                "mm_token_type_ids": torch.nn.functional.pad(inputs["mm_token_type_ids"], (0, len(tokens))),
            }
            output = model(**inputs | longer, use_cache=False, output_hidden_states=True)
            first = first or output
            token = sample(output.logits[:, -1], torch.tensor([uniforms[len(tokens) + 1]]), 0.8, 0.99).item()
            if token in ends:
                break
            tokens.append(token)
    return tokens, first


@pytest.fixture(params=[packing.CHUNK_TOKENS, 48], ids=["one chunk", "many chunks"])
def chunks(request, monkeypatch):
    monkeypatch.setattr(packing, "CHUNK_TOKENS", request.param)
    monkeypatch.setattr(packing, "LENGTH_STEP", request.param // 3)


@pytest.mark.usefixtures("chunks")
def test_cached_batches_equal_uncached_stock_transformers(released, tiny):
    stock, queries = Qwen2VLForConditionalGeneration.from_pretrained(released["name"]), conversations()
    conversation, site = tiny.adapter.conversation, Site("backbone", 1, "last", "verb")
    stated, captured = tiny.respond(queries).stated, tiny.capture(queries, [site])[site]
    for row, query in enumerate(queries):
        turns = query.history.turns[-2:]
        text = conversation_text(query.prompt.text, [turn.reply for turn in turns]) + "Grounding:"
        frames = [*(turn.observation["pov"] for turn in turns), query.observation["pov"]]
        tokens, first = uncached(
            stock, stock_inputs(conversation._tokenizer, text, frames), query.noise_seed, 64, (0, 2)
        )
        assert len(tokens) > 5
        assert stated["reply"][row] == conversation.reply(tokens)
        assert_close(captured[row], first.hidden_states[2][0, -1].numpy())
        chances = first.logits[0, -1].softmax(dim=0)
        assert_close(stated["p_Kill"][row], chances[conversation.tokens(" Kill")[0]].item())


def test_the_miniatures_cached_replies_equal_uncached_ones(miniature, play):
    stock = Qwen2VLForConditionalGeneration.from_pretrained(ROOT / "resources" / MINIATURE)
    conversation, replies = miniature.adapter.conversation, miniature.respond(play).stated["reply"]
    for query, reply in zip(play, replies, strict=True):
        turns = query.history.turns
        ids = torch.tensor(conversation.ids(query.prompt, tuple(turn.reply for turn in turns), 49))[None]
        pictures = miniature.adapter.sight.patches([each.observation["pov"] for each in (*turns, query)])
        inputs = {**pictures, "input_ids": ids, "mm_token_type_ids": (ids == conversation.image_id).int()}
        assert reply == conversation.reply(uncached(stock, inputs, query.noise_seed, 10, conversation.end_ids)[0])
    assert {*map(grammar.verb_of, replies)} == {"Approach", "Mine", "Kill"}


def test_a_full_frame_is_299_tokens(tiny):
    assert tiny.adapter.sight.grid([np.zeros((360, 640, 3), np.uint8)]) == (13, 23)


@pytest.mark.usefixtures("chunks")
def test_a_reply_depends_on_its_seed_and_not_on_its_companions(tiny):
    queries = conversations()
    shape = BatchShape(4, tiny.shape_for(4, [query.prompt for query in queries]).prompt_tokens)
    together = tiny.respond(queries, shape=shape).stated
    tiny.adapter.sight._seen.clear()
    for row, query in enumerate(queries):
        for name, alone in tiny.respond([query], shape=shape).stated.items():
            assert alone[0] == together[name][row]
    assert tiny.respond([dataclasses.replace(queries[0], noise_seed=1)]).stated["reply"] != together["reply"][0]


@pytest.mark.usefixtures("chunks")
def test_an_edit_of_one_rows_system_prompt_stays_in_that_row(tiny):
    queries, width = conversations(), tiny.adapter.model.config.text_config.hidden_size
    push = Edit(Site("backbone", 0, "all"), Add(np.random.default_rng(0).normal(size=width)), 1)
    plain, edited = (
        tiny.respond([dataclasses.replace(queries[0], edits=edits), *queries[1:]]).stated["p_Kill"]
        for edits in ((), (push,))
    )
    assert (plain == edited).tolist() == [False, True, True]


def test_packing_drops_the_padding_and_what_a_row_shares_with_the_first():
    ids = np.array([[1, 2, 3, 4, 0], [1, 2, 9, 4, 5], [7, 2, 3, 0, 0]])
    packed = packing.Packing.of(ids > 0, ids == ids[0], "cpu")
    (chunk,) = packed.pack(torch.tensor(ids))
    assert chunk.unique_consecutive().tolist() == [1, 2, 3, 4, 9, 4, 5, 7, 2, 3]
    padded = packed.unpack([chunk], torch.tensor(ids))
    packed.lend(padded[:, None, :, None])
    assert padded.tolist() == ids.tolist()


def test_sampling_has_the_nucleus_distribution():
    logits = 0.8 * torch.tensor([0.005, 0.6, 0.095, 0.3]).log().expand(2000, -1)
    drawn = sample(logits, torch.linspace(0, 1, 2001, dtype=torch.float64)[:-1], 0.8, 0.99)
    np.testing.assert_allclose(np.bincount(drawn) / 2000, np.array([0, 0.6, 0.095, 0.3]) / 0.995, atol=1e-3)


@torch.inference_mode()
def test_the_tower_equals_transformers_on_frames_that_are_not_square(tiny):
    sight, frames = tiny.adapter.sight, [query.observation["pov"] for query in conversations()]
    stock, pictures = tiny.adapter.model.model.visual, sight.patches(frames)
    ours = run_tower(stock, pictures["pixel_values"].unflatten(0, (3, -1)), sight.grid(frames), Hooks())
    theirs = stock(pictures["pixel_values"], grid_thw=pictures["image_grid_thw"]).pooler_output
    torch.testing.assert_close(ours.flatten(0, 1), theirs)


def test_a_frame_goes_through_the_tower_once(tiny):
    first, calls = conversations()[2], []
    tiny.respond([first])
    history = History(4, turns=(*first.history.turns, Turn(first.observation, EARLIER[0])))
    later = dataclasses.replace(first, observation={"pov": 255 - first.observation["pov"]}, history=history)
    with tiny.adapter.model.model.visual.merger.register_forward_hook(lambda *_: calls.append(1)):
        tiny.respond([later])
    assert len(calls) == 1


def test_every_site_is_hit_and_a_recorded_reply_gives_the_same_activations(miniature, play):
    sites, with_history = miniature.sites, [query for query in play if query.history.turns]
    written = miniature.respond(with_history).stated
    reread = [
        dataclasses.replace(query, reply=str(reply))
        for query, reply in zip(with_history, written["reply"], strict=True)
    ]
    generated, replayed = miniature.capture(with_history, sites), miniature.capture(reread, sites)
    for site in sites:
        assert_close(replayed[site], generated[site])
    assert len({mean.tobytes() for mean in generated.values()}) == len(sites)
    np.testing.assert_array_equal(written["p_click"] > 0.5, written["click"] == 1)
    assert 0 < written["click"].mean() < 1


def test_a_zero_dose_changes_nothing_and_a_sweep_equals_recomputation(miniature, play):
    rng = np.random.default_rng(0)
    sites = [Site("backbone", 2, "last", "click"), Site("backbone", 1, "image"), Site("backbone", 2, "last", "verb")]
    edits = [Edit(site, Add(rng.normal(size=64)), 2) for site in sites]
    variants = [[dataclasses.replace(query, edits=each) for query in play] for each in [(), *zip(edits), ()]]
    full = [miniature.respond(queries).stated for queries in variants]
    swept = vlascope.sweep(miniature, variants, rows=len(play)).stated
    for name in ("reply", "p_Mine", "p_click"):
        np.testing.assert_array_equal(swept[name], [each[name] for each in full])
    assert len({each["p_click"].tobytes() for each in full}) == 4
    zero = [
        dataclasses.replace(query, edits=tuple(dataclasses.replace(edit, dose=0) for edit in edits)) for query in play
    ]
    for name, values in miniature.respond(zero).stated.items():
        np.testing.assert_array_equal(values, full[0][name])


def test_a_patch_after_the_last_block_is_the_same_as_forcing_the_verb(miniature, play):
    site, verbs = Site("backbone", 5, "last", "verb"), miniature.respond(play).stated["verb"]
    donor = miniature.donor_tokens([play[[*verbs].index("Kill")]], [site])[site]
    patched = miniature.respond([dataclasses.replace(query, edits=(Edit(site, Patch(donor)),)) for query in play])
    forced = miniature.respond(
        [dataclasses.replace(query, prompt=Prompt(query.prompt.text, verb="Kill")) for query in play]
    )
    assert set(forced.stated["verb"]) == {"Kill"}
    np.testing.assert_array_equal(patched.stated["reply"], forced.stated["reply"])


def test_forced_clicks_and_the_opposing_schedule_both_alternate(miniature, play):
    clicked = np.array(
        [query.history.action is not None and query.history.action[keyboard.ATTACK] == 1 for query in play]
    )
    forced = [dataclasses.replace(query, prompt=Prompt(query.prompt.text, alternate_clicks=True)) for query in play]
    np.testing.assert_array_equal(miniature.respond(forced).stated["click"], ~clicked)
    site, clicks = Site("backbone", 5, "last", "click"), miniature.respond(play).stated["click"] == 1
    seen = miniature.capture(play, [site])[site]
    edit = Edit(
        site, Add(seen[clicks].mean(axis=0) - seen[~clicks].mean(axis=0)), 3, Oppose(keyboard.MEASURES["attack"])
    )
    opposed = miniature.respond([dataclasses.replace(query, edits=(edit,)) for query in play])
    np.testing.assert_array_equal(opposed.stated["click"], ~clicked)


def test_a_dead_site_and_a_prompt_that_holds_a_frame_are_refused(miniature, play):
    with pytest.raises(TapError, match="cannot affect the action"):
        miniature.respond([dataclasses.replace(play[0], edits=(Edit(Site("backbone", 5, "image"), Add(np.ones(64))),))])
    with pytest.raises(CheckpointError, match="stands for a frame"):
        miniature.act([play[0].observation], ["Mine <|image_pad|>"])


def test_a_policy_that_writes_no_verb_cannot_be_given_one(mini, observations):
    with pytest.raises(CheckpointError, match="writes no verb"):
        mini.act(observations[:1], [Prompt("turn on the stove", verb="Mine")])


def test_the_system_prompt_is_required_and_checked(released, tmp_path):
    with pytest.raises(CheckpointError, match=r"needs the system prompt.*grounding-coa\.txt"):
        vlascope.load_policy(released["name"])
    (file := tmp_path / "prompt.txt").write_text(SYSTEM_PROMPT.strip())
    with pytest.raises(CheckpointError, match="is not the prompt"):
        vlascope.load_policy(released["name"], system_prompt=str(file))
    file.write_bytes(SYSTEM_PROMPT.replace("\n", "\r\n").encode("utf-8-sig"))
    assert vlascope.load_policy(released["name"], system_prompt=str(file)).checkpoint.system_prompt == SYSTEM_PROMPT


def test_a_checkpoint_without_settings_of_its_own_needs_upstreams_prompt(released, tmp_path):
    folder = shutil.copytree(released["name"], tmp_path / "copy")
    (folder / "config.json").write_text((folder / "config.json").read_text().replace('"openha"', '"unused"'))
    with pytest.raises(CheckpointError, match="not 43e67a41e3550d6c"):
        vlascope.load_policy(folder, system_prompt=released["system_prompt"])


def test_the_miniature_is_small_deep_enough_and_has_a_history(miniature):
    assert sum(file.stat().st_size for file in (ROOT / "resources" / MINIATURE).iterdir()) < 10e6
    assert miniature.checkpoint.streams["backbone"].layers >= 6
    assert miniature.checkpoint.view.memory >= 1
