"""The manifold as one offline page, which rotates, isolates a state and plays an episode."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from plotly.colors import qualitative
from plotly.offline import get_plotlyjs

from vlascope.analysis.terms import AXES
from vlascope.figures import style
from vlascope.figures.caption import Caption
from vlascope.store.tables import tables_in


def draw(output: Path, tables: Path, caption: Caption, template: str) -> None:
    found = tables_in(tables)
    page = jinja2.Template(template, autoescape=True)
    if "omitted" in found:
        output.write_text(page.render(caption=caption, reason=found["omitted"]["reason"][0]), "utf-8")
    else:
        output.write_text(page.render(caption=caption, plotly=get_plotlyjs(), data=_data(found, tables)), "utf-8")


def _data(found: dict[str, pd.DataFrame], tables: Path) -> dict[str, Any]:
    """Every layer has the same steps in the same order, so a step is an index into any layer's points."""
    first = int(found["episodes"]["first_layer"][0])
    of_layer = {
        name: dict(iter(found[name].groupby("layer"))) for name in ("points", "centroids", "spline", "variance")
    }
    steps, states = of_layer["points"][first].reset_index(), of_layer["centroids"][first]["state"]

    def coordinates(name: str, layer: int) -> list[list[float]]:
        rows = of_layer[name].get(layer, pd.DataFrame(columns=AXES))  # one state has no spline
        return [[float(f"{value:.4g}") for value in rows[axis]] for axis in AXES]

    def frame(episode: int, t: int) -> str | None:
        file = tables / "frames" / f"{episode}-{t}.webp"
        return f"data:image/webp;base64,{base64.b64encode(file.read_bytes()).decode()}" if file.exists() else None

    played = steps[steps["played"]].sort_values("t")
    return {
        "firstLayer": first,
        "states": [
            {"name": str(state), "colour": colour, "steps": steps.index[steps["state"] == state].tolist()}
            for state, colour in zip(states, [*style.COLOURS, *qualitative.Dark24], strict=False)
        ],
        "layers": {
            str(layer): {name: coordinates(name, layer) for name in ("points", "centroids", "spline")}
            | {"variance": rows["share"][: len(AXES)].tolist()}
            for layer, rows in of_layer["variance"].items()
        },
        "episodes": [
            {
                "title": str(title),
                "steps": [
                    {"point": row.Index, "t": row.t, "state": str(row.state), "frame": frame(episode, row.t)}
                    for row in played[played["episode"] == episode].itertuples()
                ],
            }
            for episode, title in found["episodes"][["episode", "title"]].fillna("").itertuples(index=False)
        ],
    }
