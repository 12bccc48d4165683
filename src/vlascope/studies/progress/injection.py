"""Level 3's job with the policy: write "further on" along the contrastive probes, on recorded frames."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vlascope.engine.loading import batch_rows, load_subject, provenance
from vlascope.engine.machine import Machine
from vlascope.engine.sweep import sweep
from vlascope.engine.trials import Subject
from vlascope.errors import TooFewEpisodesError
from vlascope.policies.policy import Policy
from vlascope.policies.protocol import Query
from vlascope.store.episodes import EpisodeStore
from vlascope.store.monitors import Probe, load_probe
from vlascope.store.tables import write_tables
from vlascope.studies.findings import save_untestable
from vlascope.studies.progress.design import Steerability
from vlascope.studies.progress.splits import starting_value
from vlascope.studies.readings import Reading
from vlascope.studies.recorded import Recorded
from vlascope.studies.steering import arms
from vlascope.studies.steering.examination import Examination
from vlascope.studies.steering.outcomes import GoalOutcome, action_spreads
from vlascope.taps.edits import Edit
from vlascope.taps.operations import Shift
from vlascope.taps.sites import reaches_action
from vlascope.worlds.protocol import World

_NOTICEABLE = 0.01  # of the effect that was asked for


def inject(
    output: Path,
    subject: Subject,
    world: World,
    settings: Steerability,
    episodes: Sequence[str],
    reading: Reading,
    contrastive: Path,
    store: EpisodeStore,
    machine: Machine,
) -> dict[str, Any]:
    """Writes `sweep` and `test`, or only the reason."""
    output.mkdir()
    origins = []
    try:
        if not (contrastive / "probe.npz").exists():
            raise TooFewEpisodesError("Level 2 gave no contrastive probe to write along.")
        probes = sorted(map(load_probe, (contrastive / "layers").iterdir()), key=lambda probe: probe.site.layer)
        policy = load_subject(subject, machine.device, threads=machine.cores)
        origins.append(provenance(subject, policy))
        recorded = Recorded(world, episodes, [reading], policy.checkpoint.view, store)
        rows, single = batch_rows(policy, machine, replays=True), load_probe(contrastive / "probe.npz").site.layer
        write_tables(output, examine(policy, recorded, probes, single, settings, rows))
    except TooFewEpisodesError as error:
        save_untestable(output, error)
    return {"origins": origins}


def examine(
    policy: Policy, recorded: Recorded, probes: Sequence[Probe], single_layer: int, settings: Steerability, rows: int
) -> dict[str, pd.DataFrame]:
    """Read-outs are in steps of `settings.step`, so 1 is "as far on as was asked"."""
    target = probes[0].target
    fit = recorded.fit.dropna(subset=target)
    further = settings.step * np.sign(fit.groupby("episode")[target].last().mean() - starting_value(fit, target))
    later = _later_steps(recorded.steps, target, further)

    def outcome_on(steps: pd.DataFrame, queries: list[Query]) -> GoalOutcome:
        ahead = recorded.queries(recorded.steps.loc[later[steps.index]])
        donors = [
            dataclasses.replace(then, noise_seed=now.noise_seed) for now, then in zip(queries, ahead, strict=True)
        ]
        return GoalOutcome(
            donors, sweep(policy, [donors], rows).actions[0], steps["episode"].to_numpy(), action_spreads(recorded)
        )

    edits = {
        probe.site.layer: Edit(probe.site, Shift(further * (weights := probe.read_out.weights) / (weights @ weights)))
        for probe in probes
        if reaches_action(probe.site, policy.checkpoint.streams)
    }
    below_a_reader = [edit for layer, edit in edits.items() if layer < probes[-1].site.layer]
    if not below_a_reader:
        raise TooFewEpisodesError("Level 3 needs a captured layer that reaches the action, and a later one to read.")
    half = len(below_a_reader) // 2
    joint = [group for group in (below_a_reader[:half], below_a_reader[half:], below_a_reader) if len(group) > 1]
    readers = {probe.site: probe.read_out.weights / further for probe in probes}
    steps = recorded.steps.loc[later.index]
    examination = Examination(
        target, recorded, policy, rows, steps, outcome_on, settings.frames, settings.random_directions, readers
    )

    swept, tried = examination.sweep([*([edit] for edit in below_a_reader), *joint], settings.doses)
    swept = _with_means(swept)
    means = swept[swept["dose"] > 0].groupby("variant")[["effect", "computed"]].mean()
    # Where no setting moves both, the greatest lesser effect would be that of the setting which does nothing.
    lesser = means.min(axis=1)
    best = (lesser if lesser.max() > _NOTICEABLE else means["effect"]).idxmax()
    single = {arms.SINGLE: (edits[single_layer],)} if single_layer in edits else {}
    tested = _with_means(examination.test(tried[best], single))
    return {
        "sweep": swept.assign(picked=swept["variant"] == best).drop(columns="variant"),
        "test": tested.assign(single_layer=single_layer),
    }


def _later_steps(steps: pd.DataFrame, target: str, further: float) -> pd.Series:
    """For each step, the later one of its episode that really is that much further on, to within half of it."""
    found: dict[int, int] = {}
    for _, labels in steps[target].dropna().groupby(steps["episode"]):
        misses = np.abs(labels.to_numpy() - labels.to_numpy()[:, None] - further)
        misses[np.tril_indices(len(labels))] = np.inf
        close = misses.min(axis=1) <= abs(further) / 2
        found |= dict(zip(labels.index[close], labels.index[misses.argmin(axis=1)[close]], strict=True))
    return pd.Series(found, dtype=int)


def _with_means(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(
        **{name: table.filter(regex=rf"^{name}_\d+$").mean(axis=1) for name in ("read_out", "computed")}
    )
