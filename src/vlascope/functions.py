"""A function as a job's argument."""

import pkgutil
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class NamedFunction:
    path: str  # module:name
    code: str = ""  # the digest of all that it imports, so that the job's key covers it

    def resolve(self) -> Any:
        return pkgutil.resolve_name(self.path)

    def __call__(self, *arguments: Any) -> Any:
        return self.resolve()(*arguments)
