"""results/index.html: one file that holds its figures, tables and videos, so that it can be sent alone."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import pypdfium2
import yaml

from vlascope.figures.descriptions import DESCRIPTIONS
from vlascope.report.contents import Chapter, Section
from vlascope.report.graph import lay_out
from vlascope.report.provenance import summarise
from vlascope.store.receipts import checked_receipt
from vlascope.store.tables import tables_in

PIXELS_AN_INCH, SHOWN_ROWS, EMBEDDED_BYTES = 170, 30, 500_000


def write(
    output: Path, chapters: Sequence[Chapter], edges: Sequence[tuple[str, str]], templates: Mapping[str, str]
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.DictLoader(templates), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"number": _number}
    page = environment.get_template("index.html")
    output.write_text(page.render(chapters=[*map(_chapter, chapters)], graph=lay_out(edges)), "utf-8")


def _chapter(chapter: Chapter) -> dict[str, Any]:
    videos = {
        study: {file.stem: _embedded(file.read_bytes(), "video/mp4") for file in sorted(folder.glob("*.mp4"))}
        for study, folder in chapter.videos.items()
    }
    return vars(chapter) | {
        "sections": [*map(_section, chapter.sections)],
        "videos": videos,
        "provenance": summarise(checked_receipt(section.tables) for section in chapter.sections),
        "config": yaml.safe_dump(chapter.settings, sort_keys=False, default_flow_style=None, allow_unicode=True),
    }


def _section(section: Section) -> dict[str, Any]:
    picture = io.BytesIO()
    with pypdfium2.PdfDocument(section.pdf) as document:
        document[0].render(PIXELS_AN_INCH / 72).to_pil().save(picture, "WEBP", lossless=True, method=1)
    tables = tables_in(section.tables)
    return vars(DESCRIPTIONS[section.figure]) | {
        "name": section.figure,
        "picture": _embedded(picture.getvalue(), "image/webp"),
        "pdf": _embedded(section.pdf.read_bytes(), "application/pdf"),
        "verdicts": tables["verdicts"].to_dict("records"),
        "tables": [_table(section.tables / f"{name}.csv", table) for name, table in tables.items()],
    }


def _table(file: Path, table: pd.DataFrame) -> dict[str, Any]:
    return {
        "name": file.name,
        "length": len(table),
        "columns": [*table.columns],
        "rows": [*table.head(SHOWN_ROWS).itertuples(index=False)],
        "csv": _embedded(file.read_bytes(), "text/csv") if file.stat().st_size <= EMBEDDED_BYTES else None,
    }


def _embedded(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _number(value: Any, digits: int = 6) -> str:
    return "" if pd.isna(value) else f"{value:.{digits}g}" if isinstance(value, float) else str(value)
