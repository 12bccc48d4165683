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
    identity = torch.eye(len(mean), device=device)
    covariance = (seen.T @ seen).double() / len(seen) + max(ridge.penalty, 1e-3) * identity
    whiten = torch.linalg.solve_triangular(torch.linalg.cholesky(covariance), identity.double(), upper=False).float()
    # [λ, feature]: with a column for each λ, the gradient's products take five times as long.
    start = (tensor(ridge.weights.T) * deviation / spread).expand(len(loss_weights), -1)
    change = torch.zeros_like(start, requires_grad=True)
    bias = torch.zeros(len(loss_weights), 1, device=device, requires_grad=True)
    optimiser, lambdas = torch.optim.Adam([change, bias]), tensor(np.array(loss_weights))

    def read(weights: torch.Tensor, frames: np.ndarray) -> torch.Tensor:
        return weights * scale @ (tensor(frames) - mean).T

    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = 0.2 / max(len(mean), 25) ** 0.5 * (1 - step / STEPS) ** 2
        rows = rng.integers(len(label), size=BATCH) if len(label) > BATCH else slice(None)
        weights = start + change @ whiten
        own = read(weights, activations[rows])
        loss = (own + bias - tensor((label[rows] - label.mean()) / spread)).abs().mean(dim=1)
        # The penalty that ridge's would be, were its errors Laplace and not Gaussian.
        loss = loss + ridge.penalty / (2 * residual) * weights.square().sum(dim=1)
        if swap:
            gap, swapped = tensor(swap.gap[rows] / spread), read(weights, swap.activations[rows])
            loss = loss + lambdas * (gap.abs() - gap.sign() * (swapped - own)).relu().mean(dim=1)
        optimiser.zero_grad()
        loss.sum().backward()
        optimiser.step()
    raw = ((start + change @ whiten) * scale).detach().cpu().double().numpy() * spread
    offsets = bias.detach().cpu().numpy()[:, 0] * spread + label.mean() - raw @ mean.cpu().numpy()
    return [ReadOut(weights, float(offset)) for weights, offset in zip(raw, offsets, strict=True)]
