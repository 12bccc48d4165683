"""The jobs of the manifold study's interventions: intent, transfer and cadence."""

import dataclasses
import itertools
from pathlib import Path

from vlascope.analysis.folds import FOLDS, Role, role_of
from vlascope.engine.trials import Trial
from vlascope.errors import UnsupportedError
from vlascope.studies.manifold.design import Interventions, Manifold
from vlascope.studies.manifold.evidence import Evidence
from vlascope.studies.manifold.pushes import TRANSFERRED
from vlascope.taps.sites import Capture, Site, check_editable, writes_verbs
from vlascope.workflow import paths
from vlascope.workflow.jobs import Job, at
from vlascope.workflow.studies.context import Context
from vlascope.worlds.arenas import VERBS
from vlascope.worlds.protocol import EpisodeKey

CAPTURES = (Capture(phase="verb"), Capture(phase="click"))
ARMS = 72  # about as many as are run; it only divides them among jobs


class InterventionsPlan:
    def __init__(self, context: Context, study: Manifold, design: Interventions) -> None:
        self._context, self._study, self._design, self._stage = context, study, design, context.own_stage()
        sample, checkpoint = self._stage.sample, self._stage.actor.checkpoint
        if checkpoint and not writes_verbs(checkpoint.streams):
            raise UnsupportedError("its interventions need a policy that writes a verb before each action")
        if checkpoint and design.layer is not None:
            check_editable(Site("backbone", design.layer, "last", "verb"), checkpoint.streams)
        tasks = {(sample.world.tasks[task].scene, sample.world.tasks[task].verb): task for task in sample.tasks}
        scenes = [*dict.fromkeys(scene for scene, _ in tasks if scene)]
        if design.scene not in scenes or any((design.scene, verb) not in tasks for verb in VERBS):
            raise UnsupportedError(
                f"its interventions need a task for each of {', '.join(VERBS)} in the scene {design.scene!r}. "
                f"The experiment's scenes are: {', '.join(scenes) or 'none'}"
            )
        if len(scenes) < 2 or any((scene, TRANSFERRED.under) not in tasks for scene in scenes):
            raise UnsupportedError(f"transfer needs a second scene, and each scene's {TRANSFERRED.under} task")
        if study.episodes < FOLDS:
            raise UnsupportedError(f"its interventions need at least {FOLDS} episodes a task to build vectors from")
        at_home = [tasks[design.scene, verb] for verb in VERBS]
        tested = dict.fromkeys([*at_home, *(tasks[scene, TRANSFERRED.under] for scene in scenes)])
        self._test = [trial for task in tested for trial in self._trials(task, "test", design.episodes)]
        self._pick = [trial for task in at_home for trial in self._trials(task, "pick", max(design.episodes // 2, 2))]
        context.blocks.want(self._stage, [*self._pick, *self._test], keep_frames=True)
        context.replays.want(self._stage.actor, study.episodes, CAPTURES)

    def jobs(self) -> tuple[dict[str, Job], list[Path]]:
        context, stage, setup = self._context, self._stage, self._stage.setup
        design = dataclasses.replace(self._design, count_margin=1)  # it has no bearing on what is run
        readings, extraction = context.replays.readings(stage.actor, self._study.episodes, CAPTURES)
        natural = [*map(setup.episode, stage.sample.trials("original", self._study.episodes))]
        unedited, machinery = [*self._pick, *self._test], {"store": paths.STORE, "machine": context.machine}
        offline = stage.actor.add_job(
            context.jobs,
            at(paths.SWEEP, experiment=context.experiment.name),
            "vlascope.studies.manifold.offline:run_offline",
            [*extraction, *context.blocks.rollouts(stage, unedited)],
            subject=setup.subject,
            world=setup.world,
            design=design,
            natural=natural,
            readings=readings,
            unedited=[*map(setup.episode, unedited)],
            **machinery,
        )
        shares = max(round(ARMS * design.episodes / context.blocks.size), 1)
        closed_loop = [
            stage.actor.add_job(
                context.jobs,
                paths.STEERED,
                "vlascope.studies.manifold.closed_loop:run_closed_loop",
                [offline],
                setup=setup,
                design=design,
                unedited=self._test,
                offline=offline.output,
                share=(share, shares),
                **machinery,
            )
            for share in range(shares)
        ]
        inputs, evidence = (
            [offline, *closed_loop],
            Evidence(offline.output, [job.output for job in closed_loop], paths.STORE),
        )
        trained_on = getattr(stage.actor.checkpoint, "trained_on", None)
        parts = {
            "intent": {"reading": readings[0], "world": setup.world, "view": context.replays.view(stage.actor)},
            "transfer": {"natural": natural, "world": setup.world, "trained_on": trained_on},
            "cadence": {"reading": readings[1], "machine": context.machine},
        }
        shared = {"design": self._design, "margin": self._study.margin, "evidence": evidence}
        findings = {
            name: context.findings(
                name, [*inputs, *extraction], f"vlascope.studies.manifold.{name}:analyse", **shared, **own
            )
            for name, own in parts.items()
        }
        videos = context.film(
            "manifold",
            "vlascope.studies.manifold.video:film",
            inputs,
            policy=context.experiment.caption.policy,
            evidence=evidence,
        )
        return findings, [videos]

    def _trials(self, task: int, role: Role, count: int) -> list[Trial]:
        sample = self._stage.sample
        keys = (EpisodeKey(task, state, sample.seed) for state in range(sample.world.tasks[task].initial_states))
        chosen = [*itertools.islice((key for key in keys if role_of(key) == role), count)]
        if len(chosen) < count:
            raise UnsupportedError(f"its interventions need more initial states than {sample.world.name} has")
        return [Trial(key, sample.prompt("original", key), horizon=self._design.steps) for key in chosen]
