"""The progress study's jobs."""

from vlascope.errors import ConfigError, UnsupportedError
from vlascope.studies.progress.design import Progress
from vlascope.workflow.jobs import Job
from vlascope.workflow.studies.context import Context


class ProgressPlan:
    def __init__(self, context: Context, design: Progress) -> None:
        experiment, numbers = context.experiment, context.labels(with_states=False)
        if numbers is not None and design.target not in numbers:
            raise UnsupportedError(f"its target must be one of {', '.join(numbers)}")
        if experiment.settings.source.activations and (design.compare or len(design.captures) > 1):
            raise ConfigError("Activations from elsewhere are one capture of one policy. Remove the others.")
        self._context, self._design = context, design
        self._readers = [
            (experiment.policy, design.captures),
            *((each, design.captures[:1]) for each in experiment.compared),
        ]
        for policy, captures in self._readers:
            context.replays.want(policy, design.episodes, captures)

    def jobs(self) -> tuple[Job, list[Job]]:
        context, design = self._context, self._design
        planned = [context.replays.readings(policy, design.episodes, captures) for policy, captures in self._readers]
        findings = context.findings(
            "progress",
            [job for _, jobs in planned for job in jobs],
            target=design.target,
            margin=design.margin,
            readings=[reading for readings, _ in planned for reading in readings],
            machine=context.machine,
        )
        return findings, []
