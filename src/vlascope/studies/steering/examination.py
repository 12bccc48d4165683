"""Sweeps edits on the `pick` episodes, and tests one with its controls on the `test` ones."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from vlascope.analysis.folds import Role
from vlascope.digests import seed_from
from vlascope.engine.progress import progress_bar
from vlascope.engine.sweep import Swept, sweep
from vlascope.errors import TooFewEpisodesError
from vlascope.policies.policy import Policy
from vlascope.policies.protocol import Query
from vlascope.studies.recorded import Recorded
from vlascope.studies.steering import arms
from vlascope.studies.steering.directions import random_direction
from vlascope.studies.steering.outcomes import Outcome
from vlascope.taps.edits import Edit, Feedback
from vlascope.taps.operations import Patch
from vlascope.taps.sites import Site

Edits = tuple[Edit, ...]


@dataclass(frozen=True)
class _Frames:
    steps: pd.DataFrame
    queries: list[Query]
    outcome: Outcome


@dataclass(frozen=True)
class Examination:
    name: str
    recorded: Recorded
    policy: Policy
    rows: int
    steps: pd.DataFrame  # those of `recorded` at which the edit may act
    outcome_on: Callable[[pd.DataFrame, list[Query]], Outcome]
    frames: int
    random_directions: int
    # Sites of one stream and token group, with the weights that read them. Their changes are reported too.
    readers: Mapping[Site, np.ndarray] = field(default_factory=dict)

    def sweep(self, candidates: Sequence[Sequence[Edit]], asked: Sequence[float]) -> tuple[pd.DataFrame, list[Edits]]:
        """A row for each setting and episode, with both signs of each dose, and the settings that `variant` numbers."""
        frames, doses = self._frames("pick"), [0, *sorted({*asked, *(-dose for dose in asked)})]
        settings = [arms.dosed(edits, dose) for edits in candidates for dose in doses]
        baselines = [number - number % len(doses) for number in range(len(settings))]
        labels = pd.DataFrame([(_site_label(edits), edits[0].dose) for edits in settings], columns=["site", "dose"])
        table = self._score("Sweep", frames, [self._everywhere(frames, edits) for edits in settings], baselines)
        return table.join(labels, on="variant"), settings

    def test(self, picked: Edits, others: Mapping[str, Edits] | None = None) -> pd.DataFrame:
        """A row for each arm, random direction and episode."""
        frames, sites = self._frames("test"), [edit.site for edit in picked]
        edits = {(arm, 0): each for arm, each in {**arms.signed_arms(picked), **(others or {})}.items()}
        for kind, arm in arms.RANDOM.items():
            for number, directions in enumerate(
                zip(*(self.random(kind, site, self.random_directions) for site in sites), strict=True)
            ):
                edits[arm, number] = arms.redirected(picked, directions)
        variants = {name: self._everywhere(frames, each) for name, each in edits.items()}
        donors = self.policy.donor_tokens(frames.outcome.donors, sites, self.rows)
        variants[arms.PATCH, 0] = [
            dataclasses.replace(query, edits=tuple(Edit(site, Patch([donors[site][number]])) for site in sites))
            for number, query in enumerate(frames.queries)
        ]
        table = self._score("Test", frames, [*variants.values()], baselines=[0] * len(variants))
        return table.join(pd.DataFrame([*variants], columns=["arm", "direction"]), on="variant").drop(columns="variant")

    def random(self, kind: str, site: Site, count: int) -> np.ndarray:
        activations = self.recorded.activations(site)[self.recorded.fit.index]
        seeds = (seed_from(self.name, kind, site, number) for number in range(count))
        return np.stack([random_direction(kind, activations, seed) for seed in seeds])

    def _everywhere(self, frames: _Frames, edits: Edits) -> list[Query]:
        queries = [dataclasses.replace(query, edits=edits) for query in frames.queries]
        return self.recorded.with_means(queries, frames.steps) if isinstance(edits[0].schedule, Feedback) else queries

    def _score(self, title: str, frames: _Frames, variants: list[list[Query]], baselines: list[int]) -> pd.DataFrame:
        """A row for each variant and episode. A baseline is a zero dose, which was rounded as its variants were."""
        with progress_bar(f"{title} of {self.name}", len(variants) * len(frames.queries)) as count:
            swept = sweep(self.policy, variants, self.rows, count, self.readers)
        tables = []
        for number, baseline in enumerate(baselines):
            effect, side_effect = frames.outcome.score(swept.actions[number], swept.actions[baseline])
            columns = {name: getattr(swept, name)[number] for name in ("intended", "landed", "strays")}
            columns |= self._later_read_outs(swept, number, baseline, variants[number][0].edits)
            keys = frames.steps[["task", "initial_state"]]
            tables.append(keys.assign(variant=number, effect=effect, side_effect=side_effect, **columns))
        return pd.concat(tables).groupby(["variant", "task", "initial_state"], as_index=False).mean()

    def _later_read_outs(self, swept: Swept, number: int, baseline: int, edits: Edits) -> dict[str, np.ndarray]:
        """Above the last edit: each read-out's change, and that less what the skip path carries unchanged."""
        columns: dict[str, np.ndarray] = {}
        last = max(edit.site.layer for edit in edits)
        for place, site in enumerate(self.readers):
            if site.layer > last:
                change = swept.readings[number, :, place] - swept.readings[baseline, :, place]
                columns |= {
                    f"read_out_{site.layer}": change,
                    f"computed_{site.layer}": change - swept.carried[number, :, place],
                }
        return columns

    def _frames(self, role: Role) -> _Frames:
        steps = self.steps[self.steps["role"] == role]
        if steps["episode"].nunique() < (2 if role == "test" else 1):
            raise TooFewEpisodesError(f"Too few {role} episodes have a query where the edit acts.")
        middles = (np.arange(self.frames) + 0.5) / self.frames  # of equal stretches of each episode
        steps = pd.concat(
            rows.iloc[np.unique((middles * len(rows)).astype(int))] for _, rows in steps.groupby("episode")
        )
        queries = self.recorded.queries(steps)
        return _Frames(steps, queries, self.outcome_on(steps, queries))


def _site_label(edits: Sequence[Edit]) -> str:
    if len(edits) == 1:
        return str(edits[0].site)
    return f"layers {edits[0].site.layer} to {edits[-1].site.layer}, {len(edits)} sites together"
