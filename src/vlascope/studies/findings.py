"""Saves what a study found."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from vlascope.analysis.verdicts import Verdict
from vlascope.store.tables import write_tables


def save_findings(
    folder: Path, study: str, policy: str, tables: Mapping[str, pd.DataFrame], verdicts: Sequence[Verdict]
) -> None:
    """Every table names its policy, and `verdicts` its study too."""
    everything = {**tables, "verdicts": pd.DataFrame(map(dataclasses.asdict, verdicts))}
    named = {name: table.assign(policy=policy)[["policy", *table.columns]] for name, table in everything.items()}
    named["verdicts"].insert(0, "study", study)
    write_tables(folder, named)
