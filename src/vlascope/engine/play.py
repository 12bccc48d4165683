"""One episode, from its start to its record."""

import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vlascope.engine.batcher import Answer
from vlascope.engine.trials import Trial
from vlascope.engine.workers import Worker
from vlascope.policies.protocol import Query
from vlascope.store.records import Record
from vlascope.taps.edits import History, Landing, Turn
from vlascope.worlds.protocol import Moment, Observation, View


@dataclass(frozen=True)
class Row:
    """A place in the batch. It plays one episode after another."""

    number: int
    physics: Worker
    painter: Worker
    view: View
    step_limit: int
    motion: list[int]
    ask: Callable[[Query], Answer]

    def play(self, trial: Trial, provenance: Mapping[str, Any], keep_frames: bool) -> tuple[Record, list[Observation]]:
        """The record, and if they are to be kept, the frames that were drawn for each query."""
        key, perturbation, began = trial.key, trial.perturbation, time.perf_counter()
        moments: list[Moment] = [self.physics.call("start", self.number, key, perturbation)]
        actions: list[np.ndarray] = []
        frames, steps, seeds, answers = [], [], [], []
        success, history = False, History()
        limit = trial.horizon or self.step_limit
        while (trial.horizon or not success) and len(actions) < limit:
            drawn = moments[-1].frames or self.painter.call("render", key.task, moments[-1].pose, self.view)
            seen = perturbation.pictures(drawn, key, len(actions)) if perturbation else drawn
            frames += [seen] if keep_frames else []
            steps.append(len(actions))
            seeds.append(key.seed_for("noise", len(actions)))
            observation = {**moments[-1].sensors, **seen}
            answers.append(self.ask(Query(observation, trial.prompt, seeds[-1], trial.edits, history)))
            chunk = answers[-1].actions[: limit - len(actions)]
            chunk = perturbation.actions(actions, chunk, self.motion) if perturbation else chunk
            taken = self.physics.call("advance", self.number, chunk, not trial.horizon)
            moments += taken
            actions.extend(chunk[: len(taken)])
            success = success or any(moment.goals[key.task] == 1 for moment in taken)
            means, memory = tuple(landing.before for landing in answers[-1].landings), self.view.memory
            turns = (*history.turns, Turn(observation, str(answers[-1].stated["reply"])))[-memory:] if memory else ()
            history = History(len(actions), actions[-1], means, turns)
        record = Record(
            key=key,
            prompt=dataclasses.asdict(trial.prompt),
            success=success,
            perturbation=dataclasses.asdict(perturbation) if perturbation else {},
            provenance=provenance,
            wall_seconds=time.perf_counter() - began,
            machine_seconds=sum(answer.seconds for answer in answers),
            actions=np.stack(actions),
            states=np.stack([moment.state for moment in moments]),
            poses=np.stack([moment.pose for moment in moments]),
            goals=np.stack([moment.goals for moment in moments]),
            sensors=stack_by_name([moment.sensors for moment in moments]),
            labels=stack_by_name([moment.labels for moment in moments]),
            query_steps=np.array(steps),
            noise_seeds=np.array(seeds),
            tokens=np.stack([answer.tokens for answer in answers]),
            strays=np.array([answer.strays for answer in answers]),
            stated=stack_by_name([answer.stated for answer in answers]),
            edits=stack_by_name([_edit_log(answer.landings) for answer in answers]),
        )
        return record, frames


def _edit_log(landings: Sequence[Landing]) -> dict[str, Any]:
    log: dict[str, Any] = {}
    for number, landing in enumerate(landings):
        log |= {f"before{number}": landing.before, f"after{number}": landing.after}
        for size in ("intended", "landed"):
            log.setdefault(size, []).append(getattr(landing, size))
    return log


def stack_by_name(rows: Sequence[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}
