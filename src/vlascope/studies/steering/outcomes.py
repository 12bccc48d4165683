"""What an edit did to the action on recorded frames: its effect on the outcome, and its effect on everything else."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from vlascope.engine.sweep import sweep
from vlascope.errors import TooFewEpisodesError
from vlascope.policies.policy import Policy
from vlascope.policies.protocol import Prompt, Query
from vlascope.studies.recorded import Recorded
from vlascope.studies.steering.design import Target
from vlascope.worlds.protocol import Measure

_DONOR_SHARE = 0.1  # of a task's frames, those furthest toward the outcome
_LEAST_SPREAD = 0.05  # of the mean, so that a number which the policy hardly uses cannot swamp the others


class Outcome(Protocol):
    @property
    def donors(self) -> Sequence[Query]:
        """For each frame, a query that has the outcome."""
        ...

    def score(self, actions: np.ndarray, unedited: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From [..., frame, chunk, action] to the effect and the side effect, each [..., frame]."""
        ...


@dataclass(frozen=True)
class MeasureOutcome:
    """In standard deviations of the unsteered policy's actions."""

    donors: Sequence[Query]
    measure: Measure
    unit: float  # negative when the aim is a decrease
    spreads: np.ndarray

    def score(self, actions: np.ndarray, unedited: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        others = np.delete((actions - unedited) / self.spreads, self.measure.dimensions, axis=-1)
        effect = (self.measure(actions) - self.measure(unedited)).mean(axis=-1) / self.unit
        return effect, np.sqrt(np.square(others).mean(axis=(-2, -1)))


@dataclass(frozen=True)
class GoalOutcome:
    """As a share of the way to the action that the donors give, such as the same frames under another instruction."""

    donors: Sequence[Query]
    told: np.ndarray
    episodes: np.ndarray
    spreads: np.ndarray

    def score(self, actions: np.ndarray, unedited: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        way, moved = (self.told - unedited) / self.spreads, (actions - unedited) / self.spreads
        along, lengths = (moved * way).sum(axis=(-2, -1)), np.square(way).sum(axis=(-2, -1))
        if lengths.mean() < 1e-6:
            raise TooFewEpisodesError("The policy takes the same action on these frames as it would at the goal.")
        # Over the episode's mean length, because early on two tasks can ask for the very same action.
        usual = pd.Series(lengths).groupby(self.episodes).transform("mean").to_numpy().clip(min=0.1 * lengths.mean())
        aside = np.square(moved).sum(axis=(-2, -1)) - along**2 / np.maximum(lengths, 1e-12)
        return along / usual, np.sqrt(aside.clip(min=0) / usual)


def action_spreads(recorded: Recorded) -> np.ndarray:
    spreads = recorded.actions.std(axis=0)
    return np.maximum(spreads, _LEAST_SPREAD * spreads.mean() or 1)


def measure_unit(target: Target, recorded: Recorded) -> float:
    spread = float(recorded.world.measures[str(target.outcome)](recorded.actions).std())
    return (-1 if target.decrease else 1) * (spread or 1.0)


def outcome_on(
    target: Target, steps: pd.DataFrame, queries: Sequence[Query], recorded: Recorded, policy: Policy, rows: int
) -> Outcome:
    spreads = action_spreads(recorded)
    if target.goal is not None:
        prompt = Prompt(recorded.world.tasks[target.goal].instruction)
        donors = [dataclasses.replace(query, prompt=prompt) for query in queries]
        return GoalOutcome(donors, sweep(policy, [donors], rows).actions[0], steps["episode"].to_numpy(), spreads)
    unit, rng = measure_unit(target, recorded), np.random.default_rng(0)
    ranks = (recorded.fit[target.outcome] / unit).groupby(recorded.fit["task"]).rank(pct=True, method="first")
    furthest = recorded.fit[ranks > 1 - _DONOR_SHARE]
    chosen = [rng.choice(furthest.index[furthest["task"] == task]) for task in steps["task"]]
    donors = recorded.queries(recorded.steps.loc[chosen])
    return MeasureOutcome(donors, recorded.world.measures[str(target.outcome)], unit, spreads)
