"""Divides all the episodes that a config needs into rollout jobs, so that each is run once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from vlascope.digests import digest
from vlascope.engine.machine import Machine
from vlascope.engine.trials import Trial
from vlascope.workflow import paths
from vlascope.workflow.config import Gate
from vlascope.workflow.experiments import Stage
from vlascope.workflow.jobs import Job, Jobs


@dataclass
class _Demand:
    """For one policy in one world, whichever experiments ask."""

    stage: Stage
    users: dict[Trial, set[int]] = field(default_factory=lambda: defaultdict(set))
    replayed: set[Trial] = field(default_factory=set)
    pilots: list[tuple[list[Trial], Gate]] = field(default_factory=list)
    blocks: dict[Trial, Job] = field(default_factory=dict)
    gates: list[Job] = field(default_factory=list)


class Blocks:
    """Call `want` and `gate` for every study, then `divide` once, and then `rollouts`."""

    def __init__(self, jobs: Jobs, machine: Machine, size: int) -> None:
        self._jobs, self._machine, self.size = jobs, machine, size
        self._demands: dict[str, _Demand] = {}
        self._users = 0

    def want(self, stage: Stage, trials: Sequence[Trial], keep_frames: bool = False) -> None:
        demand = self._demand(stage)
        self._users += 1
        for trial in trials:
            demand.users[trial].add(self._users)
        demand.replayed.update(trials if keep_frames else ())

    def gate(self, stage: Stage, gate: Gate) -> None:
        trials = stage.sample.trials("original", gate.episodes)
        self.want(stage, trials)
        self._demand(stage).pilots.append((trials, gate))

    def divide(self) -> None:
        for demand in self._demands.values():
            pilot = {trial for trials, _ in demand.pilots for trial in trials}
            self._add_blocks(demand, [trial for trial in demand.users if trial in pilot])
            demand.gates = [self._add_gate(demand.stage, trials, gate) for trials, gate in demand.pilots]
            self._add_blocks(demand, [trial for trial in demand.users if trial not in pilot])

    def rollouts(self, stage: Stage, trials: Iterable[Trial]) -> list[Job]:
        """What has to run before these trials are in the store and may be used."""
        demand = self._demand(stage)
        return [*{demand.blocks[trial].output: demand.blocks[trial] for trial in trials}.values(), *demand.gates]

    def gates(self, stage: Stage) -> list[Job]:
        return self._demand(stage).gates

    def _demand(self, stage: Stage) -> _Demand:
        return self._demands.setdefault(digest(stage.setup), _Demand(stage))

    def _add_blocks(self, demand: _Demand, trials: list[Trial]) -> None:
        # Trials that the same studies need share a block, so a figure waits for no episode that it does not use.
        groups: dict[frozenset[int], list[Trial]] = defaultdict(list)
        for trial in sorted(trials, key=lambda trial: trial.key):  # by task, so that workers load few scenes
            groups[frozenset(demand.users[trial])].append(trial)
        if demand.stage.actor.is_large():  # unless a group is too small to repay loading the policy
            small = [users for users, group in groups.items() if len(group) < self.size / 4]
            groups[frozenset()] = sorted(
                (trial for users in small for trial in groups.pop(users)), key=lambda trial: trial.key
            )
        for group in groups.values():
            count = -(-len(group) // self.size)
            for number in range(count):
                members = group[number * len(group) // count : (number + 1) * len(group) // count]
                job = demand.stage.actor.add_job(
                    self._jobs,
                    paths.BLOCK,
                    "vlascope.engine.rollout:run_block",
                    demand.gates,
                    setup=demand.stage.setup,
                    trials=members,
                    store=paths.STORE,
                    machine=self._machine,
                    keep_frames=not demand.replayed.isdisjoint(members),
                )
                demand.blocks |= dict.fromkeys(members, job)

    def _add_gate(self, stage: Stage, trials: list[Trial], gate: Gate) -> Job:
        return self._jobs.add(
            paths.GATE,
            "vlascope.studies.gate:check_pilot",
            self.rollouts(stage, trials),
            policy=stage.actor.label,
            episodes=[*map(stage.setup.episode, trials)],
            expected=gate.success,
            store=paths.STORE,
        )
