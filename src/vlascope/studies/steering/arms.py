"""The picked edit and its controls, which are the same offline and in closed loop."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from vlascope.taps.edits import Edit
from vlascope.taps.operations import Redirect

ZERO, STEERED, OPPOSITE, PATCH, UNEDITED = "zero dose", "steered", "opposite sign", "whole patch", "no edit"
SINGLE, TOLD = "single injection", "told to"
RANDOM = {"isotropic": "random, isotropic", "covariance": "random, covariance"}


def dosed(edits: Sequence[Edit], dose: float) -> tuple[Edit, ...]:
    return tuple(dataclasses.replace(edit, dose=dose) for edit in edits)


def signed_arms(picked: Sequence[Edit]) -> dict[str, tuple[Edit, ...]]:
    return {ZERO: dosed(picked, 0), STEERED: tuple(picked), OPPOSITE: dosed(picked, -picked[0].dose)}


def redirected(picked: Sequence[Edit], directions: Sequence[np.ndarray]) -> tuple[Edit, ...]:
    pairs = zip(picked, directions, strict=True)
    return tuple(dataclasses.replace(edit, operation=Redirect(edit.operation, direction)) for edit, direction in pairs)
