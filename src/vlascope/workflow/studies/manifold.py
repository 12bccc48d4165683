"""The manifold study's jobs."""

from vlascope.errors import UnsupportedError
from vlascope.studies.manifold.design import Manifold
from vlascope.workflow.jobs import Job
from vlascope.workflow.studies.context import Context


class ManifoldPlan:
    def __init__(self, context: Context, design: Manifold) -> None:
        experiment, labels = context.experiment, context.labels(with_states=True)
        if experiment.settings.source.libero_hdf5:
            raise UnsupportedError("it needs a label that has states, and LIBERO's demonstrations have none")
        if labels is not None and design.label not in labels:
            raise UnsupportedError(f"its label must be one that has states: {', '.join(labels)}")
        if experiment.policy and (layers := experiment.policy.checked(design.capture).layers):
            design.drawn_layer(layers)
        self._context, self._design = context, design
        context.replays.want(experiment.policy, design.episodes, [design.capture])

    def jobs(self) -> tuple[dict[str, Job], list[Job]]:
        context, design, stage = self._context, self._design, self._context.experiment.stage
        (reading,), inputs = context.replays.readings(context.experiment.policy, design.episodes, [design.capture])
        states = stage and stage.sample.world.labels[design.label]
        arguments = {"design": design, "states": states, "reading": reading, "machine": context.machine}
        return {"manifold": context.findings("manifold", inputs, **arguments)}, []
