"""Level 2: on the same frame, does the read-out fall back when the instruction asks for something else?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vlascope.analysis.effects import effect_by_start
from vlascope.analysis.intervals import ALPHA
from vlascope.analysis.verdicts import Contrast, PositiveControl, Verdict, judge, untestable
from vlascope.devices import resolve_device
from vlascope.engine.machine import Machine
from vlascope.errors import TooFewEpisodesError
from vlascope.store.monitors import Probe, save_probe
from vlascope.studies.findings import save_findings
from vlascope.studies.opening import open_reading
from vlascope.studies.progress.arms import OTHER_TASK, PARAPHRASE
from vlascope.studies.progress.pairs import COLLAPSE, Pairs
from vlascope.studies.progress.splits import KEY
from vlascope.studies.readings import Reading
from vlascope.taps.edits import ReadOut

LEVEL, PLAIN = "level 2: strongly decodable, after contrastive retraining", "the plain probe follows language"


def retrain(
    output: Path,
    policy: str,
    target: str,
    loss_weights: Sequence[float],
    margin: float,
    reading: Reading,
    prompted: Mapping[str, Reading],
    machine: Machine,
) -> None:
    """Also saves the picked probe, and in `layers/` those of every layer at its loss weight."""
    datasets = {kind: open_reading(each) for kind, each in prompted.items()}
    try:
        pairs = Pairs(open_reading(reading), datasets, target, resolve_device(machine.device))
        found = examine(pairs, loss_weights, margin)
    except TooFewEpisodesError as error:
        save_findings(
            output, "progress", policy, {}, {policy: [untestable(claim, str(error)) for claim in (LEVEL, PLAIN)]}
        )
        return
    picked_layer, picked_weight = found.picked
    for (layer, weight), read_out in found.probes.items():
        if weight == picked_weight:
            probe = Probe(policy, reading.site(layer), target, read_out)
            for name in [f"layers/{layer}.npz", *["probe.npz"] * (layer == picked_layer)]:
                save_probe(output / name, probe)
    save_findings(output, "progress", policy, found.tables, {policy: found.verdicts})


@dataclass(frozen=True)
class Examined:
    probes: dict[tuple[int, float], ReadOut]  # by layer and loss weight
    picked: tuple[int, float]
    tables: dict[str, pd.DataFrame]
    verdicts: list[Verdict]


def examine(pairs: Pairs, loss_weights: Sequence[float], margin: float) -> Examined:
    weights = [0.0, *sorted(set(loss_weights))]
    probes: dict[tuple[int, float], ReadOut] = {}
    picking: dict[tuple[int, float], pd.DataFrame] = {}
    testing: dict[tuple[int, float], pd.DataFrame] = {}
    for layer in pairs.layers:
        fitted = {
            (layer, weight): each
            for weight, each in zip(weights, pairs.fit(pairs.activations(layer, "fit"), weights), strict=True)
        }
        probes |= fitted
        for role, scores in (("pick", picking), ("test", testing)):
            seen = pairs.activations(layer, role)
            scores |= {setting: pairs.scores(read_out, seen, role) for setting, read_out in fitted.items()}
            del seen  # one role's activations at a time
    chosen = {
        "contrastive": max(
            (each for each in probes if each[1]), key=lambda each: picking[each][["r2", OTHER_TASK]].mean().min()
        ),
        "plain": max((each for each in probes if not each[1]), key=lambda each: picking[each]["r2"].mean()),
    }
    names = {setting: name for name, setting in chosen.items()}
    trade_off = [
        (
            *setting,
            names.get(setting),
            measure,
            (effect := effect_by_start(values)).estimate,
            *effect.interval(ALPHA),
            len(values),
        )
        for setting, scores in testing.items()
        for measure, values in scores.items()
    ]
    columns = ["layer", "loss_weight", "picked_as", "measure", "estimate", "ci_low", "ci_high", "episodes"]
    responses = [
        pairs.by_role["test"][[*KEY, "t"]].assign(
            probe=name,
            label=pairs.by_role["test"][pairs.target],
            **{kind: probes[setting](values) for kind, values in pairs.activations(setting[0], "test").items()},
        )
        for name, setting in chosen.items()
    ]

    def verdict(claim: str, setting: tuple[int, float]) -> Verdict:
        found = judge(claim, _contrasts(testing[setting]), margin, lambda _: _planted(pairs, *setting, margin))
        return _unless_collapsed(found, testing[setting], margin)

    verdicts = [verdict(LEVEL, chosen["contrastive"]), verdict(PLAIN, chosen["plain"])]
    tables = {
        "trade_off": pd.DataFrame(trade_off, columns=columns),
        "responses": pd.concat(responses).assign(target=pairs.target),
    }
    return Examined(probes, chosen["contrastive"], tables, verdicts)


def _contrasts(scores: pd.DataFrame) -> list[Contrast]:
    """A probe that responds to the words, but no longer reads the label, does not pass."""
    differences = {
        "the response to a paraphrase": scores[OTHER_TASK] - scores[PARAPHRASE],
        "no response": scores[OTHER_TASK],
        "guessing the label's mean": scores["r2"],
    }
    effects = {control: effect_by_start(values) for control, values in differences.items()}
    return [Contrast(control, effect.estimate, effect.interval) for control, effect in effects.items()]


def _unless_collapsed(verdict: Verdict, scores: pd.DataFrame, margin: float) -> Verdict:
    """A probe that only loses its signal under another instruction reads the mean, which is part of the way back."""
    beyond = effect_by_start(scores[OTHER_TASK] - scores[COLLAPSE])
    objection = "But a read-out that only fell to the label's mean might do as well."
    return verdict.unless(not beyond.interval(ALPHA)[0] > margin, objection)


def _planted(pairs: Pairs, layer: int, weight: float, margin: float) -> PositiveControl:
    """Add a unit that holds the label and falls back by just the margin's share, and fit the same probe again."""
    rng = np.random.default_rng(0)

    def with_unit(role: str) -> dict[str, np.ndarray]:
        label, gap = pairs.by_role[role][pairs.target].to_numpy(float), pairs.gap(role)
        unit = label + rng.normal(0, 0.1 * label.std(), len(label))
        return pairs.activations(layer, role, lambda kind: (unit + margin * gap * (kind == OTHER_TASK))[:, None])

    scores = pairs.scores(pairs.fit(with_unit("fit"), [weight])[0], with_unit("test"), "test")
    passed = all(contrast.interval(ALPHA)[0] > 0 for contrast in _contrasts(scores))
    return PositiveControl(passed, f"a planted response of that size was {'' if passed else 'not '}found")
