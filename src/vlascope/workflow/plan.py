"""Every job that a config implies. It follows from config alone, so a dry run sees it all."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vlascope.engine.machine import Machine
from vlascope.workflow import paths
from vlascope.workflow.config import read_settings
from vlascope.workflow.evidence import Evidence
from vlascope.workflow.experiments import ResolvedExperiment, resolve_experiments
from vlascope.workflow.jobs import Job, Jobs, at
from vlascope.workflow.studies import study_plans


class Plan:
    def __init__(self, config: Mapping[str, Any], cores: int = 1) -> None:
        self.settings = read_settings(config)
        compute = self.settings.compute
        self.machine = Machine(cores, compute.device, compute.batch, compute.timeout)
        self.experiments = resolve_experiments(self.settings)
        self.jobs = Jobs()
        self.targets: list[Path] = []  # what a bare `snakemake` builds
        self._tables: dict[str, list[Job]] = defaultdict(list)
        for experiment in self.experiments:
            self._add_experiment(experiment)
        self._add_merged_tables()
        self._add_training()

    @property
    def studies(self) -> list[str]:
        return [*self._tables]

    def _add_experiment(self, experiment: ResolvedExperiment) -> None:
        studies = study_plans(experiment)
        needs = {name: study.needs() for name, study in studies.items()}
        evidence = Evidence(self.jobs, experiment, needs, self.machine, self.settings.compute.block)
        for name, study in studies.items():
            place = {"experiment": experiment.name, "study": name}
            findings = study.findings(evidence)
            tables = self.jobs.add(
                at(paths.STUDY_TABLES, **place),
                "vlascope.store.tables:publish_tables",
                [findings],
                folder=findings.output,
            )
            figure = self.jobs.add(
                at(paths.STUDY_FIGURE, **place),
                f"vlascope.figures.{name}:draw",
                [tables],
                tables=tables.output,
                caption=experiment.caption,
            )
            made = [figure, *study.videos(evidence, self.settings.videos)]
            if name not in self._tables:
                first = at(paths.FIRST_FIGURE, study=name)
                made.append(self.jobs.add(first, "vlascope.store.atomic:copy", [figure], source=figure.output))
            self._tables[name].append(tables)
            self.targets += [job.output for job in made]

    def _add_merged_tables(self) -> None:
        every_study = [tables for of_study in self._tables.values() for tables in of_study]
        for table, sources in {"verdicts": every_study, "ablation": self._tables.get("ablation")}.items():
            if sources:
                files = [source.output / f"{table}.csv" for source in sources]
                merged = at(paths.MERGED_TABLE, table=table)
                job = self.jobs.add(merged, "vlascope.store.tables:merge_tables", sources, tables=files)
                self.targets.append(job.output)

    def _add_training(self) -> None:
        recipe = self.settings.training.libero
        demonstrations = self.jobs.add(
            paths.DEMONSTRATIONS,
            "vlascope.training.libero.demonstrations:collect",
            per_task=recipe.demonstrations,
            seed=recipe.seed,
            machine=self.machine,
        )
        self.jobs.add(
            paths.TRAINED_LIBERO,
            "vlascope.training.libero.train:train",
            [demonstrations],
            recipe=recipe,
            demonstrations=demonstrations.output,
        )
