"""Ridge regression with nested cross-validation, from one pass over the data.

Each fold's Gram matrix is computed once, in float64, and every training set is a sum of them. Features are
standardised on each training set. The penalty is per training row: scikit-learn's `alpha` is it times their number.
"""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

PENALTIES = tuple(10.0**power for power in range(-4, 4))
_PIECE = 4096  # rows in float64 at a time


@dataclass(frozen=True)
class RidgeFit:
    held_out: np.ndarray  # [row, column], from a fit and a penalty that never saw the row's fold
    inner_error: np.ndarray  # [fold] the least squared error on the other folds: for choices that must not see this one
    weights: np.ndarray  # [feature, column] on all rows, in the features' own units
    bias: np.ndarray  # [column]
    penalty: float


def nested_ridge(
    features: np.ndarray,
    targets: Sequence[np.ndarray],
    folds: np.ndarray,
    penalties: Sequence[float] = PENALTIES,
    device: str = "cpu",
) -> list[RidgeFit]:
    """Fit each [row, column] target, with a penalty of its own. `folds` numbers at least three folds from 0."""
    data = _Folds(features, np.hstack(targets), folds, device)
    count = len(data.rows)
    ends = np.cumsum([target.shape[1] for target in targets])
    columns = [slice(end - target.shape[1], end) for end, target in zip(ends, targets, strict=True)]

    # One fit without two folds serves the inner loop of both.
    inner = np.zeros((count, len(penalties), ends[-1]))
    for pair in itertools.combinations(range(count), 2):
        weights, bias = data.solve(pair, penalties)
        for outer, validation in (pair, pair[::-1]):
            residuals = data.predict(validation, weights, bias) - data.targets[data.rows[validation]]
            inner[outer] += residuals.square().sum(dim=1).cpu().numpy()
    errors = np.stack([inner[..., span].sum(axis=-1) for span in columns], axis=-1)  # [fold, penalty, target]

    def solve_at(left_out: Collection[int], choices: np.ndarray) -> tuple[Tensor, Tensor]:
        needed, place = np.unique(choices, return_inverse=True)
        weights, bias = data.solve(left_out, [penalties[choice] for choice in needed])
        own = list(zip(place, columns, strict=True))
        return (
            torch.cat([weights[index, :, span] for index, span in own], dim=-1)[None],
            torch.cat([bias[index, span] for index, span in own])[None],
        )

    held_out = torch.empty_like(data.targets)
    for fold in range(count):
        held_out[data.rows[fold]] = data.predict(fold, *solve_at([fold], errors[fold].argmin(axis=0)))[0]
    final = errors.sum(axis=0).argmin(axis=0)
    weights, bias = solve_at([], final)
    bias = bias - data.origin @ weights
    return [
        RidgeFit(
            held_out[:, span].cpu().numpy(),
            errors[..., target].min(axis=1),
            weights[0, :, span].cpu().numpy(),
            bias[0, span].cpu().numpy(),
            penalties[final[target]],
        )
        for target, span in enumerate(columns)
    ]


class _Folds:
    def __init__(self, features: np.ndarray, targets: np.ndarray, folds: np.ndarray, device: str) -> None:
        self._features = torch.from_numpy(np.require(features, requirements=["C", "W"])).to(device)
        self.targets = torch.tensor(targets, dtype=torch.float64, device=device)
        self.rows = [torch.tensor(np.flatnonzero(folds == fold), device=device) for fold in range(folds.max() + 1)]
        # Sums of squares about a point inside the data lose no digits to a large mean.
        self.origin = self._features[:_PIECE].median(dim=0).values.double()
        self._grams: dict[int, Tensor] = {}
        self._sums = [self._sum(rows) for rows in self.rows]

    def solve(self, left_out: Collection[int], penalties: Sequence[float]) -> tuple[Tensor, Tensor]:
        """[penalty, feature, column] weights and [penalty, column] bias, for features less the origin."""
        kept = [fold for fold in range(len(self.rows)) if fold not in left_out]
        rows = torch.cat([self.rows[fold] for fold in kept])
        mean, square, cross = (total / len(rows) for total in _totals([self._sums[fold] for fold in kept]))
        target_mean = self.targets[rows].mean(dim=0)
        variance = square - mean**2
        scale = torch.where(variance > 1e-12 * square, variance.rsqrt(), 0)  # a constant feature gets no weight
        if len(rows) < len(mean):  # the kernel is the smaller system
            standard = (torch.cat([piece for piece, _ in self._pieces(rows)]) - mean) * scale
            system, right = standard @ standard.T / len(rows), (self.targets[rows] - target_mean) / len(rows)
            weights = standard.T @ _solve_shifted(system, right, penalties)
        else:
            system = torch.zeros_like(self._fold_gram(kept[0]))
            for fold in kept:
                system += self._fold_gram(fold)
            system.addr_(mean, mean, beta=1 / len(rows), alpha=-1).mul_(scale).mul_(scale[:, None])
            weights = _solve_shifted(system, (cross - mean[:, None] * target_mean) * scale[:, None], penalties)
        weights = weights * scale[:, None]
        return weights, target_mean - mean @ weights

    def predict(self, fold: int, weights: Tensor, bias: Tensor) -> Tensor:
        """[penalty, row, column]"""
        side_by_side = weights.transpose(0, 1).flatten(1)
        products = torch.cat([piece @ side_by_side for piece, _ in self._pieces(self.rows[fold])])
        return (products.unflatten(1, bias.shape) + bias).transpose(0, 1)

    def _pieces(self, rows: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        for piece in rows.split(_PIECE):
            yield self._features[piece].double().sub_(self.origin), self.targets[piece]

    def _sum(self, rows: Tensor) -> list[Tensor]:
        return _totals([(x.sum(dim=0), x.square().sum(dim=0), x.T @ y) for x, y in self._pieces(rows)])

    def _fold_gram(self, fold: int) -> Tensor:
        if fold not in self._grams:
            gram = self._grams[fold] = self.origin.new_zeros(len(self.origin), len(self.origin))
            for piece, _ in self._pieces(self.rows[fold]):
                gram.addmm_(piece.T, piece)
        return self._grams[fold]


def _totals(parts: Sequence[Sequence[Tensor]]) -> list[Tensor]:
    return [torch.stack(same).sum(dim=0) for same in zip(*parts, strict=True)]


def _solve_shifted(system: Tensor, right: Tensor, shifts: Sequence[float]) -> Tensor:
    """For a grid this small, a Cholesky factorisation per shift costs less than one eigendecomposition."""
    diagonal, solutions = system.diagonal().clone(), []
    for shift in shifts:
        system.diagonal().copy_(diagonal + shift)
        factor = torch.linalg.cholesky(system.mT)  # symmetric, and LAPACK copies columns faster than rows
        halfway = torch.linalg.solve_triangular(factor, right, upper=False)
        solutions.append(torch.linalg.solve_triangular(factor.mT, halfway, upper=True))
    return torch.stack(solutions)
