"""The part that studies share when they ask what a label decodes from."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import xarray as xr

from vlascope.analysis.decoding import decoding_claims, judge_decoding
from vlascope.analysis.probes import fit_probe
from vlascope.analysis.verdicts import Verdict, untestable
from vlascope.devices import resolve_device
from vlascope.engine.machine import Machine
from vlascope.errors import TooFewEpisodesError
from vlascope.store.activations import save_dataset
from vlascope.studies.readings import Reading


def probe_and_save(
    dataset: xr.Dataset, target: str, path: Path, machine: Machine, classify: bool | None = False
) -> xr.Dataset:
    probe = fit_probe(dataset, target, classify=classify, device=resolve_device(machine.device))
    save_dataset(probe, path)
    return probe


def decode_labels(
    dataset: xr.Dataset,
    labels: Mapping[str, bool | None],
    reading: Reading,
    margin: float,
    folder: Path,
    machine: Machine,
) -> tuple[pd.DataFrame, list[Verdict]]:
    """Scores and verdicts for each label, which maps to whether it is classified. The first must be testable."""
    scores, verdicts = [], []
    for number, (label, classify) in enumerate(labels.items()):
        path = folder / f"{reading.capture.name}{f'.{number}' if number else ''}.probe.zarr"
        try:
            probe = probe_and_save(dataset, label, path, machine, classify)
        except TooFewEpisodesError as error:
            if not number:
                raise
            verdicts += [untestable(claim, str(error)) for claim in decoding_claims(label)]
            continue
        scores.append(score_table(probe, reading))
        verdicts += judge_decoding(dataset, probe, margin, resolve_device(machine.device))
    return pd.concat(scores), verdicts


def score_table(probe: xr.Dataset, reading: Reading) -> pd.DataFrame:
    """A row for each score: by layer for the probe and its shuffled labels, once for the clock and the best layer."""
    rows = []
    for prefix, reader in {
        "": "probe",
        "shuffled_": "shuffled",
        "selected_": "selected layer",
        "clock_": "clock",
    }.items():
        for metric in ("r2", "accuracy"):
            if (name := prefix + metric) in probe:
                columns = {"estimate": name, "ci_low": f"{name}_low", "ci_high": f"{name}_high"}
                scores = pd.DataFrame({column: probe[each].to_numpy().ravel() for column, each in columns.items()})
                layers = probe["layer"].to_numpy() if probe[name].ndim else [None]
                rows.append(scores.assign(reader=reader, metric=metric, layer=pd.array(layers, "Int64")))
    return pd.concat(rows).assign(
        policy=reading.policy,
        capture=reading.capture.name,
        target=probe.attrs["target"],
        episodes=probe.attrs["episodes"],
        steps=probe.sizes["step"],
    )[
        [
            "policy",
            "capture",
            "target",
            "reader",
            "metric",
            "layer",
            "estimate",
            "ci_low",
            "ci_high",
            "episodes",
            "steps",
        ]
    ]
