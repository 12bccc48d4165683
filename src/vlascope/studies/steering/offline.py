"""The steering study's job on recorded frames: it fits each target's edits, picks one and tests it."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vlascope.analysis.manifold import fit_manifold
from vlascope.engine.loading import batch_rows, load_subject, provenance
from vlascope.engine.machine import Machine
from vlascope.engine.trials import Subject
from vlascope.errors import TooFewEpisodesError
from vlascope.functions import NamedFunction
from vlascope.policies.policy import Policy
from vlascope.store.edits import save_edits
from vlascope.store.episodes import EpisodeStore
from vlascope.store.tables import write_tables
from vlascope.studies.findings import save_untestable
from vlascope.studies.readings import Reading
from vlascope.studies.recorded import Recorded
from vlascope.studies.steering import arms
from vlascope.studies.steering.design import Steering, Target
from vlascope.studies.steering.directions import fit_edit
from vlascope.studies.steering.examination import Examination
from vlascope.studies.steering.outcomes import measure_unit, outcome_on
from vlascope.taps.edits import ReadOut
from vlascope.taps.sites import Site
from vlascope.worlds.protocol import World


def run_offline(
    output: Path,
    subject: Subject,
    world: World,
    design: Steering,
    episodes: Sequence[str],
    readings: Sequence[Reading],
    own_edits: Mapping[str, NamedFunction],
    files: Mapping[str, str],  # noqa: ARG001 (the digests of direction files, for the job's key)
    store: EpisodeStore,
    machine: Machine,
) -> dict[str, Any]:
    """Writes a folder for each target. One that has too little to go on gets only the reason."""
    policy = load_subject(subject, machine.device, threads=machine.cores)
    recorded = Recorded(world, episodes, readings, policy.checkpoint.view, store)
    rows = batch_rows(policy, machine, replays=True)
    for name, target in design.targets.items():
        (output / name).mkdir(parents=True)
        try:
            _examine(output / name, name, target, design, recorded, policy, rows, own_edits.get(target.edit))
        except TooFewEpisodesError as error:
            save_untestable(output / name, error)
    return {"origins": [provenance(subject, policy)]}


def _examine(
    folder: Path,
    name: str,
    target: Target,
    design: Steering,
    recorded: Recorded,
    policy: Policy,
    rows: int,
    own: NamedFunction | None,
) -> None:
    sites = [site for capture in target.sites for site in capture.sites(policy.checkpoint.streams)]
    fitted = {site: fit_edit(target, site, recorded, policy, rows, own) for site in sites}
    steps = recorded.steps[recorded.steps["task"].isin(target.tasks or ())]
    if target.window:
        steps = steps[steps["t"].between(target.window.start, target.window.stop - 1)]
    outcome = functools.partial(outcome_on, target, recorded=recorded, policy=policy, rows=rows)
    examination = Examination(name, recorded, policy, rows, steps, outcome, design.frames, design.random_directions)

    units = [edit for edit, _ in fitted.values()]
    swept, settings = examination.sweep([units] if target.together else [[edit] for edit in units], target.swept_doses)
    # The opposite signs are only shown. The strongest setting is seldom the one to keep, since it also does most harm.
    means = swept[swept["dose"].isin(target.swept_doses)].groupby("variant")[["effect", "side_effect"]].mean()
    best = means.loc[means["effect"] >= min(means["effect"].max() / 2, means["effect"].max()), "side_effect"].idxmin()
    picked = settings[best]
    write_tables(folder, {"sweep": swept.assign(picked=swept["variant"] == best), "test": examination.test(picked)})
    episodes = recorded.steps.loc[recorded.steps["role"] == "test", "episode"].nunique()  # one direction for each
    for kind in arms.RANDOM:
        np.savez(folder / f"{kind}.npz", *(examination.random(kind, edit.site, episodes) for edit in picked))
    _save_frame_of_reference(folder, target, recorded, picked[0].site, fitted[picked[0].site][1])
    save_edits(folder / "picked.npz", picked)  # last, since it says that the target was tested


def _save_frame_of_reference(folder: Path, target: Target, recorded: Recorded, site: Site, read_out: ReadOut) -> None:
    """What the closed loop is measured in and drawn on."""
    label, states = next(((name, states) for name, states in recorded.world.labels.items() if states), ("task", None))
    manifold = fit_manifold(recorded.dataset(site), label, states)
    write_tables(folder, {"points": manifold.points, "centroids": manifold.centroids, "spline": manifold.spline})
    unit = measure_unit(target, recorded) if target.outcome else 1
    np.savez(
        folder / "reference.npz", origin=manifold.origin, axes=manifold.axes, unit=unit, **dataclasses.asdict(read_out)
    )
