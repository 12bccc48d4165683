"""The figure of one scene's Mine vector in every scene."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from vlascope.figures import interventions, style
from vlascope.figures.caption import Caption
from vlascope.figures.interventions import CLOSED_LOOP, arms_by_group, points, where
from vlascope.store.tables import tables_in


def draw(tables: Path, caption: Caption) -> Figure:
    found = tables_in(tables)
    competence, note = found["competence"], style.verdict_note(found["verdicts"])
    scenes = competence.drop_duplicates("scene").sort_values("source", ascending=False, kind="stable")
    order = [*scenes["scene"]]
    if "episodes" in found:
        note = (
            f"The vector is built in {order[0]} and added at {interventions.setting(found['closed_loop'])}, while the "
            f"policy is told only to approach. {interventions.sample_note(found['episodes'])} {note}"
        )
    with style.page("Transfer of the Mine vector", caption, 6.4, note) as figure:
        told, stated, done = figure.subplots(3, 1, sharex=True)
        for (verb, rows), shift, look in zip(
            competence.groupby("asked", sort=False), (-0.2, 0, 0.2), style.series_styles(), strict=False
        ):
            rates = rows.assign(estimate=rows["successes"] / rows["episodes"])
            points(
                told,
                np.array([*map(order.index, rows["scene"])]) + shift,
                rates,
                linestyle="",
                label=f"told to {verb}",
                **look,
            )
        told.set(
            title=f"a  Unsteered, {competence['episodes'].max()} episodes each", ylabel="Success", ylim=(-0.05, 1.05)
        )
        if "episodes" in found:
            test = where(found["offline"], role="test", picked=True)
            chances, rises = where(test, measure="chance"), where(test, measure="effect", arm="steered")
            plain = where(chances, arm="steered").assign(arm="zero dose", ci_low=np.nan, ci_high=np.nan)
            plain["estimate"] -= rises["estimate"].to_numpy()
            arms_by_group(stated, pd.concat([chances, plain]), "scene", order, (*CLOSED_LOOP[1:-1], "whole patch"))
            stated.set(title="b  Stated, on recorded frames", ylabel="P(Mine)", ylim=(-0.05, 1.05))
            arms_by_group(done, where(found["closed_loop"], measure="blocks"), "scene", order, CLOSED_LOOP)
            done.set(title="c  Done, in closed loop", ylabel="Blocks an episode")
        else:
            style.explain(stated, found["verdicts"]["reason"].iloc[0])
        names = [f"{row.scene}\n{row.exposure}" + ", vector built here" * row.source for row in scenes.itertuples()]
        done.set_xticks(range(len(order)), names)
        for axes in (told, stated, done):
            if axes.has_data():
                axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure
