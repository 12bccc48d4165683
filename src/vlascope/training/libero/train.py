"""Clones the demonstrations into a miniature OpenVLA-OFT, through the network that the adapter runs."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vlascope.devices import resolve_device
from vlascope.engine.machine import Machine
from vlascope.policies.openvla import images, scaling
from vlascope.policies.openvla.network import Prismatic
from vlascope.policies.openvla.oft import OFTNetwork
from vlascope.policies.openvla.prompts import PromptEncoder, PromptTokens
from vlascope.taps.hooks import Hooks
from vlascope.training.descent import EMBEDDINGS, descend
from vlascope.training.libero import language
from vlascope.training.libero.export import export
from vlascope.training.libero.recipe import IMAGE_SIZE, PREPROCESSOR, Recipe, model_config

LEARNING_RATE = 1e-3
STATE_NOISE = 0.02


def train(output: Path, recipe: Recipe, demonstrations: Path, machine: Machine) -> None:
    device = resolve_device(machine.device)
    torch.manual_seed(recipe.seed)
    statistics, (frames, states, tasks, actions) = _examples(demonstrations, device)
    tokenizer = language.build_tokenizer()
    encoder = PromptEncoder(tokenizer, language.SPECIAL_TOKENS["bos_token"], language.SPECIAL_TOKENS["eos_token"])
    texts = language.training_prompts(recipe.seed)
    prompts = encoder.batch(texts, max(len(encoder.encode(text)[0]) for text in texts), device)
    pixel_statistics = images.pixel_statistics(PREPROCESSOR, device)
    network = fresh_network(tokenizer.get_vocab_size(), encoder).to(device)
    no_hooks = Hooks()

    def loss(levels: Tensor, state: Tensor, prompt: PromptTokens, action: Tensor) -> Tensor:
        pixels = images.standardise(_augment(levels.flatten(0, 1)), pixel_statistics).unflatten(0, levels.shape[:2])
        with torch.autocast(device, torch.bfloat16):
            predicted = network(pixels, state + STATE_NOISE * torch.randn_like(state), prompt, no_hooks)
        return functional.l1_loss(predicted.float(), action)

    def batch() -> tuple[Tensor, Tensor, PromptTokens, Tensor]:
        rows = torch.randint(len(tasks), (recipe.batch,), device=device)
        wording = tasks[rows] * language.PROMPTS_PER_TASK + torch.randint_like(rows, language.PROMPTS_PER_TASK)
        return frames[rows], states[rows], PromptTokens(*(part[wording] for part in prompts)), actions[rows]

    descend(network, loss, batch, recipe.steps, LEARNING_RATE)
    export(network, tokenizer, statistics, recipe.steps, output)


def fresh_network(vocabulary: int, encoder: PromptEncoder) -> OFTNetwork:
    """The libraries' own initialisation suits wide or pretrained models, and learns slowly at this size."""
    network = OFTNetwork(Prismatic(model_config(vocabulary), encoder.opening_id), encoder.closing_id)
    for name, parameter in network.named_parameters():
        if name.endswith("gamma"):
            torch.nn.init.ones_(parameter)
        elif name.endswith(EMBEDDINGS):
            torch.nn.init.normal_(parameter, std=0.2)
        elif "projector" in name and parameter.ndim == 2:
            torch.nn.init.normal_(parameter, std=parameter.shape[1] ** -0.5)
    return network


def _examples(demonstrations: Path, device: str) -> tuple[dict[str, Any], tuple[Tensor, ...]]:
    with np.load(demonstrations) as saved:
        frames, state, task, actions = (saved[name] for name in ("frames", "state", "task", "actions"))
    actions[..., -1] = (1 - actions[..., -1]) / 2  # 1 for open, as in the released data sets
    statistics = {"action": _quantiles(actions[:, 0]) | {"mask": [True] * 6 + [False]}, "proprio": _quantiles(state)}
    flat = frames.reshape(-1, *frames.shape[2:])
    pieces = (list(flat[start : start + 1024]) for start in range(0, len(flat), 1024))
    levels = torch.cat([images.shrink(piece, IMAGE_SIZE, device).byte() for piece in pieces])
    return statistics, (
        levels.unflatten(0, frames.shape[:2]),
        torch.tensor(scaling.normalise(state, statistics["proprio"]), dtype=torch.float32, device=device),
        torch.tensor(task, device=device),
        torch.tensor(scaling.normalise(actions, statistics["action"]), dtype=torch.float32, device=device),
    )


def _quantiles(values: np.ndarray) -> dict[str, Any]:
    return dict(zip(("q01", "q99"), np.quantile(values, [0.01, 0.99], axis=0).tolist(), strict=True))


def _augment(levels: Tensor) -> Tensor:
    """A random crop of the test crop's size, then enough blur, colour and noise to span the renderers."""

    def jitter(*shape: int) -> Tensor:
        return torch.rand(len(levels), *shape, device=levels.device) * 2 - 1

    axis = torch.linspace(-images.CROP_SIDE, images.CROP_SIDE, IMAGE_SIZE, device=levels.device)
    grid = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), dim=-1) + (1 - images.CROP_SIDE) * jitter(1, 1, 2)
    image = functional.grid_sample(levels / 255, grid, padding_mode="border", align_corners=True)
    blurred = functional.avg_pool2d(image, 3, stride=1, padding=1, count_include_pad=False)
    image = image + 0.6 * jitter(1, 1, 1) * (blurred - image)
    image = (image - 0.5) * (1 + 0.1 * jitter(1, 1, 1)) * (1 + 0.04 * jitter(3, 1, 1)) + 0.5 + 0.06 * jitter(1, 1, 1)
    return 255 * (image + 0.02 * jitter(1, 1, 1) * torch.randn_like(image)).clamp(0, 1)
