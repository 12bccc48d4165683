"""Between the network's range of -1 to 1 and the simulator's units."""

from collections.abc import Mapping
from typing import Any

import numpy as np

OFT_EPSILON = 1e-8  # OFT adds it to every range, and OpenVLA does not


def normalise(values: np.ndarray, statistics: Mapping[str, Any]) -> np.ndarray:
    low, high, scaled = _bounds(statistics)
    return np.where(scaled, 2 * (values - low) / (high - low + OFT_EPSILON) - 1, values).clip(-1, 1)


def simulator_actions(outputs: np.ndarray, statistics: Mapping[str, Any], epsilon: float = 0) -> np.ndarray:
    low, high, scaled = _bounds(statistics)
    actions = np.where(scaled, 0.5 * (outputs + 1) * (high - low + epsilon) + low, outputs)
    actions[..., -1] = -np.sign(2 * actions[..., -1] - 1)  # the network says 1 for open; LIBERO takes 1 for close
    return actions


def _bounds(statistics: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.array(statistics["q01"]), np.array(statistics["q99"]), np.array(statistics.get("mask", True))
