"""OpenVLA: one camera in, and one action out as seven greedily decoded tokens."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from vlascope.errors import CheckpointError
from vlascope.policies.openvla import scaling
from vlascope.policies.openvla.causal import CausalPasses
from vlascope.policies.openvla.checkpoint import DECODE_PHASES, OpenVLACheckpoint
from vlascope.policies.openvla.frontend import Frontend
from vlascope.policies.protocol import Query, Response
from vlascope.policies.spec import DType
from vlascope.taps.hooks import Hooks
from vlascope.taps.masks import full


class OpenVLAAdapter(Frontend):
    def __init__(self, checkpoint: OpenVLACheckpoint, statistics: Mapping[str, Any], device: str, dtype: DType) -> None:
        super().__init__(checkpoint, device, dtype)
        config = checkpoint.config
        self.network, self._statistics = self.load_base(), statistics["action"]
        self._bins = config["n_action_bins"]
        self._vocabulary = config["text_config"]["vocab_size"] - config["pad_to_multiple_of"]

    def respond(self, queries: Sequence[Query], prompt_tokens: int, hooks: Hooks) -> Response:
        pixels, prompt = self.encode(queries, prompt_tokens, hooks)
        hidden, masks = self.network.assemble(pixels, prompt, hooks)
        llama, shared = self.network.language_model, hidden.shape[1] - prompt_tokens
        passes = CausalPasses(llama.model, hooks, masks["all"], shared, len(DECODE_PHASES))
        masks, tokens, finite = masks | {"action": masks["last"]}, [], []
        # Always seven: upstream would stop at an early end token, and then read part of the prompt as the action.
        for phase in ("prefill", *DECODE_PHASES):
            logits = llama.lm_head(llama.model.norm(passes.run(phase, hidden, masks)))
            tokens.append(logits.argmax(dim=-1))
            finite.append(logits.isfinite().all())  # looked at last, so that the GPU never waits for this loop
            hidden, masks = self.network.embed(tokens[-1]), {"action": full(len(queries), 1, self.device)}
        if not torch.stack(finite).all():  # an argmax over NaN would pass for a token
            raise CheckpointError(f"{self._checkpoint.spec.name} gave logits that are not finite.")
        return self.decode(torch.cat(tokens, dim=1).cpu().numpy())

    def decode(self, tokens: np.ndarray) -> Response:
        """Action tokens count down from the vocabulary's end. As upstream, any word is read as the largest value."""
        edges = np.linspace(-1, 1, self._bins)
        bins = self._vocabulary - 1 - tokens
        values = ((edges[:-1] + edges[1:]) / 2)[bins.clip(0, self._bins - 2)]
        strays = ((bins < 0) | (bins >= self._bins)).sum(axis=1)
        return Response(scaling.simulator_actions(values, self._statistics)[:, None], tokens, strays)
