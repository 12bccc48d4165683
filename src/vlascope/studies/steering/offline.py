"""Sweeps sites and doses on the `pick` episodes, then tests the picked setting and its controls on the `test` ones."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vlascope.analysis.manifold import fit_manifold
from vlascope.digests import seed_from
from vlascope.engine.loading import load_subject
from vlascope.engine.machine import Machine
from vlascope.engine.progress import progress_bar
from vlascope.engine.sweep import sweep
from vlascope.engine.trials import Subject
from vlascope.errors import TooFewEpisodesError
from vlascope.policies.policy import Policy
from vlascope.policies.protocol import Query
from vlascope.store.edits import save_edits
from vlascope.store.episodes import EpisodeStore
from vlascope.store.tables import write_tables
from vlascope.studies.readings import Reading
from vlascope.studies.steering import arms
from vlascope.studies.steering.design import Role, Steering, Target
from vlascope.studies.steering.directions import fit_edit, random_direction
from vlascope.studies.steering.outcomes import Outcome, measure_unit, outcome_on
from vlascope.studies.steering.recorded import Recorded
from vlascope.taps.edits import Edit, ReadOut
from vlascope.taps.operations import Patch
from vlascope.taps.sites import Site
from vlascope.worlds.protocol import World


def run_offline(
    output: Path,
    subject: Subject,
    world: World,
    design: Steering,
    episodes: Sequence[str],
    readings: Sequence[Reading],
    files: Mapping[str, str],  # noqa: ARG001 (the digests of direction files, for the job's key)
    store: EpisodeStore,
    machine: Machine,
) -> None:
    """Writes a folder for each target. One that has too little to go on gets only `untestable.txt`."""
    policy = load_subject(subject, machine.device, threads=machine.cores)
    recorded = Recorded(world, episodes, readings, policy.checkpoint.view, store)
    for name, target in design.targets.items():
        (output / name).mkdir(parents=True)
        try:
            Examination(name, target, design, recorded, policy, machine.rows(policy.device, offline=True)).run(
                output / name
            )
        except TooFewEpisodesError as error:
            (output / name / "untestable.txt").write_text(str(error))


@dataclass(frozen=True)
class _Frames:
    steps: pd.DataFrame
    queries: list[Query]
    outcome: Outcome


@dataclass(frozen=True)
class Examination:
    name: str
    target: Target
    design: Steering
    recorded: Recorded
    policy: Policy
    rows: int

    def run(self, folder: Path) -> None:
        fitted = {
            site: fit_edit(self.target, site, self.recorded, self.policy, self.rows)
            for capture in self.target.sites
            for site in capture.sites(self.policy.checkpoint.streams)
        }
        units = [edit for edit, _ in fitted.values()]
        candidates = [units] if self.target.together else [[edit] for edit in units]
        swept, picked = self._sweep(candidates)
        directions = {kind: [self._random(kind, edit.site) for edit in picked] for kind in arms.RANDOM}
        write_tables(folder, {"sweep": swept, "test": self._test(picked, directions)})
        save_edits(folder / "picked.npz", picked)
        for kind, of_sites in directions.items():
            np.savez(folder / f"{kind}.npz", *of_sites)
        self._save_frame_of_reference(folder, picked[0].site, fitted[picked[0].site][1])

    def _sweep(self, candidates: list[list[Edit]]) -> tuple[pd.DataFrame, tuple[Edit, ...]]:
        """Picks the asked-for dose with the greatest effect less side effect. The opposite signs are only shown."""
        frames, asked = self._frames("pick"), self.target.swept_doses
        doses = [0, *sorted({*asked, *(-dose for dose in asked)})]
        settings = [(edits, dose) for edits in candidates for dose in doses]
        variants = [self._everywhere(frames, arms.dosed(edits, dose)) for edits, dose in settings]
        baselines = [number - number % len(doses) for number in range(len(settings))]
        labels = pd.DataFrame([(_site_label(edits), dose) for edits, dose in settings], columns=["site", "dose"])
        table = self._score(f"Sweep of {self.name}", frames, variants, baselines).join(labels, on="variant")
        means = table[table["dose"].isin(asked)].groupby("variant")[["effect", "side_effect"]].mean()
        best = (means["effect"] - means["side_effect"]).idxmax()
        return table.assign(picked=table.pop("variant") == best), arms.dosed(*settings[best])

    def _test(self, picked: tuple[Edit, ...], directions: Mapping[str, list[np.ndarray]]) -> pd.DataFrame:
        frames, sites = self._frames("test"), [edit.site for edit in picked]
        edits = {(arm, 0): each for arm, each in arms.signed_arms(picked).items()}
        for kind, of_sites in directions.items():
            for number in range(self.design.random_directions):
                edits[arms.RANDOM[kind], number] = arms.redirected(picked, [each[number] for each in of_sites])
        variants = {name: self._everywhere(frames, each) for name, each in edits.items()}
        donors = self.policy.donor_tokens(frames.outcome.donors, sites, self.rows)
        variants[arms.PATCH, 0] = [
            dataclasses.replace(query, edits=tuple(Edit(site, Patch([donors[site][number]])) for site in sites))
            for number, query in enumerate(frames.queries)
        ]
        table = self._score(f"Test of {self.name}", frames, [*variants.values()], baselines=[0] * len(variants))
        return table.join(pd.DataFrame([*variants], columns=["arm", "direction"]), on="variant").drop(columns="variant")

    def _everywhere(self, frames: _Frames, edits: tuple[Edit, ...]) -> list[Query]:
        queries = [dataclasses.replace(query, edits=edits) for query in frames.queries]
        return self.recorded.with_means(queries, frames.steps) if self.target.feedback else queries

    def _score(self, title: str, frames: _Frames, variants: list[list[Query]], baselines: list[int]) -> pd.DataFrame:
        """A row for each variant and episode. A baseline is a zero dose, which was rounded as its variants were."""
        with progress_bar(title, len(variants) * len(frames.queries)) as count:
            swept = sweep(self.policy, variants, self.rows, count)
        tables = []
        for number, baseline in enumerate(baselines):
            effect, side_effect = frames.outcome.score(swept.actions[number], swept.actions[baseline])
            sizes = {name: getattr(swept, name)[number] for name in ("intended", "landed", "strays")}
            columns = {"variant": number, "effect": effect, "side_effect": side_effect, **sizes}
            tables.append(frames.steps[["task", "initial_state"]].assign(**columns))
        return pd.concat(tables).groupby(["variant", "task", "initial_state"], as_index=False).mean()

    def _frames(self, role: Role) -> _Frames:
        steps = self.recorded.steps
        steps = steps[(steps["role"] == role) & steps["task"].isin(self.target.tasks or steps["task"])]
        if window := self.target.window:
            steps = steps[steps["t"].between(window.start, window.stop - 1)]
        if steps["episode"].nunique() < (2 if role == "test" else 1):
            raise TooFewEpisodesError(f"Too few {role} episodes have a query where the edit acts.")
        # The middles of equal stretches of each episode.
        middles = (np.arange(self.design.frames) + 0.5) / self.design.frames
        steps = pd.concat(
            rows.iloc[np.unique((middles * len(rows)).astype(int))] for _, rows in steps.groupby("episode")
        )
        queries = self.recorded.queries(steps)
        return _Frames(steps, queries, outcome_on(self.target, steps, queries, self.recorded, self.policy, self.rows))

    def _random(self, kind: str, site: Site) -> np.ndarray:
        activations = self.recorded.activations(site)[self.recorded.fit.index]
        seeds = (seed_from(self.name, kind, site, number) for number in range(self.design.random_directions))
        return np.stack([random_direction(kind, activations, seed) for seed in seeds])

    def _save_frame_of_reference(self, folder: Path, site: Site, read_out: ReadOut) -> None:
        """What the closed loop is measured in and drawn on."""
        label, states = next(
            ((name, states) for name, states in self.recorded.world.labels.items() if states), ("task", None)
        )
        manifold = fit_manifold(self.recorded.dataset(site), label, states)
        write_tables(folder, {"points": manifold.points, "centroids": manifold.centroids, "spline": manifold.spline})
        unit = measure_unit(self.target, self.recorded) if self.target.outcome else 1
        np.savez(
            folder / "reference.npz",
            origin=manifold.origin,
            axes=manifold.axes,
            unit=unit,
            **dataclasses.asdict(read_out),
        )


def _site_label(edits: Sequence[Edit]) -> str:
    return str(edits[0].site) if len(edits) == 1 else f"{len(edits)} sites together"
