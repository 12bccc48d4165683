"""Activation datasets whose truth is known."""

import numpy as np
import xarray as xr


def drift(rng, episodes, steps, width, memory=0.98):
    """Unit-variance AR(1) noise, independent between episodes, as [episode * step, width]."""
    series = rng.normal(size=(episodes, steps, width))
    for t in range(1, steps):
        series[:, t] = memory * series[:, t - 1] + np.sqrt(1 - memory**2) * series[:, t]
    return series.reshape(-1, width)


def remaining(episodes, steps):
    return np.tile(1 - np.arange(steps) / steps, episodes)


def as_dataset(layers, episodes, tasks=5, **labels):
    """From one [episode * step, width] array for each layer."""
    activation = np.stack(layers, axis=1).astype(np.float32)
    episode, t = np.divmod(np.arange(len(activation)), len(activation) // episodes)
    per_step = {"episode": episode, "task": episode % tasks, "t": t, **labels}
    coordinates = {name: ("step", values) for name, values in per_step.items()}
    return xr.Dataset(
        {"activation": (("step", "layer", "hidden"), activation)}, {**coordinates, "layer": range(len(layers))}
    )
