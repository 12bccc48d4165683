"""What a study's part of the plan works with, and what it must offer."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from vlascope.engine.machine import Machine
from vlascope.errors import UnsupportedError
from vlascope.workflow import paths
from vlascope.workflow.blocks import Blocks
from vlascope.workflow.config import Videos
from vlascope.workflow.experiments import ResolvedExperiment, Stage
from vlascope.workflow.jobs import Job, Jobs, at
from vlascope.workflow.replays import Replays
from vlascope.worlds.protocol import View


class StudyPlan(Protocol):
    """Built as `Plan(context, design)`, which states the episodes and activations that it wants.

    It raises `UnsupportedError`, before it wants anything, if the experiment cannot support the study.
    """

    def jobs(self) -> tuple[Mapping[str, Job], list[Path]]:
        """The job that makes the findings of each of its figures, and the paths of its videos and pages."""
        ...


@dataclass
class Context:
    experiment: ResolvedExperiment
    jobs: Jobs
    blocks: Blocks
    replays: Replays
    machine: Machine
    videos: Videos
    notes: list[str]  # for the user, before the run

    def own_stage(self) -> Stage:
        """For a study in which the experiment's policy acts."""
        stage = self.experiment.stage
        if stage is None or stage.actor is not self.experiment.policy:
            raise UnsupportedError("it needs the policy to act in a world, and this one only replays")
        return stage

    @property
    def labels(self) -> dict[str, tuple[str, ...] | None]:
        """Each one's states, or None for a number. Imported data may turn out to have more."""
        stage, own = self.experiment.stage, {label.name: label.states for label in self.experiment.labels}
        return {"remaining": None, **(stage.sample.world.labels if stage else {}), **own}

    def labels_with(self, states: bool) -> list[str] | None:
        """Unknown for imported data until it has been read."""
        return [name for name, own in self.labels.items() if bool(own) == states] if self.experiment.stage else None

    def _video_view(self) -> View:
        stage = self.own_stage()
        own = stage.actor.checkpoint.view.quality if stage.actor.checkpoint else "reference"
        return View((stage.sample.world.main_camera,), self.videos.size, self.videos.quality or own)

    def film(self, study: str, function: str, inputs: list[Job], /, **arguments: Any) -> Path:
        world = self.own_stage().sample.world
        job = self.jobs.add(
            paths.FILMED, function, inputs, world=world, view=self._video_view(), machine=self.machine, **arguments
        )
        return self.jobs.show(job, at(paths.VIDEOS, experiment=self.experiment.name, study=study))

    def findings(self, study: str, inputs: list[Job], function: str | None = None, /, **arguments: Any) -> Job:
        return self.jobs.add(
            at(paths.FINDINGS, experiment=self.experiment.name, study=study),
            function or f"vlascope.studies.{study}.analysis:analyse",
            inputs,
            policy=self.experiment.caption.policy,
            **arguments,
        )
