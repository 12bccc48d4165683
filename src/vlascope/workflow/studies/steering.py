"""The steering study's jobs. The picked settings travel in files, so the jobs follow from config alone."""

import dataclasses
from pathlib import Path

from vlascope.analysis.folds import role_of
from vlascope.errors import ConfigError, UnsupportedError
from vlascope.policies.protocol import Prompt
from vlascope.studies.steering.design import READ_OUT, Steering, Target
from vlascope.taps.sites import Capture, check_editable, reaches_action
from vlascope.workflow import paths
from vlascope.workflow.fingerprints import path_digest, users_function
from vlascope.workflow.jobs import Job, at
from vlascope.workflow.studies.context import Context


class SteeringPlan:
    def __init__(self, context: Context, design: Steering) -> None:
        self._context, self._stage = context, context.own_stage()
        targets = {name: self._checked(name, target) for name, target in design.targets.items()}
        self._design = dataclasses.replace(design, targets=targets)
        context.replays.want(
            self._stage.actor, design.episodes, [each for target in targets.values() for each in target.sites]
        )

    def jobs(self) -> tuple[dict[str, Job], list[Path]]:
        context, design, stage = self._context, self._design, self._stage
        setup, trials = stage.setup, stage.sample.trials("original", design.episodes)
        planned = [
            context.replays.readings(stage.actor, design.episodes, each.sites, [each.direction.label or ""])
            for each in design.targets.values()
        ]
        files = [file for target in design.targets.values() if (file := target.direction.file)]
        where = f"experiments.{context.experiment.name}.studies.steering.targets"
        own_edits = {
            target.edit: users_function(target.edit, f"{where}.{name}.edit")
            for name, target in design.targets.items()
            if target.is_own
        }
        offline = stage.actor.add_job(
            context.jobs,
            at(paths.SWEEP, experiment=context.experiment.name),
            "vlascope.studies.steering.offline:run_offline",
            planned[0][1],
            subject=setup.subject,
            world=setup.world,
            design=dataclasses.replace(design, margin=0, random_arms=False),  # neither has a bearing on it
            episodes=[*map(setup.episode, trials)],
            readings=[reading for readings, _ in planned for reading in readings],
            own_edits=own_edits,
            files={file: path_digest(Path(file).absolute(), paths.FILE_DIGESTS) for file in files},
            store=paths.STORE,
            machine=context.machine,
        )
        held_out = [trial for trial in trials if role_of(trial.key) == "test"]
        closed_loop = stage.actor.add_job(
            context.jobs,
            paths.STEERED,
            "vlascope.studies.steering.closed_loop:run_closed_loop",
            [offline],
            setup=setup,
            unedited={
                name: [trial for trial in held_out if trial.key.task in (target.tasks or ())]
                for name, target in design.targets.items()
            },
            goal_prompts={
                name: Prompt(setup.world.tasks[target.goal].instruction)
                for name, target in design.targets.items()
                if target.goal is not None
            },
            own_edits=own_edits,
            offline=offline.output,
            random_arms=design.random_arms,
            store=paths.STORE,
            machine=context.machine,
        )
        results = {"offline": offline.output, "closed_loop": closed_loop.output, "store": paths.STORE}
        findings = context.findings("steering", [offline, closed_loop], design=design, world=setup.world, **results)
        videos = context.film(
            "steering",
            "vlascope.studies.steering.video:film",
            [findings],
            findings=findings.output,
            store=paths.STORE,
        )
        return {"steering": findings}, [videos]

    def _checked(self, name: str, target: Target) -> Target:
        """With its tasks and its sites spelt out."""
        sample, world, direction = self._stage.sample, self._stage.sample.world, target.direction

        def require(holds: object, problem: str) -> None:
            if not holds:
                raise UnsupportedError(f"in the target {name}, {problem}")

        measures = ", ".join(world.measures)
        require(target.outcome in (None, *world.measures), f"the outcome must be one of {measures}")
        signal = target.feedback.signal if target.feedback else READ_OUT
        require(signal in (READ_OUT, *world.measures), f"the feedback's signal must be {READ_OUT} or one of {measures}")
        tasks = target.tasks or tuple(task for task in sample.tasks if task != target.goal)
        require(
            tasks and set(tasks) <= set(sample.tasks), f"the tasks must be among the experiment's {list(sample.tasks)}"
        )
        require(
            target.goal in (None, *range(len(world.tasks))) and target.goal not in tasks,
            "the goal must be another task",
        )
        if direction.file and not Path(direction.file).is_file():
            raise ConfigError(f"The target {name} takes its direction from {direction.file}, which is not a file.")
        if direction.label:
            labels = {
                "task": tuple(map(str, sample.tasks)),
                **self._context.labels,
                **dict.fromkeys(world.measures),
            }
            require(direction.label in labels, f"the direction's label must be one of {', '.join(labels)}")
            named = {str(state) for state in (direction.toward, direction.away_from) if state is not None}
            states = labels[direction.label]
            require(states or not named, f"{direction.label} is a number, so it takes no `toward`")
            require(not states or (named and named <= set(states)), f"`toward` and `away_from` must be among {states}")
            require(
                target.by is None or world.labels.get(direction.label),
                "a slide needs one of the world's labels whose states have an order",
            )
        return dataclasses.replace(target, tasks=tasks, sites=tuple(map(self._live, target.sites)))

    def _live(self, capture: Capture) -> Capture:
        """Layers that config names must reach the action. When it names none, those that do are taken."""
        actor = self._stage.actor
        if actor.checkpoint is None:
            return capture
        streams = actor.checkpoint.streams
        sites = capture.sites(streams)
        if capture.layers is None:
            sites = [site for site in sites if reaches_action(site, streams)] or sites
        for site in sites:
            check_editable(site, streams)
        return actor.checked(dataclasses.replace(capture, layers=tuple(site.layer for site in sites)))
