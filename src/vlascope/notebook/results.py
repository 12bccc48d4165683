"""What a run left in results/. Reading it needs neither a simulator nor a policy."""

import dataclasses
import json
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from vlascope.errors import StoreError
from vlascope.store.activations import open_activations
from vlascope.store.episodes import EpisodeStore
from vlascope.store.receipts import receipt_path
from vlascope.store.tables import read_table
from vlascope.taps.sites import Capture

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Results:
    """Gives what the tables and figures now show, and never an older run's, which results/ also keeps."""

    def __init__(self, folder: str | Path = "results") -> None:
        self.folder = Path(folder).expanduser().absolute()
        if not (self.folder / "tables").is_dir():
            raise StoreError(f"{self.folder} holds no tables. Run `snakemake`, or name its results folder.")
        self.episodes = EpisodeStore(self.folder / "store")

    def table(self, experiment: str, figure: str, name: str) -> pd.DataFrame:
        folder = self._tables(experiment, figure)
        if name not in (names := sorted(file.stem for file in folder.glob("*.csv"))):
            raise StoreError(f"{folder} has no table {name!r}. It has: {', '.join(names)}.")
        return read_table(folder, name)

    def activations(self, experiment: str, figure: str, checkpoint: str | None = None, **site: str) -> xr.Dataset:
        """Behind that figure, under the episodes' own prompts. `stream`, `tokens` and `phase` choose among several.

        `checkpoint` is a name as config gives it, for one of those that were compared.
        """
        found = [
            open_activations(path)
            for folder in dict.fromkeys(self._extractions(self._tables(experiment, figure)))
            for path in sorted(folder.glob("*.zarr"))
        ]
        name = checkpoint or (found and found[0].attrs["provenance"]["checkpoint"])
        of_policy = [each for each in found if each.attrs["provenance"]["checkpoint"] == name]
        own = [each for each in of_policy if each.attrs["provenance"] == of_policy[0].attrs["provenance"]]  # no twin
        chosen = [each for each in own if all(each.attrs.get(axis) == value for axis, value in site.items())]
        if len(chosen) != 1:
            choices = sorted({_describe(each) for each in chosen or found})
            problem = f"{len(chosen)} datasets behind {experiment}/{figure} match"
            raise StoreError("\n  ".join([f"{problem}. Choose one of:" if choices else f"{problem}.", *choices]))
        return chosen[0]

    def figure(self, experiment: str, figure: str, **look: Any) -> "Figure":
        """Drawn again from its tables, to change or to save in any format. `look` takes `title` and `width`."""
        from vlascope.figures import saving, style

        tables = self._tables(experiment, figure)
        caption = saving.caption_of(self.folder / "figures" / experiment / f"{figure}.pdf")
        with style.styled():
            drawn = pkgutil.resolve_name(f"vlascope.figures.{figure}:draw")(
                tables, dataclasses.replace(caption, **look)
            )
            drawn.draw_without_rendering()  # ticks take their style when they are first drawn
        return drawn

    def _tables(self, experiment: str, figure: str) -> Path:
        made = {(path.parent.name, path.name): path for path in sorted(self.folder.glob("tables/*/*/"))}
        if (experiment, figure) not in made:
            raise StoreError(f"{self.folder} has no {experiment}/{figure}. It has: {', '.join(map('/'.join, made))}.")
        return made[experiment, figure]

    def _extractions(self, result: Path) -> Iterator[Path]:
        """The study's own policy's comes first."""
        for name in json.loads(receipt_path(result).read_bytes())["inputs"]:
            source = self.folder.joinpath(*Path(name).parts[1:])
            if source.name.startswith("original-"):
                yield source
            elif source.parts[-3] == "analysis":
                yield from self._extractions(source)


def _describe(dataset: xr.Dataset) -> str:
    site = {field.name: dataset.attrs[field.name] for field in dataclasses.fields(Capture) if field.name != "layers"}
    choice = {"checkpoint": dataset.attrs["provenance"]["checkpoint"], **site}
    return ", ".join(f"{name}={value!r}" for name, value in choice.items())
