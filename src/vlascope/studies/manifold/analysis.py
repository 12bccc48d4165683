"""From activations to the manifold's geometry, dimension, shape and verdicts."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd
import xarray as xr

from vlascope.analysis import low_dimension
from vlascope.analysis.alignment import layer_alignment
from vlascope.analysis.decoding import decoding_claims
from vlascope.analysis.dimension import intrinsic_dimension
from vlascope.analysis.intervals import ALPHA
from vlascope.analysis.manifold import fit_manifold, states_in_order
from vlascope.analysis.shape import judge_shape, measure_shape, shape_claims
from vlascope.analysis.steps import layer_matrix, step_table
from vlascope.analysis.verdicts import Verdict, untestable
from vlascope.engine.machine import Machine
from vlascope.errors import TooFewEpisodesError
from vlascope.studies.findings import save_findings
from vlascope.studies.manifold.design import Manifold
from vlascope.studies.opening import open_reading
from vlascope.studies.probing import decode_labels
from vlascope.studies.readings import Reading

Part = tuple[Mapping[str, pd.DataFrame], list[Verdict]]


def analyse(
    output: Path, policy: str, design: Manifold, states: Sequence[str] | None, reading: Reading, machine: Machine
) -> None:
    dataset = open_reading(reading)
    layer = design.drawn_layer(dataset["layer"].to_numpy().tolist())
    drawn = dataset.sel(layer=layer)

    def geometry() -> Part:
        manifold = fit_manifold(drawn, design.label, states)
        names = ("points", "centroids", "spline", "variance")
        tables = {name: getattr(manifold, name).assign(capture=reading.capture.name, layer=layer) for name in names}
        return tables | {"alignment": _alignment_table(dataset)}, []

    def decoding() -> Part:
        labels = {design.label: True, **dict.fromkeys(design.also)}
        scores, verdicts = decode_labels(dataset, labels, reading, design.margin, output, machine)
        return {"decoding": scores}, verdicts

    parts: dict[str, tuple[Callable[[], Part], Sequence[str]]] = {
        "geometry": (geometry, ()),
        "decoding": (decoding, [claim for label in (design.label, *design.also) for claim in decoding_claims(label)]),
        "dimension": (lambda: _dimension(dataset, layer, design.margin), [low_dimension.CLAIM]),
        "shape": (lambda: _shape(drawn, design, states), shape_claims(design.label)),
    }
    tables: dict[str, pd.DataFrame] = {}
    verdicts, omitted = [], []
    for part, (compute, claims) in parts.items():
        try:
            found, judged = compute()
        except TooFewEpisodesError as error:
            omitted.append((part, str(error)))
            found, judged = {}, [untestable(claim, str(error)) for claim in claims]
        tables |= found
        verdicts += judged
    if omitted:
        tables["omitted"] = pd.DataFrame(omitted, columns=["part", "reason"])
    save_findings(output, "manifold", policy, tables, {policy: verdicts})


def _dimension(dataset: xr.Dataset, drawn: int, margin: float) -> Part:
    rows = []
    for layer in dataset["layer"].to_numpy():
        found = intrinsic_dimension(dataset.sel(layer=layer))
        estimates = {"TwoNN": found.two_nn, "MLE": found.mle}
        if layer == drawn:
            verdict, estimates["TwoNN of a surrogate"] = low_dimension.judge_low_dimension(
                dataset.sel(layer=layer), margin
            )
        for estimator, estimate in estimates.items():
            rows.append((layer, estimator, estimate.value, estimate.low, estimate.high, found.stride, found.episodes))
    columns = ["layer", "estimator", "estimate", "ci_low", "ci_high", "stride", "episodes"]
    return {"dimension": pd.DataFrame(rows, columns=columns)}, [
        dataclasses.replace(verdict, reason=f"At layer {drawn}: {verdict.reason}")
    ]


def _shape(dataset: xr.Dataset, design: Manifold, states: Sequence[str] | None) -> Part:
    steps = step_table(dataset, design.label)
    states = states_in_order(steps, design.label, states)
    shape = measure_shape(layer_matrix(dataset, steps), steps, design.label, states)
    measures = [("hollow", "middle", shape.hollow)]
    for kind, bridges in {"bridge": shape.bridges, "surrogate bridge": shape.surrogate_bridges}.items():
        measures += [(kind, pair, bridge) for pair, bridge in zip(shape.pairs, bridges, strict=True)]
    table = pd.DataFrame(
        [(kind, place, value.estimate, *value.interval(ALPHA)) for kind, place, value in measures],
        columns=["measure", "place", "estimate", "ci_low", "ci_high"],
    )
    return {"shape": table}, judge_shape(shape, steps, design.label, states, design.margin)


def _alignment_table(dataset: xr.Dataset) -> pd.DataFrame:
    layers = dataset["layer"].to_numpy()
    index = pd.MultiIndex.from_product([layers, layers], names=["layer", "other_layer"])
    return pd.DataFrame({"cka": layer_alignment(dataset).ravel()}, index).reset_index()
