"""Each study's part of the plan: what it needs, and the jobs that turn that into findings."""

from dataclasses import dataclass
from typing import Any, Protocol

from vlascope.errors import ConfigError
from vlascope.studies.ablation.design import Ablation
from vlascope.studies.manifold.design import Manifold
from vlascope.studies.progress.design import Progress
from vlascope.workflow import paths
from vlascope.workflow.config import Videos
from vlascope.workflow.evidence import STORE, Evidence, Needs
from vlascope.workflow.experiments import ResolvedExperiment
from vlascope.workflow.jobs import Job, at
from vlascope.worlds.protocol import View


class StudyPlan(Protocol):
    def needs(self) -> Needs: ...

    def findings(self, evidence: Evidence) -> Job: ...

    def videos(self, evidence: Evidence, settings: Videos) -> list[Job]: ...


@dataclass(frozen=True)
class AblationPlan:
    experiment: ResolvedExperiment
    design: Ablation

    def needs(self) -> Needs:
        return Needs(tuple(trial for arm in self.design.arms(self.experiment.sample).values() for trial in arm))

    def findings(self, evidence: Evidence) -> Job:
        setup, arms = self.experiment.setup, self.design.arms(self.experiment.sample)
        latency = evidence.jobs.add(
            paths.LATENCY,
            "vlascope.engine.latency:measure",
            setup=setup,
            trials={condition: trials[0] for condition, trials in arms.items()},
            machine=evidence.machine,
        )
        return _findings(
            evidence,
            "ablation",
            [*evidence.rollouts(self.needs().trials), latency],
            sample=self.experiment.sample,
            arms=[(condition, [*map(setup.episode, trials)]) for condition, trials in arms.items()],
            margin=self.design.margin,
            latency=latency.output,
            store=STORE,
        )

    def videos(self, evidence: Evidence, settings: Videos) -> list[Job]:
        experiment, world = self.experiment, self.experiment.setup.world
        first = {condition: trials[0] for condition, trials in self.design.arms(experiment.sample).items()}
        job = evidence.jobs.add(
            at(paths.VIDEOS, experiment=experiment.name, study="ablation"),
            "vlascope.engine.video:film",
            evidence.rollouts(first.values()),
            world=world,
            episodes={condition: experiment.setup.episode(trial) for condition, trial in first.items()},
            view=View((world.main_camera,), settings.size, settings.quality or experiment.checkpoint.view.quality),
            policy=experiment.caption.policy,
            store=STORE,
            machine=evidence.machine,
        )
        return [job]


@dataclass(frozen=True)
class ProgressPlan:
    experiment: ResolvedExperiment
    design: Progress

    def needs(self) -> Needs:
        numbers = ["remaining", *(name for name, states in self.experiment.setup.world.labels.items() if not states)]
        if self.design.target not in numbers:
            raise ConfigError(f"The progress study's target must be one of {', '.join(numbers)}.")
        if len({capture.name for capture in self.design.captures}) < len(self.design.captures):
            raise ConfigError("The progress study lists one capture twice. Give it once, with all of its layers.")
        return Needs(tuple(self.experiment.sample.trials("original", self.design.episodes)), self.design.captures)

    def findings(self, evidence: Evidence) -> Job:
        return _from_activations(evidence, "progress", design=self.design)

    def videos(self, *_: Any) -> list[Job]:
        return []


@dataclass(frozen=True)
class ManifoldPlan:
    experiment: ResolvedExperiment
    design: Manifold

    def needs(self) -> Needs:
        labels = [name for name, states in self.experiment.setup.world.labels.items() if states]
        if self.design.label not in labels:
            raise ConfigError(f"The manifold study's label must be one that has states: {', '.join(labels)}.")
        self.design.drawn_layer([site.layer for site in self.design.capture.sites(self.experiment.checkpoint.streams)])
        return Needs(tuple(self.experiment.sample.trials("original", self.design.episodes)), (self.design.capture,))

    def findings(self, evidence: Evidence) -> Job:
        states = self.experiment.setup.world.labels[self.design.label]
        return _from_activations(evidence, "manifold", design=self.design, states=states)

    def videos(self, *_: Any) -> list[Job]:
        return []


def study_plans(experiment: ResolvedExperiment) -> dict[str, StudyPlan]:
    kinds: dict[str, Any] = {"ablation": AblationPlan, "progress": ProgressPlan, "manifold": ManifoldPlan}
    plans = {name: kinds[name](experiment, design) for name, design in vars(experiment.studies).items() if design}
    if not plans:
        raise ConfigError(f"experiments.{experiment.name}.studies is empty. Add one of: {', '.join(kinds)}.")
    return plans


def _from_activations(evidence: Evidence, study: str, **arguments: Any) -> Job:
    activations = evidence.activations(study)
    return _findings(
        evidence, study, [activations], activations=activations.output, machine=evidence.machine, **arguments
    )


def _findings(evidence: Evidence, study: str, inputs: list[Job], **arguments: Any) -> Job:
    return evidence.jobs.add(
        at(paths.FINDINGS, experiment=evidence.experiment.name, study=study),
        f"vlascope.studies.{study}.analysis:analyse",
        inputs,
        policy=evidence.experiment.caption.policy,
        **arguments,
    )
