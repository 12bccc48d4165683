import numpy as np
from support import MINI

import vlascope
from vlascope.engine.machine import Machine
from vlascope.policies.sources import BUNDLED
from vlascope.training.libero import language
from vlascope.training.libero.demonstrations import collect, demonstrate
from vlascope.training.libero.recipe import WORLD, Recipe
from vlascope.training.libero.train import train
from vlascope.worlds.libero import files


def test_paraphrases_are_held_out_sentences_of_known_words():
    tokenizer = language.build_tokenizer()
    assert tokenizer.get_vocab() == type(tokenizer).from_file(str(BUNDLED / MINI / "tokenizer.json")).get_vocab()
    trained = {prompt.text for prompt in language.training_prompts(seed=0)}
    known = {token for text in trained for token in tokenizer.encode(text).tokens} - {"<unk>"}
    for task in WORLD.tasks:
        assert task.instruction in trained
        assert len(task.paraphrases) >= 2
        for paraphrase in task.paraphrases:
            assert paraphrase not in trained
            assert set(tokenizer.encode(paraphrase).tokens) <= known


def test_demonstrations_repeat_and_start_from_no_official_state():
    first, again, other = demonstrate(8, 0, seed=0), demonstrate(8, 0, seed=0), demonstrate(8, 1, seed=0)
    np.testing.assert_array_equal(first.actions, again.actions)
    assert not np.array_equal(first.poses[0], other.poses[0])
    official = np.concatenate([files.initial_states("libero_goal", task) for task in range(10)])
    objects_xy = np.array([9, 10, 16, 17, 23, 24, 30, 31])
    assert np.abs(official[:, 1 + objects_xy] - first.poses[0, objects_xy]).max(axis=1).min() > 1e-3


def test_the_recipe_runs_and_gives_a_checkpoint_that_loads(tmp_path, observations):
    collect(tmp_path / "demonstrations.npz", per_task=1, seed=0, machine=Machine(cores=2))
    with np.load(tmp_path / "demonstrations.npz") as saved:
        assert set(saved["task"]) == set(range(10))
        assert saved["frames"].shape == (len(saved["actions"]), 2, 96, 96, 3)
    train(tmp_path / "policy", Recipe(steps=2, batch=4), tmp_path / "demonstrations.npz", Machine(device="cpu"))
    assert vlascope.load_policy(tmp_path / "policy").act(observations, ["turn on the stove"] * 3).shape == (3, 8, 7)
    assert (tmp_path / "policy" / "config.json").read_text() == (BUNDLED / MINI / "config.json").read_text()
