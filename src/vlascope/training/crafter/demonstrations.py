"""The expert's play, as the token sequences and tile kinds that the miniature learns from."""

import dataclasses
import functools
import multiprocessing
from pathlib import Path

import numpy as np

from vlascope.digests import seed_from
from vlascope.engine.machine import Machine
from vlascope.policies.openha import grammar
from vlascope.training.crafter import language
from vlascope.training.crafter.expert import KEYS, TURN, expert
from vlascope.training.crafter.recipe import REPLY_TOKENS, TRAINED_ON
from vlascope.worlds.arenas import APPROACH, VERBS
from vlascope.worlds.crafter import tiles
from vlascope.worlds.crafter.episode import CrafterEpisode
from vlascope.worlds.threads import single_threaded

IGNORED = -100  # PyTorch's mark for a place without a label
LENGTH = 2 * tiles.SIDE**2 + 2 * REPLY_TOKENS + 24
TICKS = {"Approach": 12, "Mine": 20, "Kill": 26}
RANDOM_SKIN = len(TRAINED_ON)
_conversation = functools.cache(lambda: language.build_conversation()[1])


def collect(output: Path, episodes: int, seed: int, machine: Machine) -> None:
    seeds = [seed_from("crafter", seed, episode) for episode in range(episodes)]
    with single_threaded(), multiprocessing.get_context("spawn").Pool(machine.cores) as pool:
        parts = pool.map(demonstrate, seeds)
    with output.open("wb") as stream:
        np.savez(stream, allow_pickle=False, **{name: np.concatenate([p[name] for p in parts]) for name in parts[0]})


def demonstrate(seed: int) -> dict[str, np.ndarray]:
    """The labels are always the expert's. What is played, and so remembered, is sometimes not."""
    rng, conversation = np.random.default_rng(seed), _conversation()
    task, skin = rng.choice(len(VERBS), p=(0.25, 0.35, 0.4)), min(int(rng.integers(2 * RANDOM_SKIN)), RANDOM_SKIN)
    asked, episode = VERBS[task], CrafterEpisode(task, len(VERBS), seed)
    prompt = language.prompt_for(asked, (*TRAINED_ON, None)[skin])
    # A verb that is put in its mouth must be followed, or forcing one would be no positive control.
    dictated, dictation = str(rng.choice(VERBS)), rng.choice([0, 0.5, 1], p=(0.6, 0.15, 0.25))
    stumbling, twitching = rng.choice([0, 0.1, 0.25]), rng.choice([0, 0.5], p=(0.85, 0.15))
    rows, last_pose = [], episode.moment.pose
    earlier: tuple[str, ...] = ()
    for _ in range(TICKS[dictated if dictation and dictated != APPROACH else asked]):
        pose, clicked = episode.moment.pose, bool(episode.moment.labels["clicked"])
        reply = own = expert(pose, asked, clicked)
        if rng.random() < dictation:
            reply = expert(pose, asked, clicked, dictated)
        context = conversation.ids(prompt, earlier, tiles.SIDE**2)
        written = conversation.tokens(str(reply).removeprefix(grammar.OPENING))
        ids, labels = np.zeros(LENGTH, np.int16), np.full(LENGTH, IGNORED, np.int16)
        ids[: len(context) + len(written)] = [*context, *written]
        wanted = [conversation.verb_ids[VERBS.index(own.verb)], *written[1:], conversation.end_ids[0]]
        labels[len(context) - 1 : len(context) + len(written)] = wanted
        rows.append((ids, labels, np.r_[last_pose, pose], skin))
        if rng.random() < stumbling:
            turn, key = int(rng.choice([-TURN, 0, 0, TURN])), str(rng.choice(["", *KEYS]))
            reply = dataclasses.replace(reply, turn=turn, key=key)
        if rng.random() < max(stumbling / 2, twitching):
            reply = dataclasses.replace(reply, click=not reply.click)
        episode.step(grammar.parse(str(reply))[0])
        earlier, last_pose = (str(reply),), pose
    return dict(zip(("ids", "labels", "kinds", "skin"), map(np.array, zip(*rows, strict=True)), strict=True))
