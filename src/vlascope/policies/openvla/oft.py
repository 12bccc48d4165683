"""OpenVLA-OFT: two cameras and the robot's state in, a chunk of continuous actions out, in one bidirectional pass."""

import functools
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vlascope.errors import CheckpointError
from vlascope.policies import weights
from vlascope.policies.blocks import bidirectional_block, for_size
from vlascope.policies.inputs import robot_state
from vlascope.policies.openvla import scaling
from vlascope.policies.openvla.checkpoint import ACTION, CHUNK, OpenVLACheckpoint
from vlascope.policies.openvla.frontend import Frontend
from vlascope.policies.openvla.network import Prismatic, mlp
from vlascope.policies.openvla.prompts import PromptTokens
from vlascope.policies.protocol import Query, Response
from vlascope.policies.spec import DType
from vlascope.taps.hooks import Hooks
from vlascope.taps.masks import full, placed

STATE = 8
SLOTS = CHUNK * ACTION


class _ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.ffn = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU())

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + self.ffn(hidden)


class OFTNetwork(nn.Module):
    def __init__(self, base: Prismatic, closing_id: int) -> None:
        super().__init__()
        self.base, self._closing_id, width = base, closing_id, base.width
        self.proprio_projector = mlp(STATE, width, width)
        head = OrderedDict(
            layer_norm1=nn.LayerNorm(ACTION * width),
            fc1=nn.Linear(ACTION * width, width),
            relu=nn.ReLU(),
            mlp_resnet_blocks=nn.Sequential(_ResidualBlock(width), _ResidualBlock(width)),
            layer_norm2=nn.LayerNorm(width),
            fc2=nn.Linear(width, ACTION),
        )
        self.action_head = nn.Sequential(OrderedDict(model=nn.Sequential(head)))

    def forward(self, pixels: Tensor, state: Tensor, prompt: PromptTokens, hooks: Hooks) -> Tensor:
        """Normalised actions as [row, chunk, action]."""
        rows, base = len(state), self.base
        closing = base.embed(prompt.ids.new_full((rows, 1), self._closing_id))
        tail = torch.cat([closing.new_zeros(rows, SLOTS, base.width), closing], dim=1)
        hidden, masks = base.assemble(pixels, prompt, hooks, self.proprio_projector(state)[:, None], tail)
        first = hidden.shape[1] - SLOTS - 2  # upstream reads the actions from one position before each slot
        masks["action"] = placed(full(rows, SLOTS, state.device), first, hidden.shape[1])
        llama, present = base.language_model.model, masks["all"]
        rotation, run = (
            llama.rotary_emb(hidden, present.cumsum(dim=1) - 1),
            for_size(bidirectional_block, hidden, hooks),
        )
        for layer, block in enumerate(llama.layers):
            output = hooks.remember(layer, functools.partial(run, block, hidden, rotation, present[:, None, None]))
            hidden = hooks("backbone", layer, "prefill", output, masks)
        read_out = llama.norm(hidden[:, first : first + SLOTS])
        return self.action_head(read_out.reshape(rows, CHUNK, -1))


class OFTAdapter(Frontend):
    def __init__(self, checkpoint: OpenVLACheckpoint, statistics: Mapping[str, Any], device: str, dtype: DType) -> None:
        super().__init__(checkpoint, device, dtype)
        if "proprio" not in statistics:
            raise CheckpointError(f"The statistics of {checkpoint.spec.name} lack `proprio`, which OFT needs.")
        self._statistics = statistics
        base = self.load_base()
        with self.building():
            self.network = OFTNetwork(base, self.encoder.closing_id)
        for part, file in checkpoint.heads.items():
            head = getattr(self.network, part)
            if not checkpoint.spec.untrained:
                saved = weights.read_tensors([checkpoint.source.path(file)])
                tensors = {name.removeprefix("module."): tensor for name, tensor in saved.items()}
                weights.fill(head, tensors, file, device, self.dtype)
            head.to(device, self.dtype).eval().requires_grad_(False)

    def respond(self, queries: Sequence[Query], prompt_tokens: int, hooks: Hooks) -> Response:
        pixels, prompt = self.encode(queries, prompt_tokens, hooks)
        states = np.stack([robot_state(query.observation, STATE) for query in queries])
        state = torch.tensor(scaling.normalise(states, self._statistics["proprio"])).to(self.device, self.dtype)
        outputs = self.network(pixels, state, prompt, hooks).float().cpu().numpy()
        return Response.of_actions(scaling.simulator_actions(outputs, self._statistics["action"], scaling.OFT_EPSILON))
