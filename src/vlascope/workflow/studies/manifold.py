"""The manifold study's jobs."""

import dataclasses
from importlib import resources
from pathlib import Path

from vlascope.errors import UnsupportedError
from vlascope.studies.manifold.design import Manifold
from vlascope.workflow import paths
from vlascope.workflow.jobs import Job, at
from vlascope.workflow.studies.context import Context
from vlascope.workflow.studies.interventions import InterventionsPlan

TEMPLATE = resources.files("vlascope.figures") / "explorer.html"


class ManifoldPlan:
    def __init__(self, context: Context, design: Manifold) -> None:
        experiment, labels = context.experiment, context.labels_with(states=True)
        if experiment.settings.source.libero_hdf5 and not context.labels.get(design.label):
            raise UnsupportedError(
                "it needs a label that has states, and LIBERO's demonstrations have none but your own"
            )
        if labels is not None and design.label not in labels:
            raise UnsupportedError(f"its label must be one that has states: {', '.join(labels)}")
        if labels and not set(design.also) <= set(known := [*labels, *(context.labels_with(states=False) or ())]):
            raise UnsupportedError(f"`also` must list labels of the world, or your own: {', '.join(known)}")
        if experiment.policy and (layers := experiment.policy.checked(design.capture).layers):
            design.drawn_layer(layers)
        self._interventions = design.interventions and InterventionsPlan(context, design, design.interventions)
        self._context, self._design = context, dataclasses.replace(design, interventions=None)
        context.replays.want(experiment.policy, design.episodes, [design.capture])

    def jobs(self) -> tuple[dict[str, Job], list[Path]]:
        context, design, experiment = self._context, self._design, self._context.experiment
        (reading,), inputs = context.replays.readings(
            experiment.policy, design.episodes, [design.capture], [design.label, *design.also]
        )
        states = context.labels.get(design.label)
        shared = {"states": states, "reading": reading}
        findings = {"manifold": context.findings("manifold", inputs, design=design, machine=context.machine, **shared)}
        tables = context.jobs.add(
            at(paths.EXPLORER, experiment=experiment.name),
            "vlascope.studies.manifold.explorer:prepare",
            inputs,
            design=Manifold(label=design.label, layer=design.layer),
            view=context.replays.view(experiment.policy),
            store=paths.STORE if inputs else None,
            **shared,
        )
        page = context.jobs.add(
            at(paths.DRAWN, name="manifold", format="html"),
            "vlascope.figures.explorer:draw",
            [tables],
            tables=tables.output,
            caption=experiment.caption,
            template=TEMPLATE.read_text("utf-8"),  # an argument, so that the job's key covers it
        )
        own = context.jobs.show(page, at(paths.STUDY_PAGE, experiment=experiment.name))
        more, videos = self._interventions.jobs() if self._interventions else ({}, [])
        return findings | more, [own, context.jobs.show(page, paths.FIRST_PAGE, own), *videos]
