"""Do states form clusters, an arc or a loop? Any three centroids draw an arc, so this counts the points between them.

A `bridge` is the fewest points in a slab across the way from one centroid to the next, over the fewer at its two ends.
A centroid can lie between clumps, so an end counts as at least what the smaller state would give if spread evenly.
`hollow` is the share of a Gaussian surrogate's points, near the centroids' middle, that the real cloud lacks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from vlascope.analysis.resampling import Resampled, bootstrap_weights
from vlascope.analysis.surrogates import surrogate
from vlascope.analysis.terms import JOINED
from vlascope.analysis.verdicts import Contrast, PositiveControl, Verdict, judge, untestable
from vlascope.errors import TooFewEpisodesError

Kind = Literal["clusters", "arc", "loop"]
KINDS: tuple[Kind, ...] = get_args(Kind)
SLABS = 5  # the first and the last are centred on the centroids
MIDDLE = 0.35  # the middle's radius, as a share of the centroids' mean distance from it
SURROGATES = 10
_NAMES = {"clusters": "one cluster a state", "arc": "an open arc", "loop": "a loop"}


@dataclass(frozen=True)
class Shape:
    pairs: list[str]  # each state and the next; the last pair would close a loop
    bridges: list[Resampled]
    surrogate_bridges: list[Resampled]
    hollow: Resampled

    def contrasts(self, kind: Kind) -> list[Contrast]:
        joined = Resampled(JOINED, np.array(JOINED))
        gains = {} if kind == "clusters" else {"Gaussian surrogates, in how empty the middle is,": self.hollow}
        for pair, bridge, chance in zip(self.pairs, self.bridges, self.surrogate_bridges, strict=True):
            closing = pair == self.pairs[-1]
            if kind == "loop" or (kind == "arc" and not closing):
                gains[f"a gap, in the bridge from {pair},"] = bridge - joined
            else:
                gains[f"a bridge, in the gap from {pair},"] = joined - bridge
            if kind == "clusters" and not closing:
                gains[f"Gaussian surrogates, in the gap from {pair},"] = chance - bridge
        return [Contrast(control, gain.estimate, gain.interval) for control, gain in gains.items()]


def shape_claims(label: str) -> list[str]:
    return [f"{label} forms {_NAMES[kind]}" for kind in KINDS]


def measure_shape(points: np.ndarray, steps: pd.DataFrame, label: str, states: Sequence[str]) -> Shape:
    """Centroids come from half of the episodes, and the points that are counted from the other half, both ways."""
    rng, starts = np.random.default_rng(0), steps["start"].to_numpy()
    state = pd.Categorical(steps[label].where(steps[label].isin(states)), states).codes
    halves = [starts % 2 == side for side in (0, 1)]
    if len(states) < 3 or any(len(set(state[half]) - {-1}) < len(states) for half in halves):
        raise TooFewEpisodesError(
            "A shape needs at least three states, each of which is in both halves of the episodes."
        )
    # [start, place]: for each state the slabs toward the next and then all its points; last, the middle.
    real, chance = np.zeros((2, starts.max() + 1, len(states) * (SLABS + 1) + 1))
    for half in halves:
        centroids = np.array([points[~half & (state == number)].mean(axis=0) for number in range(len(states))], float)
        middle = centroids.mean(axis=0)
        axes = np.linalg.svd(centroids - middle, full_matrices=False)[2][: len(states) - 1].T
        centroids, held_out = (centroids - middle) @ axes, points[half] @ axes.astype(points.dtype) - middle @ axes
        np.add.at(real, starts[half], _places(held_out, centroids))
        for _ in range(SURROGATES):
            drawn = surrogate(held_out, steps["episode"].to_numpy()[half], rng)
            np.add.at(chance, starts[half], _places(drawn, centroids) / SURROGATES)
    weights = np.vstack([np.ones(len(real)), bootstrap_weights(steps.groupby("start")["task"].first().to_numpy())])
    real, chance = weights @ real + 0.5, weights @ chance + 0.5  # half a point, so that an empty slab divides

    def bridges(counts: np.ndarray) -> list[Resampled]:
        by_state = counts[:, :-1].reshape(len(counts), len(states), SLABS + 1)
        slabs, even = by_state[..., :-1], by_state[..., -1] / (SLABS - 1)
        ends = np.maximum(slabs[..., [0, -1]].min(axis=-1), np.minimum(even, np.roll(even, -1, axis=1)))
        ratios = slabs.min(axis=-1) / ends
        return [Resampled(float(ratio[0]), ratio[1:]) for ratio in ratios.T]

    hollow = 1 - real[:, -1] / chance[:, -1]
    pairs = [f"{one} to {other}" for one, other in zip(states, [*states[1:], states[0]], strict=True)]
    return Shape(pairs, bridges(real), bridges(chance), Resampled(float(hollow[0]), hollow[1:]))


def judge_shape(shape: Shape, steps: pd.DataFrame, label: str, states: Sequence[str], margin: float) -> list[Verdict]:
    def verdict(kind: Kind, claim: str) -> Verdict:
        if kind != "loop" and margin >= JOINED:
            return untestable(claim, f"A gap gains at most {JOINED:g}, so it needs a smaller margin than {margin:g}.")

        def planted(_: str) -> PositiveControl:
            found = measure_shape(plant_shape(kind, steps[label], states), steps, label, states).contrasts(kind)
            if judge(claim, found, margin, lambda _: PositiveControl(False, "")).verdict == "supported":
                return PositiveControl(True, "that shape was found when it was planted")
            return PositiveControl(False, "that shape was not found when it was planted: more episodes are needed")

        return judge(claim, shape.contrasts(kind), margin, planted)

    return [*map(verdict, KINDS, shape_claims(label))]


def plant_shape(kind: Kind, labels: pd.Series, states: Sequence[str]) -> np.ndarray:
    """[step, 2] points of that shape, with as many steps in each state as there really are."""
    rng = np.random.default_rng(0)
    along = labels.map({state: number for number, state in enumerate(states)}).fillna(0).to_numpy(float)
    along = along + (0 if kind == "clusters" else rng.random(len(along)))
    angle = along / len(states) * (1.3 if kind == "arc" else 2) * np.pi
    return np.c_[np.cos(angle), np.sin(angle)] + rng.normal(0, 0.2 / len(states), (len(angle), 2))


def _places(points: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """[point, place]: whether it lies in each slab of each pair, nearest each centroid, and in the middle."""
    nearest = np.linalg.norm(points[:, None] - centroids, axis=-1).argmin(axis=1)
    columns = []
    for one in range(len(centroids)):
        other = (one + 1) % len(centroids)
        way = centroids[other] - centroids[one]
        slab = np.round((points - centroids[one]) @ way / (way @ way) * (SLABS - 1))
        columns += [np.isin(nearest, (one, other)) & (slab == number) for number in range(SLABS)]
        columns.append(nearest == one)
    radius = MIDDLE * np.linalg.norm(centroids[:, :2], axis=1).mean()
    return np.column_stack([*columns, np.linalg.norm(points[:, :2], axis=1) < radius])
