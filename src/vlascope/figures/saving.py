"""A figure as a PDF that remembers its caption, so that it can be drawn again from its tables."""

import dataclasses
import json
from pathlib import Path

import pypdfium2

from vlascope.errors import StoreError
from vlascope.figures import style
from vlascope.figures.caption import Caption
from vlascope.functions import NamedFunction


def save(output: Path, draw: NamedFunction, tables: Path, caption: Caption) -> None:
    with style.styled():
        metadata = {"CreationDate": None, "Keywords": json.dumps(dataclasses.asdict(caption))}
        draw(tables, caption).savefig(output, metadata=metadata)


def caption_of(figure: Path) -> Caption:
    try:
        with pypdfium2.PdfDocument(figure) as document:
            return Caption(**json.loads(document.get_metadata_value("Keywords")))
    except (OSError, ValueError, pypdfium2.PdfiumError) as error:
        raise StoreError(f"{figure} is missing, or holds no caption. Run `snakemake` to draw it again.") from error
