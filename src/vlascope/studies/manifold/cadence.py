"""Whether the rhythm of clicks can be read, and written by a constant edit or by one that opposes the last click."""

import dataclasses
from pathlib import Path

import pandas as pd

from vlascope.analysis.decoding import decoding_claims
from vlascope.analysis.intervals import ALPHA
from vlascope.analysis.verdicts import Verdict, untestable
from vlascope.engine.machine import Machine
from vlascope.errors import TooFewEpisodesError
from vlascope.studies.findings import save_findings
from vlascope.studies.manifold.design import Interventions
from vlascope.studies.manifold.evidence import Evidence
from vlascope.studies.manifold.outcomes import Outcomes
from vlascope.studies.manifold.pushes import CADENCE, CONSTANT, RANDOM_CONSTANT
from vlascope.studies.opening import open_reading
from vlascope.studies.probing import decode_labels
from vlascope.studies.readings import Reading
from vlascope.studies.steering import arms

_LABELS = {"click": True, "toggle": True}
_CONSTANT_CLAIM = "a constant edit raises toggles"


def analyse(
    output: Path,
    policy: str,
    design: Interventions,
    margin: float,
    evidence: Evidence,
    reading: Reading,
    machine: Machine,
) -> None:
    outcomes, dataset = Outcomes.of(evidence, [CADENCE]), open_reading(reading)
    tables = outcomes.tables()
    dataset = dataset.assign_coords(toggle=("step", (dataset["click"] != dataset["clicked"]).to_numpy().astype(float)))
    try:
        tables["decoding"], verdicts = decode_labels(dataset, _LABELS, reading, margin, output, machine)
    except TooFewEpisodesError as error:
        verdicts = [untestable(claim, str(error)) for label in _LABELS for claim in decoding_claims(label)]
    scene, toggles = design.scene, margin * design.steps  # the margin is a share of the ticks
    chance = outcomes.judge_offline("an opposing edit makes a toggle likelier", CADENCE, scene, margin, ALPHA)
    of_kills = dataclasses.replace(CADENCE, outcome="kills")
    verdicts += [
        _judge_constants(outcomes, scene, toggles),
        chance,
        outcomes.judge_closed_loop("an opposing edit raises toggles", CADENCE, scene, toggles, ALPHA, chance),
        outcomes.judge_closed_loop(
            "an opposing edit raises kills", of_kills, scene, design.count_margin, ALPHA, chance
        ),
    ]
    save_findings(output, "manifold", policy, tables, {policy: verdicts})


def _judge_constants(outcomes: Outcomes, scene: str, margin: float) -> Verdict:
    """One layer and sign can support the claim, and it takes all of them to refute it."""
    if outcomes.omitted:
        return untestable(_CONSTANT_CLAIM, outcomes.omitted[CADENCE.name])
    episodes: pd.DataFrame = outcomes.episodes
    settings = episodes[episodes["arm"] == CONSTANT].groupby(["layer", "dose"])
    controls, verdicts = (arms.ZERO, RANDOM_CONSTANT), []
    for (layer, dose), rows in settings:
        # Its random control is the one at the same layer and dose.
        own = (episodes["arm"] != RANDOM_CONSTANT) | ((episodes["layer"] == layer) & (episodes["dose"] == dose))
        verdict = dataclasses.replace(outcomes, episodes=episodes[own]).judge_closed_loop(
            _CONSTANT_CLAIM, CADENCE, scene, margin, ALPHA / len(settings), None, rows, controls
        )
        reason = f"The best of {len(settings)} is layer {layer} at dose {dose:g}. {verdict.reason}"
        verdicts.append(dataclasses.replace(verdict, reason=reason))
    return max(verdicts, key=lambda each: (("refuted", "inconclusive", "supported").index(each.verdict), each.estimate))
