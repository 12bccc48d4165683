"""What to run: the parts that a study's episodes share, and the part that each has to itself."""

from dataclasses import dataclass, field
from pathlib import Path

from vlascope.digests import digest
from vlascope.policies.protocol import DType, Prompt
from vlascope.worlds.protocol import EpisodeKey, World


@dataclass(frozen=True)
class Subject:
    """A checkpoint as it is run. It is known by its content, so a moved folder keeps its results."""

    folder: Path = field(compare=False)
    weights: str  # the digest of its files
    code: str  # the digest of its family's adapter
    dtype: DType
    world: str  # whose action statistics it uses


@dataclass(frozen=True)
class Trial:
    key: EpisodeKey
    prompt: Prompt


@dataclass(frozen=True)
class Setup:
    subject: Subject
    world: World
    code: str  # the digest of the engine, the world and the simulator's versions

    def episode(self, trial: Trial) -> str:
        """The name under which the store keeps this trial."""
        return digest(self, trial)
