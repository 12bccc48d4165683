"""The job that gathers every study into results/index.html."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from pathlib import Path

from pydantic import TypeAdapter

from vlascope.report.contents import Chapter, Section
from vlascope.workflow import paths
from vlascope.workflow.config import Experiment
from vlascope.workflow.experiments import ResolvedExperiment
from vlascope.workflow.jobs import Job, Jobs, at


def add_report(
    jobs: Jobs, experiments: Iterable[tuple[ResolvedExperiment, Sequence[Section]]], targets: Sequence[Path]
) -> Path:
    made = [jobs[jobs.copies[target].source] for target in targets]
    chapters = [_chapter(experiment, sections, jobs) for experiment, sections in experiments]
    files = resources.files("vlascope.report")
    report = jobs.add(
        at(paths.DRAWN, name="index", format="html"),
        "vlascope.report.page:write",
        [*made, *(jobs[section.tables] for chapter in chapters for section in chapter.sections)],
        chapters=chapters,
        edges=_rule_edges(jobs.leading_to(job.output for job in made), jobs),
        # An argument, so that the job's key covers them.
        templates={name: (files / name).read_text("utf-8") for name in ("index.html", "methods.html")},
    )
    return jobs.show(report, paths.INDEX, *targets)


def _chapter(experiment: ResolvedExperiment, sections: Sequence[Section], jobs: Jobs) -> Chapter:
    name, stage = experiment.name, experiment.stage
    videos = {
        study: Path(paths.VIDEOS.format(experiment=name, study=study)) for study in vars(experiment.settings.studies)
    }
    explorer = Path(paths.STUDY_PAGE.format(experiment=name))
    return Chapter(
        name,
        experiment.caption,
        TypeAdapter(Experiment).dump_python(experiment.settings, mode="json"),
        len(stage.sample.tasks) if stage else None,
        tuple(sections),
        {study: jobs.copies[path].source for study, path in videos.items() if path in jobs.copies},
        explorer.relative_to(Path(paths.INDEX).parent).as_posix() if explorer in jobs.copies else None,
    )


def _rule_edges(needed: Sequence[Job], jobs: Mapping[Path, Job]) -> list[tuple[str, str]]:
    rules = {job.output: job.rule for job in needed}
    pilots = itertools.chain(*(jobs[output].inputs for output, rule in rules.items() if rule == "gate"))
    rules |= dict.fromkeys(pilots, "rollout (pilot)")  # or the graph would have a cycle
    edges = {(rules[source], rules[job.output]) for job in needed for source in job.inputs}
    return sorted((first, then) for first, then in edges if first != then)
