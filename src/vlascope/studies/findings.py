"""Saves what a study found."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from vlascope.analysis.verdicts import Verdict, untestable
from vlascope.errors import TooFewEpisodesError
from vlascope.store.tables import write_tables

_UNTESTABLE = "untestable.txt"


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


def save_untestable(folder: Path, problem: TooFewEpisodesError) -> None:
    """In place of a job's results, so that the analysis after it can say why its claims are inconclusive."""
    (folder / _UNTESTABLE).write_text(str(problem), "utf-8")


def untestable_in(folder: Path, claims: Iterable[str]) -> list[Verdict]:
    """None if that job has results."""
    file = folder / _UNTESTABLE
    return [untestable(claim, file.read_text("utf-8")) for claim in claims] if file.exists() else []
