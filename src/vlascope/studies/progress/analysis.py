"""From activations to the progress study's probes, tables and verdicts."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from vlascope.analysis.decoding import decoding_claims, judge_decoding
from vlascope.analysis.verdicts import Verdict, untestable
from vlascope.devices import resolve_device
from vlascope.engine.machine import Machine
from vlascope.errors import TooFewEpisodesError
from vlascope.studies.findings import save_findings
from vlascope.studies.probing import open_reading, probe_and_save, score_table
from vlascope.studies.readings import Reading

_PREDICTIONS = ["episode", "task", "t", "fold", "label", "selected_prediction", "clock_prediction"]


def analyse(
    output: Path, policy: str, target: str, margin: float, readings: Sequence[Reading], machine: Machine
) -> None:
    """Each policy's verdicts are about its first reading. All readings are of the same steps."""
    verdicts: dict[str, list[Verdict]] = {}
    scores, tables = [], {}
    try:
        for reading in readings:
            dataset = open_reading(reading)
            folder = output if reading.policy == policy else output / re.sub(r"[^\w-]+", "_", reading.policy)
            probe = probe_and_save(dataset, target, folder / f"{reading.capture.name}.probe.zarr", machine)
            scores.append(score_table(probe, reading))
            if not verdicts:
                tables["predictions"] = pd.DataFrame({name: probe[name].to_numpy() for name in _PREDICTIONS})
            if reading.policy not in verdicts:
                verdicts[reading.policy] = judge_decoding(dataset, probe, margin, resolve_device(machine.device))
        tables["decoding"] = pd.concat(scores)
    except TooFewEpisodesError as error:
        verdicts = {
            each.policy: [untestable(claim, str(error)) for claim in decoding_claims(target)] for each in readings
        }
    save_findings(output, "progress", policy, tables, verdicts)
