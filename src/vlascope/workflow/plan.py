"""Every job that a config implies. It follows from config alone, so a dry run sees it all."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vlascope.engine.machine import Machine
from vlascope.errors import ConfigError, TapError, UnsupportedError
from vlascope.policies.sources import Locator
from vlascope.report.contents import Section
from vlascope.workflow import paths
from vlascope.workflow.blocks import Blocks
from vlascope.workflow.config import Figure
from vlascope.workflow.environments import interpreters_for
from vlascope.workflow.experiments import ResolvedExperiment, resolve_experiments
from vlascope.workflow.fingerprints import named_function
from vlascope.workflow.home import allow_local_imports
from vlascope.workflow.jobs import Job, Jobs, at
from vlascope.workflow.replays import Replays
from vlascope.workflow.reporting import add_report
from vlascope.workflow.studies.ablation import AblationPlan
from vlascope.workflow.studies.context import Context, StudyPlan
from vlascope.workflow.studies.manifold import ManifoldPlan
from vlascope.workflow.studies.progress import ProgressPlan
from vlascope.workflow.studies.steering import SteeringPlan
from vlascope.workflow.validation import read_settings

STUDIES: dict[str, Any] = {
    "ablation": AblationPlan,
    "progress": ProgressPlan,
    "manifold": ManifoldPlan,
    "steering": SteeringPlan,
}


class Plan:
    def __init__(self, config: Mapping[str, Any], cores: int = 1, online: bool = True) -> None:
        """`online` lets it ask the hub for the revision of a name that it has not met before."""
        allow_local_imports()
        self.settings = read_settings(config)
        compute = self.settings.compute
        self.experiments = resolve_experiments(self.settings, Locator(paths.HUB_LOCKS, online))
        worlds = [experiment.stage.sample.world for experiment in self.experiments if experiment.stage]
        interpreters = interpreters_for(worlds, compute.interpreters)
        self.machine = Machine(cores, compute.device, compute.batch, timeout=compute.timeout, interpreters=interpreters)
        policies = [policy for experiment in self.experiments for policy in experiment.policies]
        self.unresolved = {policy.spec.name: policy.problem for policy in policies if policy.problem}
        self.notes = [f"Not checked against config: {problem}" for problem in self.unresolved.values()]
        self.jobs = Jobs()
        self._targets: list[Path] = []
        self._findings: dict[str, list[tuple[Job, Path]]] = defaultdict(list)  # by figure, each with its copy

        blocks = Blocks(self.jobs, self.machine, compute.block)
        studies = [self._studies_of(experiment, blocks) for experiment in self.experiments]
        blocks.divide()
        sections = [self._add_experiment(*each) for each in zip(self.experiments, studies, strict=True)]
        self._add_merged_tables()
        self._targets.append(add_report(self.jobs, zip(self.experiments, sections, strict=True), self.targets))
        self._add_training()

    @property
    def studies(self) -> list[str]:
        return [*self._findings]

    @property
    def targets(self) -> list[Path]:
        """What a bare `snakemake` builds."""
        return [*dict.fromkeys(self._targets)]

    def unfinished(self) -> list[Job]:
        """The jobs that the targets still need."""
        return self.jobs.leading_to((self.jobs.copies[target].source for target in self._targets), unless=Path.exists)

    def _studies_of(self, experiment: ResolvedExperiment, blocks: Blocks) -> dict[str, StudyPlan]:
        replays = Replays(self.jobs, blocks, experiment, self.machine)
        context = Context(experiment, self.jobs, blocks, replays, self.machine, self.settings.videos, self.notes)
        if experiment.stage and experiment.settings.gate:
            blocks.gate(experiment.stage, experiment.settings.gate)
        plans: dict[str, StudyPlan] = {}
        for name, design in vars(experiment.settings.studies).items():
            try:
                plans |= {name: STUDIES[name](context, design)} if design else {}
            except (UnsupportedError, TapError) as error:
                reason = f"{experiment.caption.policy} cannot support the {name} study: {str(error).rstrip('.')}."
                if self.settings.checkpoint is None:  # config asked for this study with this checkpoint
                    raise ConfigError(f"experiments.{experiment.name}: {reason}") from error
                self.notes.append(reason)
        if not plans:
            problem = f"experiments.{experiment.name} has no study to run. Add one of: {', '.join(STUDIES)}."
            raise ConfigError("\n".join([*self.notes, problem]))
        return plans

    def _add_experiment(self, experiment: ResolvedExperiment, studies: Mapping[str, StudyPlan]) -> list[Section]:
        sections = []
        for study in studies.values():
            findings, others = study.jobs()
            self._targets += others
            sections += [self._add_figure(experiment, name, job) for name, job in findings.items()]
        return sections

    def _add_figure(self, experiment: ResolvedExperiment, name: str, findings: Job) -> Section:
        place, look = (
            {"experiment": experiment.name, "study": name},
            self.settings.figures.get(name, Figure()),
        )
        figure = self.jobs.add(
            at(paths.DRAWN, name=name, format="pdf"),
            "vlascope.figures.saving:save",
            [findings],
            draw=named_function(f"vlascope.figures.{name}:draw"),
            tables=findings.output,
            caption=dataclasses.replace(experiment.caption, title=look.title, width=look.width),
        )
        tables = self.jobs.show(findings, at(paths.STUDY_TABLES, **place))
        own = self.jobs.show(figure, at(paths.STUDY_FIGURE, **place), tables)
        self._targets += [own, self.jobs.show(figure, at(paths.FIRST_FIGURE, study=name), own)]
        self._findings[name].append((findings, tables))
        return Section(name, figure.output, findings.output)

    def _add_merged_tables(self) -> None:
        every_study = [each for of_study in self._findings.values() for each in of_study]
        for table, sources in {"verdicts": every_study, "ablation": self._findings.get("ablation")}.items():
            if sources:
                jobs, shown = zip(*sources, strict=True)
                files, pattern = (
                    [job.output / f"{table}.csv" for job in jobs],
                    at(paths.DRAWN, name=table, format="csv"),
                )
                merged = self.jobs.add(pattern, "vlascope.store.tables:merge_tables", jobs, tables=files)
                self._targets.append(self.jobs.show(merged, at(paths.MERGED_TABLE, table=table), *shown))

    def _add_training(self) -> None:
        libero, crafter = self.settings.training.libero, self.settings.training.crafter
        for world, output, recipe, amount in (
            ("libero", paths.TRAINED_LIBERO, libero, {"per_task": libero.demonstrations}),
            ("crafter", paths.TRAINED_CRAFTER, crafter, {"episodes": crafter.episodes}),
        ):
            collect, train = (f"vlascope.training.{world}.{step}" for step in ("demonstrations:collect", "train:train"))
            shown = self.jobs.add(paths.DEMONSTRATIONS, collect, seed=recipe.seed, machine=self.machine, **amount)
            self.jobs.show(
                self.jobs.add(
                    paths.TRAINED, train, [shown], recipe=recipe, demonstrations=shown.output, machine=self.machine
                ),
                output,
            )
