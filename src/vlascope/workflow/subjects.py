"""A checkpoint of config, found, described and fingerprinted."""

import copy
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from vlascope.digests import digest
from vlascope.engine.trials import MODEL_LIBRARIES, Subject
from vlascope.errors import HubError
from vlascope.policies.catalogue import choose_statistics, find_checkpoint
from vlascope.policies.protocol import Checkpoint
from vlascope.policies.sources import Locator, Source
from vlascope.policies.spec import PolicySpec
from vlascope.taps.sites import Capture
from vlascope.workflow import paths
from vlascope.workflow.environments import library_versions
from vlascope.workflow.fingerprints import code_digest, files_digest
from vlascope.workflow.jobs import Job, Jobs

_NOT_WEIGHTS = (".md", ".png", ".jpg", ".gif", ".mp4")  # a model card and its pictures


@dataclass(frozen=True)
class FoundPolicy:
    """When the hub cannot be reached there is no checkpoint, only a `problem`. That is enough for a dry run."""

    spec: PolicySpec
    checkpoint: Checkpoint | None
    interpreters: Mapping[str, str]
    problem: str | None = None

    @classmethod
    def of(cls, spec: PolicySpec, locate: Locator, interpreters: Mapping[str, str]) -> "FoundPolicy":
        try:
            return cls(spec, find_checkpoint(spec, locate), interpreters)
        except HubError as error:
            return cls(spec, None, interpreters, str(error))

    @property
    def label(self) -> str:
        if self.spec.label:
            return self.spec.label
        path = Path(self.spec.name).expanduser().absolute()
        name = path.name
        if name == "pretrained_model" and len(path.parents) > 3:  # LeRobot's <run>/checkpoints/<step>/pretrained_model
            name = f"{path.parents[2].name} at {path.parent.name}"
        elif self.checkpoint is None or self.checkpoint.sources[0].revision:
            name = self.spec.name
        return name + " (untrained)" * self.spec.untrained

    @property
    def acts(self) -> bool:
        return self.checkpoint is None or self.checkpoint.acts

    def is_large(self) -> bool:
        """One on the hub always is, or its download would change the plan."""
        source = self.checkpoint.sources[0] if self.checkpoint else None
        return source is None or bool(source.revision) or source.weight_bytes() > 1e9

    def twin(self) -> "FoundPolicy | None":
        """The same architecture untrained. None if this is one."""
        if self.spec.untrained:
            return None
        spec, checkpoint = (
            dataclasses.replace(self.spec, untrained=True, label=f"{self.label} (untrained)"),
            copy.copy(self.checkpoint),
        )
        if checkpoint:
            checkpoint.spec = spec
        return dataclasses.replace(self, spec=spec, checkpoint=checkpoint)

    def subject(self, world: str | None) -> Subject:
        if (checkpoint := self.checkpoint) is None:
            return Subject(cast(Checkpoint, None), self.spec.name, digest(self.spec), "float32", world)
        versions = library_versions(checkpoint.environment, self.interpreters, MODEL_LIBRARIES)
        return Subject(
            checkpoint,
            weights=digest([_identity(source) for source in checkpoint.sources]),
            code=digest(code_digest(type(checkpoint).__module__), self.spec, checkpoint.view, versions),
            dtype=self.spec.dtype or checkpoint.dtype,
            statistics=choose_statistics(checkpoint, world),
        )

    def checked(self, capture: Capture) -> Capture:
        """With its token group and its layers spelt out."""
        if self.checkpoint is None:
            return capture
        sites = capture.sites(self.checkpoint.streams)
        return Capture(capture.stream, sites[0].tokens, capture.phase, tuple(site.layer for site in sites))

    def add_job(self, jobs: Jobs, pattern: str, function: str, inputs: list[Job], /, **arguments: Any) -> Job:
        """A job that loads this policy: it waits for the weights, and runs in the policy's environment."""
        source = self.checkpoint.sources[0] if self.checkpoint else Source(self.spec.name, Path(), (), "unresolved")
        if source.revision:
            hub = {"name": source.name, "revision": source.revision, "files": source.files}
            inputs = [*inputs, jobs.add(paths.DOWNLOAD, "vlascope.policies.hub:download", **hub)]
        environment = self.checkpoint.environment if self.checkpoint else "main"
        return jobs.add(pattern, function, inputs, environment, **arguments)


def _identity(source: Source) -> str:
    if source.revision:
        return f"{source.name}@{source.revision}"
    files = [file for file in source.files if not file.endswith(_NOT_WEIGHTS) and not file.startswith(".")]
    return files_digest(source.folder, files, paths.FILE_DIGESTS)
