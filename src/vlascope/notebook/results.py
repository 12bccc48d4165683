"""What a run left in results/. Reading it needs neither a simulator nor a policy."""

import dataclasses
import json
import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from vlascope.errors import StoreError
from vlascope.store.activations import open_activations
from vlascope.store.episodes import EpisodeStore
from vlascope.store.receipts import receipt_path
from vlascope.store.tables import read_table
from vlascope.workflow import paths
from vlascope.workflow.fingerprints import path_digest

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Results:
    """Gives what each table and figure now shows, which is the result of the last run that asked for it."""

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

    def activations(self, experiment: str, figure: str, policy: str | None = None, **site: str) -> xr.Dataset:
        """The layers behind that figure, under the episodes' own prompts.

        `stream`, `tokens` and `phase` choose among several, and `policy` a compared one, by its name in the tables.
        """
        readings = json.loads(receipt_path(self._tables(experiment, figure)).read_bytes()).get("readings")
        if not readings:
            raise StoreError(f"{experiment}/{figure} lists no activations. If its study reads any, run `snakemake`.")
        wanted = {"policy": policy or readings[0]["policy"], **site}
        chosen = [each for each in readings if all(each.get(axis) == value for axis, value in wanted.items())]
        if len(found := {each["path"] for each in chosen}) != 1:
            problem = f"{len(found)} datasets behind {experiment}/{figure} match. Choose one of:"
            raise StoreError("\n  ".join([problem, *sorted({*map(_describe, chosen or readings)})]))
        path = Path(found.pop())  # only a user's own is absolute
        if path.is_absolute() and path_digest(path, self._inside(paths.FILE_DIGESTS)) != chosen[0]["content"]:
            raise StoreError(f"{path} is gone or has changed since {experiment}/{figure} was made. Run `snakemake`.")
        dataset = open_activations(path if path.is_absolute() else self._inside(path))
        layers = {layer for each in chosen for layer in each["layers"] or ()}
        return dataset.sel(layer=sorted(layers)) if layers else dataset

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

    def _inside(self, path: Path) -> Path:
        """The workflow's paths start at results/, which may have been moved."""
        return self.folder.joinpath(*path.parts[1:])

    def _tables(self, experiment: str, figure: str) -> Path:
        made = {(path.parent.name, path.name): path for path in sorted(self.folder.glob("tables/*/*/"))}
        if (experiment, figure) not in made:
            raise StoreError(f"{self.folder} has no {experiment}/{figure}. It has: {', '.join(map('/'.join, made))}.")
        return made[experiment, figure]


def _describe(reading: dict[str, Any]) -> str:
    return ", ".join(f"{axis}={reading[axis]!r}" for axis in ("policy", "stream", "tokens", "phase"))
