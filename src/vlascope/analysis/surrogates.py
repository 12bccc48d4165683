"""Gaussian stand-ins for activations: the same covariance and autocorrelation, and no other structure."""

import numpy as np
from scipy import fft


def autocovariance(points: np.ndarray, episodes: np.ndarray) -> np.ndarray:
    """[lag, column] within episodes, about the mean of them all. Rows must be in order of episode and time."""
    centre, longest = points.mean(axis=0, dtype=float), np.bincount(episodes).max()
    period, pairs = fft.next_fast_len(2 * longest - 1, real=True), np.zeros(longest)
    power = np.zeros((period // 2 + 1, points.shape[1]))
    for series in np.split(points, np.flatnonzero(np.diff(episodes)) + 1):
        spectrum = fft.rfft((series - centre).astype(points.dtype), period, axis=0)
        power += spectrum.real**2 + spectrum.imag**2
        pairs[: len(series)] += np.arange(len(series), 0, -1)
    return fft.irfft(power, period, axis=0)[:longest] / pairs[:, None]


def surrogate(points: np.ndarray, episodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each principal component of each episode is drawn anew, from a process with that component's spectrum."""
    centre = points.mean(axis=0)
    centred = points - centre
    axes = np.linalg.eigh(centred.T @ centred)[1]
    covariance = autocovariance(centred @ axes, episodes)
    period = 2 * len(covariance) - 1
    mirrored = np.concatenate([covariance, covariance[:0:-1]])
    # An estimate need not be a valid covariance. Its negative powers go, and the variance is put back.
    power = fft.rfft(mirrored, axis=0).real.clip(min=0)
    power *= covariance[0] / fft.irfft(power, period, axis=0)[0].clip(min=1e-300)
    drawn, amplitude = np.empty_like(points), np.sqrt(power.clip(min=0)).astype(np.float32)
    for rows in np.split(np.arange(len(points)), np.flatnonzero(np.diff(episodes)) + 1):
        white = fft.rfft(rng.standard_normal(mirrored.shape, np.float32), axis=0)
        drawn[rows] = fft.irfft(white * amplitude, period, axis=0)[: len(rows)]
    return centre + drawn @ axes.T
