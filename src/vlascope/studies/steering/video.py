"""A typical episode of each target, at zero dose and steered, above what was logged at the edited site."""

from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from vlascope.engine.footage import footage
from vlascope.engine.machine import Machine
from vlascope.engine.video import captioned, encode
from vlascope.figures.steering_panels import Panels
from vlascope.store.episodes import EpisodeStore
from vlascope.store.tables import read_table
from vlascope.worlds.protocol import View, World


def film(output: Path, world: World, findings: Path, view: View, store: EpisodeStore, machine: Machine) -> None:
    output.mkdir()
    if not (findings / "traces.csv").exists():  # no target could be tested, and the verdicts say why
        return
    tables = {name: read_table(findings, name) for name in ("traces", "points", "centroids", "spline")}
    with footage(world, view, store, machine) as frames_of:
        for target in read_table(findings, "targets").itertuples():
            own = {name: table[table["target"] == target.target] for name, table in tables.items()}
            films = []
            for (arm, episode), _ in own["traces"].groupby(["arm", "episode"], sort=False):
                record, frames = store.read(episode), frames_of(episode)
                films.append([*captioned(frames, record, world, f"{target.policy}: {arm}")])
            title = f"{target.aim}: {target.edit} at {target.site}, dose {target.dose:g}"
            encode(output / f"{target.target}.mp4", _side_by_side(films, Panels(own, title, 2 * view.size)))


def _side_by_side(films: list[list[Image.Image]], panels: Panels) -> Iterator[Image.Image]:
    """The episode that ends first holds its last frame."""
    width, height = films[0][0].size
    for step in range(max(map(len, films))):
        below = panels.at(step)
        picture = Image.new("RGB", (below.width, height + below.height))
        for place, pictures in enumerate(films):
            picture.paste(pictures[min(step, len(pictures) - 1)], (place * width, 0))
        picture.paste(below, (0, height))
        yield picture
