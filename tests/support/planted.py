"""A hand-built policy for the toy world.

Unit 0 of its residual stream sets how far forward it moves. Unit 1 holds the hand's height, which nothing reads.
The rest is noise.
"""

import os

import numpy as np
import torch

from vlascope.policies.protocol import Response
from vlascope.taps.sites import Stream
from vlascope.worlds.protocol import View

WIDTH = 12


class Planted:
    view = View(("agentview_image",), 16)
    streams = {"backbone": Stream(2, {"prefill": ("all",)})}  # noqa: RUF012
    worlds, dtype, acts, environment = (), "float32", True, "main"

    def __init__(self, spec, source, _locate):
        self.spec, self.sources = spec, (source,)

    def load(self, *_):
        return self

    def prompt_length(self, _prompt):
        return 1

    def respond(self, queries, _prompt_tokens, hooks):
        hidden = np.array([np.random.default_rng(query.noise_seed).normal(size=WIDTH) for query in queries])
        hidden[:, 1] = [30 * (query.observation["robot0_eef_pos"][2] - 1) for query in queries]
        hidden = torch.tensor(hidden, dtype=torch.float32)[:, None]
        for layer in range(2):
            hidden = hooks("backbone", layer, "prefill", hidden, {"all": torch.ones(len(queries), 1, dtype=bool)})
        actions = np.zeros((len(queries), 2, 7))
        actions[..., 0] = np.tanh(0.3 * hidden[:, :, 0].numpy())
        return Response.of_actions(actions)


class Copier(Planted):
    """Its second block copies unit 0 into unit 1."""

    def respond(self, queries, _prompt_tokens, hooks):
        hidden = torch.tensor(np.array([query.observation["hidden"] for query in queries]))[:, None]
        masks = {"all": torch.ones(len(queries), 1, dtype=bool)}
        hidden = hooks("backbone", 0, "prefill", hidden, masks).clone()
        hidden[..., 1] += hidden[..., 0]
        return Response.of_actions(hooks("backbone", 1, "prefill", hidden, masks)[..., [0] * 7].numpy())


class Weighted(Planted):
    """Its activations are scaled by the one number in its folder, and it can be told how many rows fit its "GPU"."""

    def respond(self, queries, prompt_tokens, hooks):
        if len(queries) > int(os.environ.get("ROWS_THAT_FIT", 1024)):
            raise torch.OutOfMemoryError("CUDA out of memory")
        weight = float(self.sources[0].path("weight.txt").read_text())
        return super().respond(queries, prompt_tokens, lambda *place: hooks(*place[:3], weight * place[3], place[4]))


def weighted(folder, weight):
    folder.mkdir(exist_ok=True)
    (folder / "weight.txt").write_text(str(weight))
    return {"name": str(folder), "family": "support.planted:Weighted"}
