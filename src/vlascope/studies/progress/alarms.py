"""The probe as an alarm, against a timer, an embedding distance and supervised detectors."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from vlascope.analysis import detectors
from vlascope.analysis.steps import layer_matrix
from vlascope.devices import resolve_device
from vlascope.engine.machine import Machine
from vlascope.errors import TooFewEpisodesError
from vlascope.store.monitors import Probe, lag, save_probe
from vlascope.store.tables import write_tables
from vlascope.studies.findings import save_untestable
from vlascope.studies.opening import open_reading
from vlascope.studies.progress.names import ALARM, LABELS, NOMINAL, SEEN, SUPERVISED, TIMER
from vlascope.studies.progress.splits import KEY, Chosen, best_probe, steps_with_roles
from vlascope.studies.readings import Reading


def score_episodes(
    output: Path, policy: str, reading: Reading, perturbed: Mapping[str, Reading], machine: Machine
) -> None:
    """Writes every detector's score at each query, before any threshold, or only the reason."""
    output.mkdir()
    datasets = {NOMINAL: open_reading(reading)} | {kind: open_reading(each) for kind, each in perturbed.items()}
    try:
        scores, chosen, usual_steps = Scorer(datasets, resolve_device(machine.device)).score()
    except TooFewEpisodesError as error:
        save_untestable(output, error)
        return
    scores.to_csv(output / "scores.csv", index=False)  # in full precision, as thresholds are taken from it
    write_tables(output, {"usual_steps": usual_steps.reset_index(name="steps")})
    save_probe(output / "probe.npz", Probe(policy, reading.site(chosen.layer), "remaining", chosen.read_out))


@dataclass(frozen=True)
class _Episode:
    steps: pd.DataFrame
    activations: np.ndarray
    task: int
    kind: str
    role: str
    failed: bool

    def has(self, label: str) -> bool:
        return self.failed if label == "failed" else self.kind != NOMINAL


class Scorer:
    def __init__(self, datasets: Mapping[str, xr.Dataset], device: str) -> None:
        self._datasets, self._device = datasets, device
        successes = steps_with_roles(datasets[NOMINAL], "remaining", "length")
        self._fit = successes[successes["role"] == "fit"]
        self._alarm = functools.cache(self._fit_alarm)  # most settings learn from the same tasks

    def score(self) -> tuple[pd.DataFrame, Chosen, pd.Series]:
        """Detectors learn from `fit` episodes. For an unseen task or kind, they learn from the other half of them."""
        tasks, kinds = sorted(set(self._fit["task"])), [*self._datasets][1:]
        chosen, usual_steps = self._alarm(tuple(tasks))
        parts = [*self._setting(SEEN, tasks, kinds, tasks, kinds, ("pick", "test"))]
        for half in (0, 1):
            if len(tasks) > 1 and self._fit[self._fit["task"].isin(tasks[half::2])]["start"].nunique() >= 3:
                parts += self._setting("unseen tasks", tasks[half::2], kinds, tasks[1 - half :: 2], kinds)
            if len(kinds) > 1:
                parts += self._setting("unseen kinds", tasks, kinds[half::2], tasks, kinds[1 - half :: 2], half=half)
        return pd.concat(parts), chosen, usual_steps

    def _fit_alarm(self, tasks: Sequence[int]) -> tuple[Chosen, pd.Series]:
        steps = self._fit[self._fit["task"].isin(tasks)]
        chosen = best_probe(self._datasets[NOMINAL], steps, "remaining", self._device)
        return chosen, steps.groupby("episode")[["task", "length"]].first().groupby("task")["length"].mean()

    def _setting(
        self,
        name: str,
        seen_tasks: Sequence[int],
        seen_kinds: Sequence[str],
        tasks: Sequence[int],
        kinds: Sequence[str],
        roles: Sequence[str] = ("test",),
        half: int = 0,
    ) -> Iterator[pd.DataFrame]:
        chosen, usual_steps = self._alarm(tuple(seen_tasks))
        episodes = [*self._episodes(chosen.layer)]
        train = [
            each
            for each in episodes
            if each.role == "fit" and each.task in seen_tasks and each.kind in (NOMINAL, *seen_kinds)
        ]
        distance = detectors.embedding_distance(
            [each.activations for each in train if each.kind == NOMINAL and not each.failed]
        )
        # Cut as they will be when scored, or a detector would learn that long episodes are bad.
        horizon = pd.Series({task: min(len(each.steps) for each in train if each.task == task) for task in seen_tasks})
        taught: dict[tuple[str, str], Callable[[np.ndarray], np.ndarray]] = {}
        for label in LABELS:
            bad, series = (
                np.array([each.has(label) for each in train]),
                [each.activations[: horizon[each.task]] for each in train],
            )
            if 0 < bad.sum() < len(bad):
                taught |= {(label, SUPERVISED[0]): detectors.supervised("mlp", series, bad)}
                taught |= {(label, SUPERVISED[1]): detectors.supervised("lstm", series, bad)}
        for each in episodes:
            if each.role in roles and each.task in tasks and each.kind in (NOMINAL, *kinds):
                t, usual = each.steps["t"].to_numpy(), usual_steps.get(each.task, usual_steps.mean())
                unsupervised = {
                    ALARM: lag(chosen.read_out(each.activations), t, usual),
                    TIMER: t / usual,
                    "embedding distance": distance(each.activations),
                }
                scores = {(label, detector): values for label in LABELS for detector, values in unsupervised.items()}
                scores |= {key: detector(each.activations) for key, detector in taught.items()}
                about = {"setting": name, "half": half, "kind": each.kind, "role": each.role, "failed": each.failed}
                yield pd.DataFrame(
                    {column: np.tile(each.steps[column], len(scores)) for column in (*KEY, "t", "since")}
                    | dict(zip(("label", "detector"), np.repeat([*scores], len(t), axis=0).T, strict=True))
                    | {"score": np.concatenate([*scores.values()]), **about}
                )

    def _episodes(self, layer: int) -> Iterator[_Episode]:
        for kind, dataset in self._datasets.items():
            steps = steps_with_roles(dataset, "success")
            # A wrong instruction is there from the start.
            steps["since"] = (
                dataset["since"].to_numpy()[steps.index] if dataset["since"].notnull().any() else steps["t"]
            )
            activations = layer_matrix(dataset.sel(layer=layer), steps)
            for _, rows in steps.reset_index(drop=True).groupby("episode"):
                first = rows.iloc[0]
                yield _Episode(rows, activations[rows.index], first["task"], kind, first["role"], not first["success"])
