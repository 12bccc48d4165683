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

    name: str = field(compare=False)
    """A bundled name, a folder, or a hub name with an optional `@revision`."""
    label: str | None = field(default=None, compare=False)
    """Its name in figures and tables."""
    family: str | None = None
    """The import path of [your own family](extending.md#a-policy)."""
    dtype: DType | None = None
    """The checkpoint's own when left out: bfloat16 for released OpenVLA and SmolVLA."""
    untrained: bool = False
    """The same architecture with seeded random weights, as a control."""
    cameras: dict[str, str] | None = None
    """From the checkpoint's name for a camera to the observation's. A backbone takes any, in the order given."""
    statistics: str | None = None
    """OpenVLA, OFT: which set of action statistics. The suite's when left out, with or without `_no_noops`."""
    actions_per_query: int | None = None
    """LeRobot: how much of a chunk is executed. The checkpoint's `n_action_steps` when left out."""
    render_size: int | None = None
    """LeRobot, backbones, OpenHA: pixels a side, 16 to 2,048. The checkpoint's image size when left out, and 256 for a
    backbone. `lerobot-eval` uses 360."""
    processors: str | None = field(default=None, compare=False)
    """LeRobot: a fine-tune whose inputs and statistics a base model borrows."""
    tokenizer: str | None = field(default=None, compare=False)
    """LeRobot: another name or folder for the tokenizer, or for SmolVLA's backbone config."""
    system_prompt: str | None = field(default=None, compare=False)
    """OpenHA: upstream's `grounding-coa.txt`, whose SHA-256 is checked."""
    history: int | None = None
    """OpenHA: earlier frames and replies that it is shown, up to 64. The released model has 15."""
    temperature: float | None = None
    """OpenHA: for sampling, up to 10. The released model has 0.8."""
    trained_on: tuple[str, ...] | None = field(default=None, compare=False)
    """OpenHA: the scenes to mark as trained on. Without it, the released model's are marked as unknown."""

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
