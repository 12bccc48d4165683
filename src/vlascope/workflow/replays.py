"""Plans the costly jobs of one experiment, so that studies share episodes and activations."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from vlascope.engine.machine import Machine
from vlascope.engine.trials import Trial
from vlascope.store.episodes import EpisodeStore
from vlascope.taps.sites import Capture
from vlascope.workflow import paths
from vlascope.workflow.experiments import ResolvedExperiment
from vlascope.workflow.jobs import Job, Jobs, at

STORE = EpisodeStore(paths.STORE)


@dataclass(frozen=True)
class Needs:
    """A study's trials, and what it captures when they are replayed."""

    trials: tuple[Trial, ...]
    captures: tuple[Capture, ...] = ()


class Evidence:
    def __init__(
        self, jobs: Jobs, experiment: ResolvedExperiment, needs: Mapping[str, Needs], machine: Machine, block: int
    ) -> None:
        self.jobs, self.experiment, self.machine, self._needs = jobs, experiment, machine, needs
        # Trials that the same studies need share a block, so a figure waits for no episode that it does not use.
        users: dict[Trial, set[str]] = defaultdict(set)
        for study, need in needs.items():
            for trial in need.trials:
                users[trial].add(study)
        groups: dict[frozenset[str], list[Trial]] = defaultdict(list)
        for trial in sorted(users, key=lambda trial: trial.key):  # by task, so that workers load few scenes
            groups[frozenset(users[trial])].append(trial)
        self._blocks: dict[Trial, Job] = {}
        for studies, trials in groups.items():
            count = -(-len(trials) // block)
            for number in range(count):
                members = trials[number * len(trials) // count : (number + 1) * len(trials) // count]
                job = jobs.add(
                    paths.BLOCK,
                    "vlascope.engine.rollout:run_block",
                    setup=experiment.setup,
                    trials=members,
                    store=STORE,
                    machine=machine,
                    keep_frames=any(needs[study].captures for study in studies),
                )
                self._blocks |= dict.fromkeys(members, job)

    def rollouts(self, trials: Iterable[Trial]) -> list[Job]:
        return [*{self._blocks[trial].output: self._blocks[trial] for trial in trials}.values()]

    def activations(self, study: str) -> Job:
        """One replay serves all the studies that have the same trials."""
        setup, trials = self.experiment.setup, self._needs[study].trials
        wanted = [capture for need in self._needs.values() if need.trials == trials for capture in need.captures]
        return self.jobs.add(
            at(paths.ACTIVATIONS, experiment=self.experiment.name, prompt="original"),
            "vlascope.engine.replay:extract",
            self.rollouts(trials),
            subject=setup.subject,
            world=setup.world,
            prompts={setup.episode(trial): trial.prompt for trial in trials},
            captures=self._merged(wanted),
            store=STORE,
            machine=self.machine,
        )

    def _merged(self, captures: Sequence[Capture]) -> list[Capture]:
        layers: dict[Capture, set[int]] = defaultdict(set)
        for capture in sorted(captures, key=lambda capture: capture.name):
            sites = capture.sites(self.experiment.checkpoint.streams)
            layers[dataclasses.replace(capture, layers=None)] |= {site.layer for site in sites}
        return [dataclasses.replace(capture, layers=tuple(sorted(each))) for capture, each in layers.items()]
