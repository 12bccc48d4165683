"""From activations to the manifold's geometry, dimension and verdicts."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
import xarray as xr

from vlascope.analysis.decoding import decoding_claims, judge_decoding
from vlascope.analysis.dimension import intrinsic_dimension
from vlascope.analysis.manifold import fit_manifold
from vlascope.analysis.verdicts import untestable
from vlascope.devices import resolve_device
from vlascope.engine.machine import Machine
from vlascope.errors import TooFewEpisodesError
from vlascope.studies.findings import save_findings
from vlascope.studies.manifold.design import Manifold
from vlascope.studies.probing import open_reading, probe_and_save, score_table
from vlascope.studies.readings import Reading


def analyse(
    output: Path, policy: str, design: Manifold, states: Sequence[str] | None, reading: Reading, machine: Machine
) -> None:
    dataset = open_reading(reading)
    layer = design.drawn_layer(dataset["layer"].to_numpy().tolist())

    def geometry() -> dict[str, pd.DataFrame]:
        manifold = fit_manifold(dataset.sel(layer=layer), design.label, states)
        return {
            name: getattr(manifold, name).assign(capture=reading.capture.name, layer=layer)
            for name in ("points", "centroids", "spline", "variance")
        }

    tables: dict[str, pd.DataFrame] = {}
    omitted = []
    parts: dict[str, Callable[[], dict[str, pd.DataFrame]]] = {
        "geometry": geometry,
        "dimension": lambda: {"dimension": _dimension_table(dataset)},
    }
    for part, compute in parts.items():
        try:
            tables |= compute()
        except TooFewEpisodesError as error:
            omitted.append((part, str(error)))
    try:
        probe = probe_and_save(
            dataset, design.label, output / f"{reading.capture.name}.probe.zarr", machine, classify=True
        )
        tables["decoding"] = score_table(probe, reading)
        verdicts = judge_decoding(dataset, probe, design.margin, resolve_device(machine.device))
    except TooFewEpisodesError as error:
        omitted.append(("decoding", str(error)))
        verdicts = [untestable(claim, str(error)) for claim in decoding_claims(design.label)]
    if omitted:
        tables["omitted"] = pd.DataFrame(omitted, columns=["part", "reason"])
    save_findings(output, "manifold", policy, tables, {policy: verdicts})


def _dimension_table(dataset: xr.Dataset) -> pd.DataFrame:
    rows = []
    for layer in dataset["layer"].to_numpy():
        found = intrinsic_dimension(dataset.sel(layer=layer))
        for estimator, estimate in {"TwoNN": found.two_nn, "MLE": found.mle}.items():
            rows.append((layer, estimator, estimate.value, estimate.low, estimate.high, found.stride, found.episodes))
    return pd.DataFrame(rows, columns=["layer", "estimator", "estimate", "ci_low", "ci_high", "stride", "episodes"])
