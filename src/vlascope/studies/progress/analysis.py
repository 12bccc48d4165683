"""From activations to the progress study's probes, tables and verdicts."""

from pathlib import Path

import pandas as pd

from vlascope.analysis.decoding import decoding_claims, judge_decoding
from vlascope.analysis.verdicts import untestable
from vlascope.devices import resolve_device
from vlascope.engine.machine import Machine
from vlascope.errors import TooFewEpisodesError
from vlascope.studies.findings import save_findings
from vlascope.studies.probing import open_capture, probe_and_save, score_table
from vlascope.studies.progress.design import Progress


def analyse(output: Path, policy: str, design: Progress, activations: Path, machine: Machine) -> None:
    datasets = {capture: open_capture(activations, capture) for capture in design.captures}
    try:
        probes = {
            capture: probe_and_save(dataset, design.target, output / f"{capture.name}.probe.zarr", machine)
            for capture, dataset in datasets.items()
        }
    except TooFewEpisodesError as error:
        verdicts = [untestable(claim, str(error)) for claim in decoding_claims(design.target)]
        save_findings(output, "progress", policy, {}, verdicts)
        return
    primary = design.captures[0]
    columns = ["episode", "task", "t", "fold", "label", "selected_prediction", "clock_prediction"]
    tables = {
        "decoding": pd.concat(score_table(probe, capture) for capture, probe in probes.items()),
        "predictions": pd.DataFrame({name: probes[primary][name].to_numpy() for name in columns}),
    }
    verdicts = judge_decoding(datasets[primary], probes[primary], design.margin, resolve_device(machine.device))
    save_findings(output, "progress", policy, tables, verdicts)
