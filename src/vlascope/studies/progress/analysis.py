"""Level 1: can a linear probe read the label, and read it better than it can from what the policy was given?"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from vlascope.analysis.contrastive import fit_l1
from vlascope.analysis.decoding import decoding_claims, judge_decoding
from vlascope.analysis.effects import effect_by_start
from vlascope.analysis.folds import ROLES, inner_folds
from vlascope.analysis.intervals import ALPHA
from vlascope.analysis.probes import fit_probe
from vlascope.analysis.steps import episode_folds, layer_matrix, step_table
from vlascope.analysis.verdicts import Verdict, untestable
from vlascope.devices import resolve_device
from vlascope.engine.machine import Machine
from vlascope.errors import CheckpointError, TooFewEpisodesError
from vlascope.store.monitors import Probe, save_probe
from vlascope.studies.findings import save_findings
from vlascope.studies.opening import open_reading
from vlascope.studies.probing import probe_and_save, score_table
from vlascope.studies.progress import time_or_state
from vlascope.studies.progress.names import UNTRAINED
from vlascope.studies.progress.splits import episode_r2
from vlascope.studies.readings import Reading
from vlascope.taps.edits import ReadOut

LEVEL = "level 1: weakly decodable, beyond every baseline"
_PREDICTIONS = ["episode", "task", "t", "fold", "label", "selected_prediction", "clock_prediction"]


def analyse(
    output: Path,
    policy: str,
    target: str,
    margin: float,
    readings: Sequence[Reading],
    baselines: Mapping[str, Reading],
    interrupted: Mapping[str, Reading],
    machine: Machine,
) -> None:
    """Each policy's verdicts are about its first reading. The readings and the baselines are of the same steps."""
    device = resolve_device(machine.device)
    try:
        tables, verdicts = _decode(output, policy, target, margin, readings, baselines, machine)
    except TooFewEpisodesError as error:
        claims = [untestable(claim, str(error)) for claim in decoding_claims(target)]
        tables, verdicts = (
            {},
            {each.policy: claims for each in readings} | {policy: [untestable(LEVEL, str(error)), *claims]},
        )
    if interrupted:
        try:
            datasets = {kind: open_reading(reading) for kind, reading in interrupted.items()}
            found, verdict = time_or_state.follow(open_reading(readings[0]), datasets, target, margin, device)
            tables |= found
        except TooFewEpisodesError as error:
            verdict = untestable(time_or_state.CLAIM, str(error))
        verdicts[policy].append(verdict)
    save_findings(output, "progress", policy, tables, verdicts)


def _decode(
    output: Path,
    policy: str,
    target: str,
    margin: float,
    readings: Sequence[Reading],
    baselines: Mapping[str, Reading],
    machine: Machine,
) -> tuple[dict[str, pd.DataFrame], dict[str, list[Verdict]]]:
    device = resolve_device(machine.device)
    if UNTRAINED in baselines:
        own, twin = (open_reading(each)["activation"][0] for each in (readings[0], baselines[UNTRAINED]))
        if np.array_equal(own, twin):
            raise CheckpointError(
                f"{policy} gives the same activations untrained, so its family ignores `spec.untrained`. Make it keep "
                "random weights then, or leave `untrained` out of progress.baselines."
            )
    rivals = {
        name: fit_probe(open_reading(each), target, classify=False, device=device) for name, each in baselines.items()
    }
    verdicts: dict[str, list[Verdict]] = {}
    scores, tables = [], {}
    for reading in readings:
        dataset, folder = open_reading(reading), output / re.sub(r"[^\w-]+", "_", reading.policy)
        probe = probe_and_save(
            dataset,
            target,
            (output if reading.policy == policy else folder) / f"{reading.capture.name}.probe.zarr",
            machine,
        )
        scores += [score_table(probe, reading), *_other_fits(dataset, reading, target, device)]
        if not verdicts:
            tables["predictions"] = pd.DataFrame({name: probe[name].to_numpy() for name in _PREDICTIONS})
            best = probe.sel(layer=probe["best_layer"])
            read_out = ReadOut(best["weights"].to_numpy(), best["bias"].item())
            save_probe(output / "probe.npz", Probe(policy, reading.site(best["layer"].item()), target, read_out))
            verdicts[policy] = judge_decoding(dataset, probe, margin, device, rivals, overall=LEVEL)
        elif reading.policy not in verdicts:
            verdicts[reading.policy] = judge_decoding(dataset, probe, margin, device)
    chosen = [
        score_table(probe, readings[0]).query("reader == 'selected layer'").assign(reader=name)
        for name, probe in rivals.items()
    ]
    return tables | {"decoding": pd.concat([*scores, *chosen])}, verdicts


def _other_fits(dataset: xr.Dataset, reading: Reading, target: str, device: str) -> list[pd.DataFrame]:
    """On held-out tasks, and under the L1 loss. Each is left out where the sample is too small for it."""
    tables = []
    steps = step_table(dataset, target)
    if steps["task"].nunique() >= 3:
        across = score_table(fit_probe(dataset, target, classify=False, hold_out="tasks", device=device), reading)
        tables.append(across[across["reader"] == "probe"].assign(reader="held-out tasks"))
    tested = np.array(ROLES)[episode_folds(steps)] == "test"
    train, test = steps[~tested], steps[tested]
    if train["start"].nunique() >= 3 and test["start"].nunique() >= 2 and train[target].nunique() > 1:
        rows = []
        for layer in dataset["layer"].to_numpy():
            one = dataset.sel(layer=layer)
            (read_out,) = fit_l1(
                layer_matrix(one, train), train[target].to_numpy(float), inner_folds(train["start"]), device=device
            )
            r2 = episode_r2(test, target, read_out(layer_matrix(one, test)))
            effect = effect_by_start(r2)
            rows.append((layer, effect.estimate, *effect.interval(ALPHA), len(r2), len(test)))
        names = {
            "policy": reading.policy,
            "capture": reading.capture.name,
            "target": target,
            "reader": "L1 probe",
            "metric": "r2",
        }
        tables.append(
            pd.DataFrame(rows, columns=["layer", "estimate", "ci_low", "ci_high", "episodes", "steps"]).assign(**names)
        )
    return tables
