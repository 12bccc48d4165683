"""A fitted probe or alarm, as a small file for a user's own control loop. It needs NumPy alone."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vlascope.errors import DataError, StoreError
from vlascope.store.archives import load_archive, save_archive
from vlascope.taps.edits import ReadOut
from vlascope.taps.sites import Site


@dataclass(frozen=True)
class Probe:
    policy: str
    site: Site
    target: str
    read_out: ReadOut

    def __call__(self, mean: np.ndarray) -> np.ndarray:
        """From the mean over the site's tokens."""
        return self.read_out(mean)


@dataclass(frozen=True)
class Alarm:
    probe: Probe  # of `remaining`
    usual_steps: Mapping[str, float]  # the mean length of a success, by instruction
    threshold: float
    alpha: float

    def score(self, mean: np.ndarray, step: int | np.ndarray, instruction: str, task: int | None = None) -> np.ndarray:
        """How much more of the task seems to remain than usually does. `task` tells apart those of one instruction."""
        for name in (name_of_task(instruction, task), instruction):
            if name in self.usual_steps:
                return lag(self.probe(mean), step, self.usual_steps[name])
        raise DataError(
            f"This alarm was not calibrated for {name_of_task(instruction, task)!r}, so its false-alarm rate is "
            f"unknown there. Pass `task` if several have that instruction. It knows: {'; '.join(self.usual_steps)}."
        )

    def rings(self, mean: np.ndarray, step: int | np.ndarray, instruction: str, task: int | None = None) -> np.ndarray:
        return self.score(mean, step, instruction, task) > self.threshold


def name_of_task(instruction: str, task: int | None) -> str:
    return instruction if task is None else f"{instruction} (task {task})"


def lag(remaining: np.ndarray, step: int | np.ndarray, usual_steps: float) -> np.ndarray:
    return remaining - (1 - step / usual_steps)


def save_probe(path: Path, probe: Probe, **alarm: object) -> None:
    header = {"policy": probe.policy, "site": probe.site, "target": probe.target, "bias": probe.read_out.bias}
    save_archive(path, header | alarm, {"weights": probe.read_out.weights})


def save_alarm(path: Path, alarm: Alarm) -> None:
    save_probe(path, alarm.probe, **{field.name: getattr(alarm, field.name) for field in dataclasses.fields(alarm)[1:]})


def load_probe(path: str | Path) -> Probe:
    return _load(path, "target")[0]


def load_alarm(path: str | Path) -> Alarm:
    probe, header = _load(path, "threshold")
    return Alarm(probe, header["usual_steps"], header["threshold"], header["alpha"])


def _load(path: str | Path, telltale: str) -> tuple[Probe, dict]:
    header, arrays = load_archive(Path(path), remedy="Run its study again.")
    if telltale not in header:
        raise StoreError(f"{path} holds something else: it has no {telltale}.")
    read_out = ReadOut(arrays["weights"], header["bias"])
    return Probe(header["policy"], Site(**header["site"]), header["target"], read_out), header
