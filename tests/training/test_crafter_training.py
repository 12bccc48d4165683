import numpy as np
import torch
from torch.nn import functional

import vlascope
from vlascope import History, Turn, as_queries
from vlascope.engine.machine import Machine
from vlascope.training.crafter import demonstrations, train
from vlascope.training.crafter.recipe import CrafterRecipe
from vlascope.worlds.crafter.world import Crafter


def test_training_writes_a_checkpoint_whose_adapter_sees_what_training_saw(tmp_path, monkeypatch):
    demonstrations.collect(tmp_path / "shown.npz", 12, 0, Machine())
    with np.load(tmp_path / "shown.npz") as saved:
        row = np.flatnonzero((saved["skin"] == 0) & ((saved["ids"] == 6).sum(axis=1) == 98))[0]
        example = {name: values[[row]] for name, values in saved.items()}
    np.savez(tmp_path / "one.npz", **example)
    logits, cross_entropy = [], functional.cross_entropy
    monkeypatch.setattr(
        functional, "cross_entropy", lambda found, labels: logits.append(found) or cross_entropy(found, labels)
    )
    monkeypatch.setattr(train, "LEARNING_RATE", 0)
    train.train(tmp_path / "policy", CrafterRecipe(steps=1, batch=1), tmp_path / "one.npz", Machine(device="cpu"))

    policy, simulator = vlascope.load_policy(tmp_path / "policy"), Crafter().simulator()
    before, now = (simulator.render(0, pose, policy.checkpoint.view) for pose in example["kinds"].reshape(2, -1))
    text = policy.adapter.conversation.reply(example["ids"][0].tolist())
    instruction, reply = text.split("Task:")[1].split("<|")[0], text.split("assistant:")[1].split("<|im_end|>")[0]
    stated = policy.respond(as_queries([now], [instruction], history=[History(turns=(Turn(before, reply),))])).stated
    at_the_verb = torch.softmax(logits[0][np.argmax(example["labels"][0] >= 0)].detach(), dim=0)
    np.testing.assert_allclose(stated["p_Mine"], at_the_verb[policy.adapter.conversation.verb_ids[1]], rtol=1e-4)
