"""Tables on disk: one CSV file each, in a folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

_FORMULA_START = r"^(?='*[=+\-@\t\r])"
_NAMES = ("policy", "target", "episode")  # text, even when it is all digits
_ESCAPED = r"^'(?='*[=+\-@\t\r])"


def write_tables(folder: Path, tables: Mapping[str, pd.DataFrame]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        # A spreadsheet would run text that starts like a formula.
        table.replace(_FORMULA_START, "'", regex=True).to_csv(folder / f"{name}.csv", index=False, float_format="%.6g")


def read_table(folder: Path, name: str) -> pd.DataFrame:
    table = pd.read_csv(folder / f"{name}.csv", keep_default_na=False, na_values=[""], dtype=dict.fromkeys(_NAMES, str))
    return table.replace(_ESCAPED, "", regex=True)


def tables_in(folder: Path) -> dict[str, pd.DataFrame]:
    return {path.stem: read_table(folder, path.stem) for path in sorted(folder.glob("*.csv"))}


def merge_tables(output: Path, tables: Sequence[Path]) -> None:
    pd.concat(pd.read_csv(table, dtype=str, keep_default_na=False) for table in tables).to_csv(output, index=False)
