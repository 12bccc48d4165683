"""Saves what a study found."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from vlascope.analysis.verdicts import Verdict
from vlascope.store.tables import write_tables


def save_findings(
    folder: Path, study: str, policy: str, tables: Mapping[str, pd.DataFrame], verdicts: Mapping[str, Sequence[Verdict]]
) -> None:
    """`verdicts` are by policy. A table that names no policy is about `policy`."""
    named = {
        name: table if "policy" in table else table.assign(policy=policy)[["policy", *table.columns]]
        for name, table in tables.items()
    }
    named["verdicts"] = pd.DataFrame(
        {"study": study, "policy": name, **dataclasses.asdict(verdict)}
        for name, of_policy in verdicts.items()
        for verdict in of_policy
    )
    write_tables(folder, named)
