"""From a target's settings to its edit at a site, fitted on the `fit` episodes alone."""

import dataclasses

import numpy as np
import pandas as pd

from vlascope.analysis.folds import inner_folds
from vlascope.analysis.manifold import spline_through
from vlascope.analysis.ridge import nested_ridge
from vlascope.digests import digest
from vlascope.errors import ConfigError, DataError, TooFewEpisodesError
from vlascope.functions import NamedFunction
from vlascope.policies.policy import Policy
from vlascope.store.edits import check_storable
from vlascope.studies.recorded import Recorded
from vlascope.studies.steering.design import READ_OUT, Direction, Target
from vlascope.taps.edits import Constant, Edit, Feedback, Operation, ReadOut, Schedule
from vlascope.taps.operations import Add, Clamp, Erase, Own, Patch, Slide
from vlascope.taps.sites import Site

_TAIL = 1 / 3  # a number's high and low ends


def fit_edit(
    target: Target, site: Site, recorded: Recorded, policy: Policy, rows: int, own: NamedFunction | None
) -> tuple[Edit, ReadOut]:
    """The edit at dose 1, and the read-out along its direction."""
    activations = recorded.activations(site)[recorded.fit.index]
    read_out = _read_out(target.direction, site, recorded.fit, activations, policy)
    operation: Operation = Add(read_out.weights)
    if own:
        operation = Own(own(read_out), digest(own))
        if not (dataclasses.is_dataclass(operation.operation) and hasattr(operation.operation, "change")):
            raise ConfigError(f"{own.path} must give a dataclass with a `change` method (docs/extending.md).")
        check_storable([Edit(site, operation)])  # the closed loop loads it, which is only after the sweep
    elif target.band:
        operation = Clamp(read_out, *target.band)
    elif target.by is not None:
        labels = recorded.fit[target.direction.label]
        states = [
            state for state in recorded.world.labels[str(target.direction.label)] or () if (labels == state).any()
        ]
        operation = Slide(
            spline_through(np.array([activations[labels == state].mean(axis=0) for state in states])), target.by
        )
    elif target.edit == "erase":
        values = _values(target.direction, recorded.fit)
        operation = Erase.fit(activations[values.notna()], values.dropna().to_numpy())
    elif target.edit == "patch":  # from the episode that is furthest toward the label
        means = _values(target.direction, recorded.fit).groupby(recorded.fit["episode"]).mean()
        donor = means.idxmin() if target.decrease and target.direction.toward is None else means.idxmax()
        steps = recorded.fit[recorded.fit["episode"] == donor]
        operation = Patch(policy.donor_tokens(recorded.queries(steps), [site], rows)[site], steps["t"].tolist())
    return Edit(site, operation, schedule=_schedule(target, read_out, recorded)), read_out


def random_direction(kind: str, activations: np.ndarray, seed: int) -> np.ndarray:
    """`isotropic`, or `covariance`: drawn from a Gaussian with the covariance of these activations."""
    rng = np.random.default_rng(seed)
    if kind == "isotropic":
        return rng.standard_normal(activations.shape[1:], np.float32)
    mixture = rng.standard_normal((len(activations),), np.float32)
    return (mixture - mixture.mean()) @ activations


def _schedule(target: Target, read_out: ReadOut, recorded: Recorded) -> Schedule:
    if (settings := target.feedback) is None:
        return target.window or Constant()
    signal = read_out if settings.signal == READ_OUT else recorded.world.measures[settings.signal]
    return Feedback(signal, settings.target, settings.gain)


def _read_out(
    direction: Direction, site: Site, steps: pd.DataFrame, activations: np.ndarray, policy: Policy
) -> ReadOut:
    """In the label's units: 1 for the state that it is toward, and 0 for the other. A file's is a plain projection."""
    if direction.file:
        layers = policy.checkpoint.streams[site.stream].layers
        return ReadOut(_from_file(direction.file, site, layers, activations.shape[1]))
    values = _values(direction, steps)
    known = values.notna().to_numpy()
    labels, activations = values.to_numpy()[known], activations[known]
    if len(set(labels)) < 2:
        raise TooFewEpisodesError(
            f"{direction.label!r} does not vary as asked in the episodes that directions are fitted on."
        )
    if direction.method == "probe":
        folds = inner_folds(steps["episode"][known])
        (fit,) = nested_ridge(activations, [labels[:, None]], folds, device=policy.device)
        return ReadOut(fit.weights[:, 0], float(fit.bias[0]))
    low, high = (0, 1) if direction.toward is not None else np.quantile(labels, [_TAIL, 1 - _TAIL])
    if low == high:  # mostly one value
        low, high = labels.min(), labels.max()
    below, above = labels <= low, labels >= high
    start, difference = (
        activations[below].mean(axis=0),
        activations[above].mean(axis=0) - activations[below].mean(axis=0),
    )
    weights = difference * (labels[above].mean() - labels[below].mean()) / (difference @ difference)
    return ReadOut(weights, float(labels[below].mean() - start @ weights))


def _values(direction: Direction, steps: pd.DataFrame) -> pd.Series:
    """The label as a number, and NaN for the steps that play no part."""
    labels = steps[direction.label]
    if direction.toward is None:
        return labels.astype(float)
    names = labels.astype(str)
    toward = names == str(direction.toward)
    away = ~toward if direction.away_from is None else names == str(direction.away_from)
    return toward.astype(float).where(toward | away)


def _from_file(file: str, site: Site, layers: int, width: int) -> np.ndarray:
    try:
        array = np.load(file).astype(float)
    except (OSError, ValueError, AttributeError, EOFError) as error:
        raise DataError(f"{file} is not one array of numbers saved by numpy.save: {error}") from error
    if array.shape not in ((width,), (layers, width)):  # with fewer rows, nothing says which layers they are
        raise DataError(
            f"{file} has the shape {array.shape}. For {site} it must be ({width},), or ({layers}, {width}) with a row "
            "for every layer."
        )
    return array[site.layer] if array.ndim == 2 else array
