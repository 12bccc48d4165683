"""OpenVLA-OFT: two cameras and the robot's state in, a chunk of continuous actions out, in one bidirectional pass."""

import pickle
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from vlascope.errors import CheckpointError
from vlascope.policies import weights
from vlascope.policies.catalogue import read_json
from vlascope.policies.libero_state import read, robot_state
from vlascope.policies.openvla import images, scaling
from vlascope.policies.openvla.checkpoint import CAMERAS, CHUNK, OpenVLACheckpoint
from vlascope.policies.openvla.network import Prismatic, mlp, timm_name, token_masks
from vlascope.policies.openvla.prompts import PromptEncoder, PromptTokens
from vlascope.policies.protocol import DType, Prompt, Query, Response
from vlascope.taps.hooks import Hooks

ACTION, STATE = 7, 8
SLOTS = CHUNK * ACTION
HEADS = ("action_head", "proprio_projector")


class _ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.ffn = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU())

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + self.ffn(hidden)


class OFTNetwork(nn.Module):
    def __init__(self, config: Mapping[str, Any], opening_id: int, closing_id: int) -> None:
        super().__init__()
        self._opening_id, self._closing_id = opening_id, closing_id
        self.base = Prismatic(config)
        width = self.base.width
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
        patches = base.see(pixels, hooks)
        words = base.embed(prompt.ids)
        parts = {
            "opening": base.embed(prompt.ids.new_full((rows, 1), self._opening_id)),
            **dict(zip(CAMERAS, patches.unbind(1), strict=True)),
            "state": self.proprio_projector(state)[:, None],
            "prompt": words,  # its padding comes first, so every other group has fixed positions
            "slots": words.new_zeros(rows, SLOTS, base.width),
            "closing": base.embed(prompt.ids.new_full((rows, 1), self._closing_id)),
        }
        masks = token_masks([(name, part.shape[1]) for name, part in parts.items()], rows, state.device)
        hidden = torch.cat(list(parts.values()), dim=1)
        last = hidden.shape[1] - SLOTS - 2
        margins = (last + 1 - words.shape[1], SLOTS + 1)
        index = torch.arange(hidden.shape[1], device=state.device).expand(rows, -1)
        masks |= {
            "all": nn.functional.pad(prompt.present, margins, value=True),
            "prompt": nn.functional.pad(prompt.present, margins),
            "instruction": nn.functional.pad(prompt.instruction, margins),
            "last": index == last,
            # Upstream reads the actions from one position before each slot.
            "action": (index >= last) & (index < last + SLOTS),
        }
        hidden = base.think(hidden, masks["all"].cumsum(dim=1) - 1, masks["all"][:, None], masks, hooks)
        read_out = base.language_model.model.norm(hidden[:, last : last + SLOTS])
        return self.action_head(read_out.reshape(rows, CHUNK, -1))


class OFTAdapter:
    def __init__(self, checkpoint: OpenVLACheckpoint, world: str, device: str, dtype: DType) -> None:
        folder = checkpoint.folder
        self._device, self._dtype = device, getattr(torch, dtype)
        self._size = checkpoint.config["image_sizes"][0]
        self._statistics = checkpoint.statistics[world]
        self._pixel_statistics = images.pixel_statistics(read_json(folder / "preprocessor_config.json"), device)
        special = read_json(folder / "tokenizer_config.json")
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.encoder = PromptEncoder(tokenizer, special["bos_token"], special["eos_token"])
        with torch.device("meta"):
            self.network = OFTNetwork(checkpoint.config, self.encoder.opening_id, self.encoder.closing_id)
        tensors = {timm_name(name): tensor for name, tensor in weights.read_safetensors(checkpoint.shards).items()}
        weights.fill(self.network.base, tensors, folder, device, dtype)
        self.network.base.rebuild_buffers(device)
        for head in HEADS:
            path = checkpoint.head_file(head)
            try:
                saved = torch.load(path, map_location="cpu", weights_only=True)
            except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
                raise CheckpointError(f"{path} is damaged, or holds more than tensors.") from error
            tensors = {name.removeprefix("module."): tensor for name, tensor in saved.items()}
            weights.fill(getattr(self.network, head), tensors, path, device, dtype)

    def prompt_length(self, prompt: Prompt) -> int:
        return len(self.encoder.encode(prompt)[0])

    def respond(self, queries: Sequence[Query], prompt_tokens: int, hooks: Hooks) -> Response:
        frames = [read(query.observation, camera) for query in queries for camera in CAMERAS.values()]
        levels = images.centre_crop(images.shrink(frames, self._size, self._device))
        pixels = images.standardise(levels, self._pixel_statistics).unflatten(0, (len(queries), len(CAMERAS)))
        state = np.stack([robot_state(query.observation) for query in queries])
        outputs = self.network(
            pixels.to(self._dtype),
            torch.tensor(scaling.normalise(state, self._statistics["proprio"]), dtype=self._dtype, device=self._device),
            self.encoder.batch([query.prompt for query in queries], prompt_tokens, self._device),
            hooks,
        )
        actions = scaling.simulator_actions(outputs.float().cpu().numpy(), self._statistics["action"])
        return Response(actions, np.zeros((len(queries), 0), np.int32))
