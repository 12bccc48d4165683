"""What to run: the parts that a study's episodes share, and the part that each has to itself."""

from dataclasses import dataclass, field

from vlascope.digests import digest
from vlascope.policies.protocol import Checkpoint, Prompt
from vlascope.policies.spec import DType
from vlascope.taps.edits import Edit
from vlascope.worlds.perturbations import Perturbation
from vlascope.worlds.protocol import EpisodeKey, World

MODEL_LIBRARIES = ("transformers", "timm", "lerobot")  # an upgrade of one can change what a policy computes


@dataclass(frozen=True)
class Subject:
    """A checkpoint as it is run. It is known by its content, so a moved folder keeps its results."""

    checkpoint: Checkpoint = field(compare=False)
    weights: str  # the digest of its files, or their revisions on the hub
    code: str  # the digest of its family's adapter, its libraries' versions and its settings
    dtype: DType
    statistics: str | None


@dataclass(frozen=True)
class Trial:
    key: EpisodeKey
    prompt: Prompt
    edits: tuple[Edit, ...] = field(default=(), repr=False)
    perturbation: Perturbation | None = None
    horizon: int | None = None  # it then takes just so many steps, and success does not end it


@dataclass(frozen=True)
class Setup:
    subject: Subject
    world: World
    code: str  # the digest of the engine, the world and the simulator's versions

    def episode(self, trial: Trial) -> str:
        """The name under which the store keeps this trial."""
        return digest(self, digest(trial, all_fields=True))  # a user's edit may keep its arrays out of `==`
