"""The ablation's jobs."""

from pathlib import Path

from vlascope.studies.ablation.design import Ablation
from vlascope.workflow import paths
from vlascope.workflow.jobs import Job
from vlascope.workflow.studies.context import Context


class AblationPlan:
    def __init__(self, context: Context, design: Ablation) -> None:
        self._context, self._design, self._stage = context, design, context.own_stage()
        self._arms = design.arms(self._stage.sample)
        self._trials = [trial for arm in self._arms.values() for trial in arm]
        context.blocks.want(self._stage, self._trials)

    def jobs(self) -> tuple[dict[str, Job], list[Path]]:
        context, stage, setup = self._context, self._stage, self._stage.setup
        first = {condition: trials[0] for condition, trials in self._arms.items()}
        latency = stage.actor.add_job(
            context.jobs,
            paths.LATENCY,
            "vlascope.engine.latency:measure",
            [],
            setup=setup,
            trials=first,
            device=context.machine.device,  # unlike other results, a timing depends on it
            machine=context.machine,
        )
        findings = context.findings(
            "ablation",
            [*context.blocks.rollouts(stage, self._trials), latency],
            sample=stage.sample,
            arms=[(condition, [*map(setup.episode, trials)]) for condition, trials in self._arms.items()],
            margin=self._design.margin,
            latency=latency.output,
            store=paths.STORE,
        )
        videos = context.film(
            "ablation",
            "vlascope.engine.video:film",
            context.blocks.rollouts(stage, first.values()),
            episodes={condition: setup.episode(trial) for condition, trial in first.items()},
            policy=context.experiment.caption.policy,
            store=paths.STORE,
        )
        return {"ablation": findings}, [videos]
