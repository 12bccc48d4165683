"""Probes for all layers with nested, grouped folds and a grid of penalties, against scikit-learn and himalaya.

The baselines work in float32 and fit all penalties at once. vlascope works in float64, and also fits its clock and
shuffled labels and draws its intervals. All must give the same held-out R².
"""

import argparse
import warnings
from collections.abc import Callable

import himalaya.backend
import himalaya.ridge
import numpy as np
import xarray as xr
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

from benchmarks._timing import report, timed
from vlascope.analysis.probes import fit_probe
from vlascope.analysis.ridge import PENALTIES
from vlascope.devices import resolve_device

EPISODE_STEPS, TASKS = 50, 10
# (training features, training targets, alphas, test features) -> [test row, alpha]
Solver = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def synthetic(steps: int, layers: int, width: int) -> xr.Dataset:
    """Correlated features, among which the label is weakly present."""
    rng = np.random.default_rng(0)
    episode, t = np.divmod(np.arange(steps), EPISODE_STEPS)
    remaining = 1 - t / EPISODE_STEPS
    latent = np.c_[remaining, rng.normal(size=(steps, 63))].astype(np.float32)
    activation = rng.standard_normal((steps, layers, width), np.float32)
    for layer in range(layers):
        activation[:, layer] += latent @ rng.standard_normal((64, width), np.float32) * np.float32(8 / width**0.5)
    per_step = {"episode": episode, "task": episode % TASKS, "t": t, "remaining": remaining}
    coordinates = {name: ("step", values) for name, values in per_step.items()}
    return xr.Dataset(
        {"activation": (("step", "layer", "hidden"), activation)}, {**coordinates, "layer": range(layers)}
    )


def with_scikit_learn(x: np.ndarray, y: np.ndarray, alphas: np.ndarray, test: np.ndarray) -> np.ndarray:
    """One copy of the target for each penalty, so that they share a Gram matrix."""
    ridge = Ridge(alphas, solver="cholesky", fit_intercept=False, copy_X=False)
    return ridge.fit(x, np.tile(y[:, None], len(alphas))).predict(test).reshape(len(test), -1)


def with_himalaya(x: np.ndarray, y: np.ndarray, alphas: np.ndarray, test: np.ndarray) -> np.ndarray:
    weights = himalaya.ridge.solve_ridge_svd(x, np.tile(y[:, None], len(alphas)), alphas, warn=False)
    return test @ himalaya.backend.get_backend().asarray(weights, device=getattr(test, "device", None))


def nested(features: np.ndarray, target: np.ndarray, folds: np.ndarray, solve: Solver) -> float:
    backend = himalaya.backend.get_backend()
    features, y = backend.asarray(features), backend.asarray(target.astype(np.float32))
    penalties, count = np.array(PENALTIES), folds.max() + 1

    def predict(train: np.ndarray, test: np.ndarray, grid: np.ndarray) -> np.ndarray:
        x = features[train]
        mean = x.mean(0)
        x -= mean
        scale = ((x * x).mean(0)) ** 0.5
        x /= scale
        centred = backend.to_numpy(y[train] - y[train].mean())
        alphas = (grid * train.sum()).astype(np.float32)
        return backend.to_numpy(solve(x, centred, alphas, (features[test] - mean) / scale)) + target[train].mean()

    errors, held_out = np.zeros((count, len(penalties))), np.empty(len(target))
    for outer in range(count):
        for inner in set(range(count)) - {outer}:
            predicted = predict((folds != outer) & (folds != inner), folds == inner, penalties)
            errors[outer] += ((predicted - target[folds == inner, None]) ** 2).sum(axis=0)
        held_out[folds == outer] = predict(folds != outer, folds == outer, penalties[[errors[outer].argmin()]])[:, 0]
    predict(folds >= 0, folds == 0, penalties[[errors.sum(axis=0).argmin()]])  # the weights that a user keeps
    return r2_score(target, held_out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--width", type=int, default=1024)
    parser.add_argument("--device", type=resolve_device, default="auto")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "An ill-conditioned matrix")
    dataset = synthetic(arguments.steps, arguments.layers, arguments.width)
    print(f"{dict(dataset.sizes)} on {arguments.device}")

    warm_up = synthetic(1000, 1, 64)
    warm_folds = fit_probe(warm_up, device=arguments.device)["fold"].to_numpy()
    ours, probe = timed(lambda: fit_probe(dataset, device=arguments.device))

    def all_layers(data: xr.Dataset, folds: np.ndarray, solve: Solver) -> list[float]:
        layers = data["activation"].transpose("layer", ...).to_numpy()
        return [nested(layer, data["remaining"].to_numpy(), folds, solve) for layer in layers]

    baselines = {}
    for name, solve, backend in [
        ("scikit-learn", with_scikit_learn, "numpy"),
        ("himalaya", with_himalaya, "torch" if arguments.device == "cpu" else "torch_cuda"),
    ]:
        himalaya.backend.set_backend(backend)
        all_layers(warm_up, warm_folds, solve)
        baselines[name], scores = timed(lambda: all_layers(dataset, probe["fold"].to_numpy(), solve))  # noqa: B023
        np.testing.assert_allclose(scores, probe["r2"], atol=1e-3, err_msg=name)
    print(f"held-out R² agrees within 0.001: {probe['r2'].to_numpy().round(3)}")
    report(ours, baselines, "s")


if __name__ == "__main__":
    main()
