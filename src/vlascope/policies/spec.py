"""How a user names a checkpoint, and what they may say about it."""

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from vlascope.errors import CheckpointError

DType = Literal["float32", "bfloat16"]
_FOR_EVERY_FAMILY = {"name", "label", "family", "dtype", "untrained", "cameras"}


@dataclass(frozen=True)
class PolicySpec:
    """Names do not count toward a result's key. The content that they lead to does."""

    name: str = field(compare=False)  # a bundled name, a folder, or a hub name with an optional @revision
    label: str | None = field(default=None, compare=False)  # what figures and tables call it
    family: str | None = None  # the import path of a family of your own
    dtype: DType | None = None  # the checkpoint's own when left out
    untrained: bool = False  # the same architecture with seeded random weights
    cameras: dict[str, str] | None = None  # from the checkpoint's name for a camera to the observation's
    statistics: str | None = None
    actions_per_query: int | None = None
    render_size: int | None = None
    processors: str | None = field(default=None, compare=False)
    tokenizer: str | None = field(default=None, compare=False)
    system_prompt: str | None = field(default=None, compare=False)  # a file, whose content is fixed by its hash
    history: int | None = None
    temperature: float | None = None
    trained_on: tuple[str, ...] | None = field(default=None, compare=False)  # scenes, as figures mark them

    def __post_init__(self) -> None:
        if self.render_size is not None and not 16 <= self.render_size <= 2048:
            raise ValueError("render_size must be between 16 and 2048")
        if not (0 <= (self.history or 0) <= 64 and 0 <= (self.temperature or 0) <= 10):
            raise ValueError("history must be between 0 and 64, and temperature between 0 and 10")

    def allow(self, *options: str) -> None:
        """An option that this family would ignore is an error."""
        for option in dataclasses.fields(self):
            if getattr(self, option.name) is not None and option.name not in _FOR_EVERY_FAMILY | set(options):
                raise CheckpointError(f"The setting `{option.name}` does not apply to {self.name}. Remove it.")

    def cameras_for(self, defaults: Mapping[str, str], optional: Collection[str] = ()) -> dict[str, str]:
        """The observation that fills each of the checkpoint's camera slots."""
        for slot in (self.cameras or {}).keys() - {*defaults, *optional}:
            known = ", ".join([*defaults, *optional])
            raise CheckpointError(f"{self.name} has no camera {slot!r}. Its cameras are: {known}.")
        return {**defaults, **(self.cameras or {})}
