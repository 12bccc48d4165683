"""A job is one call of one function, which writes one file or folder."""

import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vlascope.digests import digest
from vlascope.store.atomic import completed
from vlascope.workflow.fingerprints import code_digest


@dataclass(frozen=True)
class Job:
    output: Path
    inputs: tuple[Path, ...]
    key: str  # covers the function's code, its arguments and the keys of its inputs
    function: str  # named as text, so that planning imports no PyTorch
    environment: str
    arguments: Mapping[str, Any]

    def run(self) -> None:
        with completed(self.output) as partial:
            pkgutil.resolve_name(self.function)(partial, **self.arguments)


class Jobs(dict[Path, Job]):
    """By output."""

    def add(
        self, pattern: str, function: str, inputs: Iterable[Job] = (), environment: str = "main", /, **arguments: Any
    ) -> Job:
        """`pattern` is the output's path, in which `{key}` stands for the job's key."""
        inputs = tuple(inputs)
        # An input with its key in its path is either among the arguments, or only says when the job may start.
        unkeyed = [job.key for job in inputs if job.key not in job.output.name]
        key = digest(function, code_digest(function.partition(":")[0]), arguments, unkeyed)
        output = Path(pattern.replace("{key}", key))
        return self.setdefault(
            output, Job(output, tuple(job.output for job in inputs), key, function, environment, arguments)
        )


def at(pattern: str, **wildcards: str) -> str:
    """Fill in all but the key."""
    return pattern.format(key="{key}", **wildcards)
