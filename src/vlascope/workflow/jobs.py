"""A job is one call of one function, which writes one file or folder under a key. A copy shows one at a fixed path."""

import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vlascope.digests import digest
from vlascope.engine.trials import Subject
from vlascope.store.atomic import completed
from vlascope.store.receipts import checked_receipt, receipt_for, receipt_path
from vlascope.versions import versions_of
from vlascope.workflow import paths
from vlascope.workflow.fingerprints import code_digest

_LIBRARIES = ("vlascope", "numpy", "scipy", "pandas", "scikit-learn", "statsmodels", "torch", "matplotlib")


@dataclass(frozen=True)
class Job:
    output: Path
    inputs: tuple[Path, ...]  # each is among the arguments, or else only says when the job may start
    key: str  # covers the function's code and its arguments
    function: str  # named as text, so that planning imports no PyTorch
    environment: str
    arguments: Mapping[str, Any]

    @property
    def subject(self) -> Subject | None:
        """The policy that it runs, if any."""
        return self.arguments["setup"].subject if "setup" in self.arguments else self.arguments.get("subject")

    @property
    def rule(self) -> str:
        return paths.rule_of(self.output)

    @property
    def wants_gpu(self) -> bool:
        return self.subject is not None or self.rule == "train"

    def run(self) -> None:
        """The function may return facts for the receipt. Its `origins` and `readings` pass on to later results."""
        earlier = [*map(checked_receipt, self.inputs)]
        own = self.arguments.get("readings") or filter(None, [self.arguments.get("reading")])
        readings = [each.described() for each in own] or _gathered("readings", earlier)
        with completed(self.output) as partial:
            facts = pkgutil.resolve_name(self.function)(partial, **self.arguments) or {}
            made = {
                "function": self.function,
                "key": self.key,
                "inputs": [*map(str, self.inputs)],
                "readings": readings,
                "libraries": versions_of(_LIBRARIES),
            }
            receipt = receipt_for(partial, made | facts | {"origins": _gathered("origins", [*earlier, facts])})
            with completed(receipt_path(partial if partial.is_dir() else self.output)) as file:
                file.write_text(receipt)


@dataclass(frozen=True)
class Copy:
    source: Path
    after: tuple[Path, ...] = ()  # other copies that belong with it


class Jobs(dict[Path, Job]):
    """By output."""

    def __init__(self) -> None:
        super().__init__()
        self.copies: dict[Path, Copy] = {}

    def add(
        self, pattern: str, function: str, inputs: Iterable[Job] = (), environment: str = "main", /, **arguments: Any
    ) -> Job:
        """`pattern` is the output's path, in which `{key}` stands for the job's key."""
        key = digest(function, code_digest(function.partition(":")[0]), arguments)
        output, needed = Path(pattern.replace("{key}", key)), tuple(dict.fromkeys(job.output for job in inputs))
        return self.setdefault(output, Job(output, needed, key, function, environment, arguments))

    def leading_to(self, outputs: Iterable[Path], unless: Callable[[Path], bool] = lambda _: False) -> list[Job]:
        """The jobs that these outputs need, in the order in which they were planned."""
        needed, found = set(outputs), []
        for job in reversed(self.values()):  # a job is planned after its inputs
            if job.output in needed and not unless(job.output):
                needed.update(job.inputs)
                found.append(job)
        return found[::-1]

    def show(self, job: Job, path: str, *after: Path) -> Path:
        """The first job that is shown at a path keeps it."""
        self.copies.setdefault(Path(path), Copy(job.output, after))
        return Path(path)


def at(pattern: str, **wildcards: str) -> str:
    """Fill in all but the key."""
    return pattern.format(key="{key}", **wildcards)


def _gathered(fact: str, receipts: Iterable[Mapping[str, Any]]) -> list[Any]:
    return [*{digest(each): each for receipt in receipts for each in receipt.get(fact, ())}.values()]
