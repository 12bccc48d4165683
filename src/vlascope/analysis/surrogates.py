"""Gaussian stand-ins for activations: the same covariance and autocorrelation, and no other structure."""

import numpy as np
from scipy import signal


def autocovariance(points: np.ndarray, episodes: np.ndarray) -> np.ndarray:
    """[lag, column] within episodes, about the mean of them all. Rows must be in order of episode and time."""
    centre, longest = points.mean(axis=0, dtype=float), np.bincount(episodes).max()
    products, pairs = np.zeros((longest, points.shape[1])), np.zeros(longest)
    for series in np.split(points, np.flatnonzero(np.diff(episodes)) + 1):
        centred, length = series - centre, len(series)
        products[:length] += signal.fftconvolve(centred, centred[::-1], axes=0)[length - 1 :]
        pairs[:length] += np.arange(length, 0, -1)
    return products / pairs[:, None]


def surrogate(points: np.ndarray, episodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each principal component of each episode is drawn anew, from a process with that component's spectrum."""
    centre = points.mean(axis=0)
    centred = points - centre
    axes = np.linalg.eigh((centred.T @ centred).astype(float))[1].astype(points.dtype)
    covariance = autocovariance(centred @ axes, episodes)
    period = 2 * len(covariance) - 1
    mirrored = np.concatenate([covariance, covariance[:0:-1]])
    # An estimate need not be a valid covariance. Its negative powers go, and the variance is put back.
    power = np.fft.rfft(mirrored, axis=0).real.clip(min=0)
    power *= covariance[0] / np.fft.irfft(power, period, axis=0)[0].clip(min=1e-300)
    drawn = np.empty_like(points)
    for rows in np.split(np.arange(len(points)), np.flatnonzero(np.diff(episodes)) + 1):
        white = np.fft.rfft(rng.standard_normal(mirrored.shape), axis=0)
        drawn[rows] = np.fft.irfft(white * np.sqrt(power.clip(min=0)), period, axis=0)[: len(rows)]
    return centre + drawn @ axes.T
