"""An experiment of config, checked against its checkpoints, its world and its data."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from vlascope.digests import digest
from vlascope.engine.trials import Setup
from vlascope.errors import ConfigError
from vlascope.figures.caption import Caption
from vlascope.policies.sources import Locator
from vlascope.policies.spec import PolicySpec
from vlascope.studies.arms import Sample
from vlascope.studies.labels import OwnLabel
from vlascope.workflow.config import Experiment, Label, Settings
from vlascope.workflow.environments import library_versions
from vlascope.workflow.fingerprints import code_digest, users_function
from vlascope.workflow.subjects import FoundPolicy
from vlascope.workflow.validation import build_world
from vlascope.worlds.libero.world import STEP_LIMITS
from vlascope.worlds.protocol import ExternalWorld, World

# Every dataset's coordinates, and the columns that the studies add to them.
_RESERVED = (
    *("activation", "step", "layer", "hidden", "episode", "task", "initial_state", "success", "length", "since", "t"),
    *("remaining", "start", "fold", "role", "query", "prompt", "state", "kind"),
)


@dataclass(frozen=True)
class Stage:
    """Where episodes are rolled out, and by whom."""

    actor: FoundPolicy
    sample: Sample

    @functools.cached_property
    def setup(self) -> Setup:
        world = self.sample.world
        environment = world.environment if isinstance(world, ExternalWorld) else "main"
        versions = library_versions(environment, self.actor.interpreters, world.packages)
        module = type(world).__module__
        # A user's world may number its tasks in the order of a mapping.
        order = digest(world, ordered=not module.startswith("vlascope."))
        code = digest(code_digest("vlascope.engine.rollout", module), versions, order)
        return Setup(self.actor.subject(world.name), world, code)


@dataclass(frozen=True)
class ResolvedExperiment:
    name: str
    settings: Experiment
    caption: Caption
    policy: FoundPolicy | None  # none for activations that were captured elsewhere
    stage: Stage | None  # none for data that was imported
    compared: tuple[FoundPolicy, ...]
    labels: tuple[OwnLabel, ...]

    @property
    def policies(self) -> list[FoundPolicy]:
        return [policy for policy in (self.policy, self.stage and self.stage.actor, *self.compared) if policy]


def resolve_experiments(settings: Settings, locate: Locator) -> list[ResolvedExperiment]:
    find = functools.partial(FoundPolicy.of, locate=locate, interpreters=settings.compute.interpreters)
    experiments = settings.experiments
    if settings.checkpoint is not None:
        policy = find(settings.checkpoint)
        name = next((name for name, each in experiments.items() if _shows(name, each, policy)), next(iter(experiments)))
        experiments = {name: _swapped(experiments[name], policy)}
    resolved = [_resolve(name, experiment, find) for name, experiment in experiments.items()]
    # Tables tell experiments apart by their policy's name.
    uses = Counter(experiment.caption.policy for experiment in resolved)
    return [each if uses[each.caption.policy] == 1 else _with_name_in_label(each) for each in resolved]


def _with_name_in_label(experiment: ResolvedExperiment) -> ResolvedExperiment:
    caption = dataclasses.replace(experiment.caption, policy=f"{experiment.caption.policy} ({experiment.name})")
    return dataclasses.replace(experiment, caption=caption)


def _shows(name: str, experiment: Experiment, policy: FoundPolicy) -> bool:
    """Whether the experiment has the camera that this policy looks through. Data sets may have any."""
    if not (experiment.world and policy.checkpoint):
        return True
    return build_world(experiment.world, ("experiments", name, "world")).main_camera in policy.checkpoint.view.cameras


def _swapped(experiment: Experiment, policy: FoundPolicy) -> Experiment:
    """The experiment for another checkpoint, in the suite that it was trained for."""
    if not policy.acts and experiment.world and not experiment.source.rollouts_of:
        source = dataclasses.replace(experiment.source, rollouts_of=experiment.checkpoint)
        return dataclasses.replace(experiment, checkpoint=policy.spec, source=source)
    world = experiment.world
    suites = [suite for suite in (policy.checkpoint.worlds if policy.checkpoint else ()) if suite in STEP_LIMITS]
    if world and world.get("name") == "libero" and len(suites) == 1 and not experiment.source.rollouts_of:
        world = {**world, "suite": suites[0]}
    return dataclasses.replace(experiment, checkpoint=policy.spec, world=world)


def _resolve(name: str, experiment: Experiment, find: Callable[[PolicySpec], FoundPolicy]) -> ResolvedExperiment:
    policy = find(experiment.checkpoint) if experiment.checkpoint else None
    source, stage = experiment.source, None
    if experiment.world is not None:
        world = build_world(experiment.world, ("experiments", name, "world"))
        actor = find(source.rollouts_of) if source.rollouts_of else policy
        assert actor  # the schema requires a checkpoint beside a world
        if not actor.acts:
            raise ConfigError(
                f"{actor.label} is a bare backbone, so it cannot act in a world. Under experiments.{name}.source, name "
                "the policy whose rollouts it should replay, as `rollouts_of`, or a data set."
            )
        stage = Stage(actor, _sample(name, experiment, world))
        place = world.name + (f", on episodes of {actor.label}" if source.rollouts_of else "")
    else:
        place = Path(source.path or "").absolute().name
    compare = experiment.studies.progress.compare if experiment.studies.progress else ()
    compared = tuple(map(find, compare))
    labels = [policy.label if policy else name, *(each.label for each in compared)]
    if len(set(labels)) < len(labels):
        raise ConfigError(
            f"experiments.{name} compares checkpoints that have one name: {', '.join(labels)}. Give one a `label`."
        )
    own = tuple(_own_label(name, label, settings, stage) for label, settings in experiment.labels.items())
    caption = Caption(labels[0], place, experiment.pilot)
    return ResolvedExperiment(name, experiment, caption, policy, stage, compared, own)


def _own_label(experiment: str, name: str, settings: Label, stage: Stage | None) -> OwnLabel:
    where, world = f"experiments.{experiment}.labels.{name}", stage and stage.sample.world
    if name in (*_RESERVED, *(world.labels if world else ()), *(world.measures if world else ())):
        raise ConfigError(f"{where}: that name is taken. Give yours another.")
    return OwnLabel(name, users_function(settings.function, where), settings.states)


def _sample(name: str, experiment: Experiment, world: World) -> Sample:
    every_task = range(len(world.tasks))
    tasks = tuple(sorted(set(experiment.tasks or every_task)))
    if not set(tasks) <= set(every_task):
        raise ConfigError(f"experiments.{name}.tasks must be between 0 and {every_task[-1]}, as in {world.name}.")
    for instruction in experiment.paraphrases.keys() - {task.instruction for task in world.tasks}:
        raise ConfigError(f"experiments.{name}.paraphrases: {instruction!r} is not an instruction of {world.name}.")
    return Sample(world, tasks, experiment.seed, experiment.paraphrases)
