"""A linear probe under the L1 loss, which can also be asked to fall back when the instruction is swapped.

The loss is |ŷ(z) − y| + λ · max(0, |g| − sign(g) · (ŷ(z′) − ŷ(z))), where z′ is the same frame under another
instruction and g is the way from y back to the label's starting value. With λ = 0 it is the plain L1 probe.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from vlascope.analysis.ridge import nested_ridge
from vlascope.taps.edits import ReadOut

STEPS, BATCH = 300, 1024
_WHITENING_ROWS = 8192


@dataclass(frozen=True)
class Swap:
    activations: np.ndarray  # [row, hidden] of the same frames
    gap: np.ndarray  # [row] g


def fit_l1(
    activations: np.ndarray,
    label: np.ndarray,
    folds: np.ndarray,
    swap: Swap | None = None,
    loss_weights: Sequence[float] = (0,),
    device: str = "cpu",
) -> list[ReadOut]:
    """One probe for each λ. It starts from ridge's solution, and keeps the penalty that `folds` choose for ridge."""
    (ridge,) = nested_ridge(activations, [label[:, None]], folds, device=device)
    spread = label.std()
    residual = max(np.abs(ridge.held_out[:, 0] - label).mean() / spread, 1e-3)
    rng = np.random.default_rng(0)

    def tensor(array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=device)

    sample = rng.permutation(len(label))[:_WHITENING_ROWS]
    seen = tensor(np.vstack([activations[sample], *([swap.activations[sample]] if swap else [])]))
    mean, deviation = seen.mean(dim=0), seen.std(dim=0)
    scale = torch.where(deviation > 1e-6 * mean.abs(), 1 / deviation, 0).nan_to_num(0)
    seen = (seen - mean) * scale
    # Steps are taken where the features are white, or Adam would crawl along their weak directions.
    covariance = (seen.T @ seen).double() / len(seen) + max(ridge.penalty, 1e-3) * torch.eye(len(mean), device=device)
    whiten = torch.linalg.inv(torch.linalg.cholesky(covariance)).T.float()
    start = (tensor(ridge.weights) * deviation[:, None] / spread).expand(-1, len(loss_weights))
    change = torch.zeros_like(start, requires_grad=True)
    bias = torch.zeros(len(loss_weights), device=device, requires_grad=True)
    optimiser, lambdas = torch.optim.Adam([change, bias]), tensor(np.array(loss_weights))
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = 0.2 / max(len(mean), 25) ** 0.5 * (1 - step / STEPS) ** 2
        rows = rng.integers(len(label), size=BATCH) if len(label) > BATCH else slice(None)
        weights = start + whiten @ change
        own = (tensor(activations[rows]) - mean) * scale @ weights
        # The penalty that ridge's would be, were its errors Laplace and not Gaussian.
        loss = (own + bias - tensor((label[rows, None] - label.mean()) / spread)).abs().mean(dim=0)
        loss = loss + ridge.penalty / (2 * residual) * weights.square().sum(dim=0)
        if swap:
            gap, swapped = (
                tensor(swap.gap[rows, None] / spread),
                (tensor(swap.activations[rows]) - mean) * scale @ weights,
            )
            loss = loss + lambdas * (gap.abs() - gap.sign() * (swapped - own)).relu().mean(dim=0)
        optimiser.zero_grad()
        loss.sum().backward()
        optimiser.step()
    raw = ((start + whiten @ change) * scale[:, None]).detach().cpu().double().numpy() * spread
    offsets = bias.detach().cpu().numpy() * spread + label.mean() - mean.cpu().numpy() @ raw
    return [ReadOut(weights, float(offset)) for weights, offset in zip(raw.T, offsets, strict=True)]
