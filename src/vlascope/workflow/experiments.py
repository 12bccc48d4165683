"""An experiment of config, checked against its checkpoint and its world."""

import dataclasses
from collections import Counter
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from vlascope.digests import digest
from vlascope.engine.trials import Setup, Subject
from vlascope.errors import ConfigError
from vlascope.figures.caption import Caption
from vlascope.policies.catalogue import check_world, find_checkpoint
from vlascope.policies.protocol import Checkpoint
from vlascope.studies.arms import Sample
from vlascope.workflow import paths
from vlascope.workflow.config import Experiment, Settings, Studies, build_world
from vlascope.workflow.fingerprints import code_digest, folder_digest


@dataclass(frozen=True)
class ResolvedExperiment:
    name: str
    caption: Caption
    checkpoint: Checkpoint
    setup: Setup
    sample: Sample
    studies: Studies


def resolve_experiments(settings: Settings) -> list[ResolvedExperiment]:
    experiments = settings.experiments
    if settings.checkpoint is not None:
        name, first = next(iter(experiments.items()))
        experiments = {name: dataclasses.replace(first, checkpoint=settings.checkpoint)}
    # Tables tell experiments apart by their policy's name.
    uses = Counter(_policy_name(experiment) for experiment in experiments.values())
    return [
        _resolve(name, experiment, _policy_name(experiment) + (f" ({name})" * (uses[_policy_name(experiment)] > 1)))
        for name, experiment in experiments.items()
    ]


def _policy_name(experiment: Experiment) -> str:
    return Path(experiment.checkpoint).expanduser().absolute().name


def _resolve(name: str, experiment: Experiment, policy: str) -> ResolvedExperiment:
    world = build_world(name, experiment.world)
    checkpoint = find_checkpoint(experiment.checkpoint)
    subject = Subject(
        folder=checkpoint.folder,
        weights=folder_digest(checkpoint.folder, paths.WEIGHT_DIGESTS),
        code=code_digest(type(checkpoint).__module__),
        dtype=experiment.dtype,
        world=check_world(checkpoint, world.name),
    )
    every_task = range(len(world.tasks))
    tasks = tuple(sorted(set(experiment.tasks or every_task)))
    if not set(tasks) <= set(every_task):
        raise ConfigError(f"experiments.{name}.tasks must be between 0 and {every_task[-1]}, as in {world.name}.")
    for instruction in experiment.paraphrases.keys() - {task.instruction for task in world.tasks}:
        raise ConfigError(f"experiments.{name}.paraphrases: {instruction!r} is not an instruction of {world.name}.")
    versions = {package: metadata.version(package) for package in world.packages}
    code = digest(code_digest("vlascope.engine.rollout", type(world).__module__), versions)
    return ResolvedExperiment(
        name,
        Caption(policy, world.name, experiment.pilot),
        checkpoint,
        Setup(subject, world, code),
        Sample(world, tasks, experiment.seed, experiment.paraphrases),
        experiment.studies,
    )
