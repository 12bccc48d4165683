"""The training loop of both bundled policies."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch
from rich.progress import track
from torch import Tensor, nn

WEIGHT_DECAY = 0.05
WARM_UP_STEPS, DECAY_SHARE = 500, 0.7
EMBEDDINGS = ("pos_embed", "embed_tokens.weight")
log = logging.getLogger(__name__)


def descend(
    network: nn.Module, loss: Callable[..., Tensor], batch: Callable[[], Sequence[Any]], steps: int, rate: float
) -> None:
    decayed: list[Tensor] = []
    free: list[Tensor] = []
    for name, parameter in network.named_parameters():
        (decayed if parameter.ndim > 1 and not name.endswith((*EMBEDDINGS, "token")) else free).append(parameter)
    groups = [{"params": decayed, "weight_decay": WEIGHT_DECAY}, {"params": free, "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, rate, betas=(0.9, 0.95), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / WARM_UP_STEPS, 1, (1 - step / steps) / DECAY_SHARE)
    )
    # So small a network is bound by kernel launches until it runs as a CUDA graph.
    step_loss = torch.compile(loss, mode="reduce-overhead", dynamic=False, disable=not decayed[0].is_cuda)
    for step in track(range(steps), "Training"):
        optimiser.zero_grad()
        error = step_loss(*batch())
        error.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()
        if step % 1000 == 0 or step == steps - 1:
            log.info("step %d: loss %.4f", step, error.item())
