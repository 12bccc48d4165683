"""Runs the engine without the workflow."""

import json
import tempfile
from pathlib import Path

from support import MINI
from vlascope.engine.machine import Machine
from vlascope.engine.rollout import run_block
from vlascope.engine.trials import Setup, Subject, Trial
from vlascope.policies.catalogue import find_checkpoint
from vlascope.policies.protocol import Prompt
from vlascope.policies.sources import Locator
from vlascope.policies.spec import PolicySpec
from vlascope.worlds.protocol import EpisodeKey


def setup_for(world):
    return Setup(
        Subject(find_checkpoint(PolicySpec(MINI), Locator()), "weights", "code", "float32", "libero_goal"),
        world,
        "code",
    )


def trials_for(world, tasks, states):
    return [Trial(EpisodeKey(task, state), Prompt(world.tasks[task].instruction)) for task in tasks for state in states]


def roll_out(store, world, trials, keep_frames=False, **machine):
    """The block's manifest, and the facts for its receipt."""
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder, "manifest.json")
        facts = run_block(manifest, setup_for(world), trials, store, Machine(device="cpu", **machine), keep_frames)
        return json.loads(manifest.read_text()) | facts
