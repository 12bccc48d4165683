"""Measures edits on evenly spaced frames of the unedited episodes."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from vlascope.engine.sweep import sweep
from vlascope.policies.policy import Policy
from vlascope.studies.manifold.design import Interventions
from vlascope.studies.manifold.pushes import CADENCE, Push
from vlascope.studies.recorded import Recorded
from vlascope.taps.edits import Edit


@dataclass(frozen=True)
class Variant:
    arm: str
    edit: Edit
    direction: int = 0
    after_a_click: Edit | None = None  # in place of `edit`


class Bench:
    def __init__(self, policy: Policy, frames: Recorded, design: Interventions, rows: int) -> None:
        self.policy, self._frames, self._rows, tasks = policy, frames, rows, frames.world.tasks
        spread = np.linspace(0, design.steps - 1, design.frames).round()
        steps = frames.steps[frames.steps["t"].isin(spread)]
        self._steps = steps.assign(
            scene=[tasks[task].scene for task in steps["task"]], asked=[tasks[task].verb for task in steps["task"]]
        )
        self.scenes = [*self._steps["scene"].unique()]

    def measure(self, push: Push, scene: str, role: str, variants: Sequence[Variant]) -> pd.DataFrame:
        """A row for each variant and episode. `chance` is that of the verb, or of a toggle; `effect` its rise."""
        steps = self._steps
        steps = steps[(steps["scene"] == scene) & (steps["asked"] == push.under) & (steps["role"] == role)]
        queries, clicked = self._frames.queries(steps, reread=True), steps["clicked"].to_numpy()
        edited = [
            [
                dataclasses.replace(query, edits=(each.after_a_click if after and each.after_a_click else each.edit,))
                for query, after in zip(queries, clicked, strict=True)
            ]
            for each in variants
        ]
        swept = sweep(self.policy, [queries, *edited], self._rows)
        chances = abs(swept.stated["p_click"] - clicked) if push == CADENCE else swept.stated[f"p_{push.name}"]
        by_frame: Mapping[str, Any] = {
            "chance": chances[1:],
            "effect": chances[1:] - chances[0],
            "landed": swept.landed[1:],
        }
        settings = pd.DataFrame(
            [(each.arm, each.direction, each.edit.site.layer, each.edit.dose) for each in variants],
            columns=["arm", "direction", "layer", "dose"],
        )
        rows = settings.merge(steps[["task", "initial_state"]], how="cross")
        means = rows.assign(**{name: values.ravel() for name, values in by_frame.items()}).groupby([*rows], sort=False)
        return means.mean().reset_index().assign(push=push.name, scene=scene, role=role)
