"""The progress study's jobs."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import get_args

from vlascope.engine.trials import Trial
from vlascope.errors import ConfigError, UnsupportedError
from vlascope.studies.progress import arms
from vlascope.studies.progress.design import Part, Progress
from vlascope.studies.progress.names import UNTRAINED
from vlascope.studies.readings import Reading
from vlascope.taps.sites import Capture
from vlascope.workflow import paths
from vlascope.workflow.jobs import Job, at
from vlascope.workflow.studies.context import Context
from vlascope.workflow.subjects import FoundPolicy

_STUDY = "vlascope.studies.progress"


class ProgressPlan:
    def __init__(self, context: Context, design: Progress) -> None:
        experiment, numbers = context.experiment, context.labels_with(states=False)
        if numbers is not None and design.target not in numbers:
            raise UnsupportedError(f"its target must be one of {', '.join(numbers)}")
        if experiment.policy is None and (design.compare or len(design.captures or ()) > 1):
            raise ConfigError("Activations from elsewhere are one capture of one policy. Remove the others.")
        self._context, self._design, self._policy = context, design, experiment.policy
        self._captures = design.captures or _every_token_group(self._policy)
        self._parts = self._supported_parts()
        self._twin = self._policy.twin() if self._policy and "untrained" in design.baselines else None
        context.replays.want(self._policy, design.episodes, self._captures)
        for other in filter(None, (*experiment.compared, self._twin)):
            context.replays.want(other, design.episodes, self._captures[:1])

        self._other_episodes: dict[Part, dict[str, list[Trial]]] = {}
        if stage := experiment.stage:
            self._plain = stage.sample.trials("original", design.episodes)
            planned: dict[Part, dict[str, list[Trial]]] = {
                "interruptions": arms.interrupted_trials(self._plain, design.interruptions),
                "alarms": arms.perturbed_trials(stage.sample, self._plain, design.alarms),
            }
            for part in self._parts & planned.keys():
                self._other_episodes[part] = {kind: trials for kind, trials in planned[part].items() if trials}
            for part in sorted(self._other_episodes):
                trials = [trial for each in self._other_episodes[part].values() for trial in each]
                context.blocks.want(stage, trials, keep_frames=self._policy is stage.actor)

    def jobs(self) -> tuple[Mapping[str, Job], list[Path]]:
        context, design = self._context, self._design
        readings, inputs = context.replays.readings(self._policy, design.episodes, self._captures, [design.target])
        findings = {"progress": self._level_1(readings, inputs)}
        if "counterfactual" in self._parts:
            findings["counterfactual"] = self._level_2(readings[0], inputs)
        if "steerability" in self._parts:
            findings["steerability"] = self._level_3(readings[0], inputs, findings["counterfactual"])
        if "alarms" in self._parts:
            findings["alarms"] = self._alarms(readings[0], inputs)
        return findings, []

    def _supported_parts(self) -> set[Part]:
        experiment, design = self._context.experiment, self._design
        stage, obstacles = experiment.stage, {}
        if stage is None:
            obstacles = dict.fromkeys(get_args(Part), "it needs a world")
        else:
            if "advancement" not in stage.sample.world.labels:
                obstacles["interruptions"] = "the world has no label `advancement`"
            if stage.actor is not experiment.policy:
                obstacles["steerability"] = "the policy only replays another's episodes"
            if impossible := set(design.alarms.perturbations or ()) - set(arms.possible_perturbations(stage.sample)):
                raise UnsupportedError(f"the world cannot be perturbed by {', '.join(sorted(impossible))}")
        if design.parts is None:
            self._context.notes += [
                f"{experiment.name}: progress leaves out {part}, as {why}." for part, why in obstacles.items()
            ]
            return set(get_args(Part)) - obstacles.keys()
        for part in obstacles.keys() & set(design.parts):
            raise UnsupportedError(f"its part {part} cannot run, as {obstacles[part]}")
        return {*design.parts, "counterfactual"} if "steerability" in design.parts else set(design.parts)

    def _level_1(self, readings: list[Reading], inputs: list[Job]) -> Job:
        context, design = self._context, self._design
        baselines: dict[str, Reading] = {}
        for other in context.experiment.compared:
            more, jobs = context.replays.readings(other, design.episodes, self._captures[:1], [design.target])
            readings, inputs = [*readings, *more], [*inputs, *jobs]
        if self._policy and (raw := [name for name in design.baselines if name != "untrained"]):
            job = context.replays.inputs(self._policy, design.episodes)
            like = dataclasses.replace(readings[0], capture=Capture())
            baselines = {name: dataclasses.replace(like, policy=name, path=job.output / f"{name}.zarr") for name in raw}
            inputs = [*inputs, job]
        if self._twin:
            (baselines[UNTRAINED],), jobs = context.replays.readings(
                self._twin, design.episodes, self._captures[:1], [design.target]
            )
            inputs = [*inputs, *jobs]
        interrupted, jobs = self._replayed("interruptions", readings[0])
        arguments = {
            "readings": readings,
            "baselines": baselines,
            "interrupted": interrupted,
            "machine": context.machine,
        }
        return context.findings("progress", [*inputs, *jobs], target=design.target, margin=design.margin, **arguments)

    def _level_2(self, reading: Reading, inputs: list[Job]) -> Job:
        context, design, stage = self._context, self._design, self._context.experiment.stage
        assert stage
        prompts = arms.counterfactual_prompts(stage.sample, self._plain)
        prompted, jobs = context.replays.others("counterfactual", prompts, reading, after=inputs)
        return context.jobs.add(
            at(paths.CONTRASTIVE, experiment=context.experiment.name),
            f"{_STUDY}.counterfactual:retrain",
            [*inputs, *jobs],
            policy=context.experiment.caption.policy,
            target=design.target,
            loss_weights=design.counterfactual.loss_weights,
            margin=design.margin,
            reading=reading,
            prompted=prompted,
            machine=context.machine,
        )

    def _level_3(self, reading: Reading, inputs: list[Job], contrastive: Job) -> Job:
        context, design, stage = self._context, self._design, self._context.own_stage()
        injected = stage.actor.add_job(
            context.jobs,
            at(paths.SWEEP, experiment=context.experiment.name),
            f"{_STUDY}.injection:inject",
            [*inputs, contrastive],
            subject=stage.setup.subject,
            world=stage.setup.world,
            settings=design.steerability,
            episodes=[*map(stage.setup.episode, self._plain)],
            reading=reading,
            contrastive=contrastive.output,
            store=paths.STORE,
            machine=context.machine,
        )
        function = f"{_STUDY}.steerability:analyse"
        return context.findings("steerability", [injected], function, margin=design.margin, injected=injected.output)

    def _alarms(self, reading: Reading, inputs: list[Job]) -> Job:
        context, design, stage = self._context, self._design, self._context.experiment.stage
        assert stage
        reading = dataclasses.replace(reading, labels=())  # the alarm reads `remaining`, whatever the target
        perturbed, jobs = self._replayed("alarms", reading)
        scored = context.jobs.add(
            at(paths.DETECTORS, experiment=context.experiment.name),
            f"{_STUDY}.alarms:score_episodes",
            [*inputs, *jobs],
            policy=context.experiment.caption.policy,
            reading=reading,
            perturbed=perturbed,
            machine=context.machine,
        )
        instructions = [task.instruction for task in stage.sample.world.tasks]
        arguments = {"alpha": design.alarms.alpha, "margin": design.margin, "instructions": instructions}
        return context.findings("alarms", [scored], f"{_STUDY}.alarm_report:report", scored=scored.output, **arguments)

    def _replayed(self, part: Part, like: Reading) -> tuple[dict[str, Reading], list[Job]]:
        episodes = self._other_episodes.get(part, {})
        prompts = {kind: {trial: trial.prompt for trial in trials} for kind, trials in episodes.items()}
        return self._context.replays.others(part, prompts, like)


def _every_token_group(policy: FoundPolicy | None) -> tuple[Capture, ...]:
    usual = Capture()
    if policy is None or policy.checkpoint is None or usual.stream not in policy.checkpoint.streams:
        return (usual,)
    return tuple(
        dataclasses.replace(usual, tokens=group)
        for group in policy.checkpoint.streams[usual.stream].tokens[usual.phase]
    )
