"""The schema of config. Its fields' docstrings become docs/configuration.md."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from vlascope.figures.caption import Caption
from vlascope.figures.descriptions import DESCRIPTIONS
from vlascope.studies.ablation.design import Ablation
from vlascope.studies.manifold.design import Manifold
from vlascope.studies.progress.design import Progress
from vlascope.studies.settings import IMPORT_PATH, Episodes, Name, NamedPolicy
from vlascope.studies.steering.design import Steering
from vlascope.training.crafter.recipe import CrafterRecipe
from vlascope.training.libero.recipe import Recipe
from vlascope.worlds.protocol import Quality

SlurmName = Annotated[str, Field(pattern=r"^[\w.,-]+$", coerce_numbers_to_str=True)]  # it becomes part of a command
FigureName: Any = Literal[tuple(DESCRIPTIONS)]


@dataclass(frozen=True)
class Studies:
    ablation: Ablation | None = None
    """[Does the policy use its instruction?](studies.md#ablation)"""
    progress: Progress | None = None
    """[In what sense does it represent how far along it is?](progress.md)"""
    manifold: Manifold | None = None
    """[What shape do its states take?](manifold.md)"""
    steering: Steering | None = None
    """[Does writing to it change what it does?](steering.md)"""


@dataclass(frozen=True)
class Origin:
    """Where episodes or activations come from, when not from the checkpoint's own rollouts."""

    rollouts_of: NamedPolicy | None = None
    """Another policy, whose episodes are drawn again for this one's cameras."""
    libero_hdf5: str | None = None
    """A file or a folder of LIBERO's demonstrations."""
    lerobot: str | None = None
    """The folder of a LeRobot data set in format v3.0."""
    activations: str | None = None
    """A Zarr store that was written elsewhere."""
    stride: Annotated[int, Field(ge=1)] = 5
    """Of a data set, one frame in so many is replayed."""

    def __post_init__(self) -> None:
        if sum(map(bool, (self.rollouts_of, self.libero_hdf5, self.lerobot, self.activations))) > 1:
            raise ValueError("give only one of rollouts_of, libero_hdf5, lerobot and activations")

    @property
    def path(self) -> str | None:
        return self.libero_hdf5 or self.lerobot or self.activations


@dataclass(frozen=True)
class Gate:
    success: Annotated[float, Field(gt=0, le=1)]
    """The share of episodes that should succeed."""
    episodes: Episodes = 2
    """For each task."""


@dataclass(frozen=True)
class Label:
    function: Annotated[str, Field(pattern=IMPORT_PATH)]
    """As `module:name`. It takes an episode's record, and gives a value for each step."""
    states: Annotated[tuple[str, ...], Field(min_length=2)] | None = None
    """The names that it gives, in their natural order. Without them it is a number."""


@dataclass(frozen=True)
class Experiment:
    studies: Studies
    """One or more. `{}` takes a study's defaults."""
    checkpoint: NamedPolicy | None = None
    """A name, or a mapping with `name` and options."""
    world: dict[str, Any] | None = None
    """`name` is `libero`, `crafter`, `minestudio` or the import path of [your own](extending.md#a-world). The other
    keys are that world's."""
    source: Origin = field(default_factory=Origin)
    """[Other episodes or activations](data.md) than the checkpoint's own rollouts."""
    gate: Gate | None = None
    """An expected success rate, which [a pilot must reach](checkpoints.md#the-pilot-gate)."""
    tasks: Annotated[tuple[int, ...], Field(min_length=1)] | None = None
    """Task numbers, in the suite's published order. All when left out."""
    seed: int = 0
    """Moves the fixtures or the layout, and seeds the policy's noise."""
    paraphrases: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """From an instruction to a list of rewordings. LIBERO-Goal's are built in."""
    labels: dict[Name, Label] = field(default_factory=dict)
    """[Your own labels](extending.md#a-label), by name."""
    pilot: bool = False
    """Marks the figures and the report as a pilot."""

    def __post_init__(self) -> None:
        if (self.checkpoint is None) != bool(self.source.activations):
            raise ValueError("give a checkpoint, or source.activations, and not both")
        if (self.world is None) != bool(self.source.path):
            raise ValueError("give a world, or a data set under source, and not both")
        if self.world is None and (self.gate or self.tasks or self.seed or self.paraphrases):
            raise ValueError("gate, tasks, seed and paraphrases need a world")
        if self.labels and self.source.activations:
            raise ValueError("labels need episodes. Add yours to the activations' store as coordinates")


@dataclass(frozen=True)
class Compute:
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    """`cpu`, `cuda` or `cuda:N`. `auto` takes a GPU if there is one."""
    batch: Annotated[int, Field(ge=1, le=1024)] | None = None
    """Rows in the policy's batch. [Chosen from the machine](performance.md#what-makes-it-fast) when left out."""
    block: Annotated[int, Field(ge=1)] = 400
    """The most episodes in one rollout job."""
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 600
    """Seconds that a simulator may take to answer."""
    interpreters: dict[str, str] = field(default_factory=dict)
    """The Python of `lerobot` or `minestudio`, in place of `envs/<name>/.venv/bin/python`."""


@dataclass(frozen=True)
class Cluster:
    account: SlurmName | None = None
    """The cluster's default when left out."""
    partition: SlurmName | None = None
    """The cluster's default when left out."""
    gpu_partition: SlurmName | None = None
    """For the jobs that run a policy. `partition` when left out."""
    gpu_model: SlurmName | None = None
    """Such as `h100`. Any when left out."""
    cpus: Annotated[int, Field(ge=1, le=256)] = 8
    """For each job. Simulators take one each."""
    max_minutes: Annotated[int, Field(ge=1)] = 1440
    """The longest that a job asks for."""


@dataclass(frozen=True)
class Figure:
    title: Annotated[str, Field(max_length=200)] | None = None
    """In place of the figure's own."""
    width: Annotated[float, Field(ge=5, le=20)] = Caption.width
    """In inches."""


@dataclass(frozen=True)
class Videos:
    size: Annotated[int, Field(ge=64, le=1024, multiple_of=2)] = 384
    """Pixels a side, an even number."""
    quality: Quality | None = None
    """Of the rendering. The policy's when left out."""


@dataclass(frozen=True)
class Training:
    libero: Recipe = field(default_factory=Recipe)
    """For `snakemake train_libero`."""
    crafter: CrafterRecipe = field(default_factory=CrafterRecipe)
    """For `snakemake train_crafter`."""


@dataclass(frozen=True)
class Settings:
    experiments: Annotated[dict[Name, Experiment], Field(min_length=1)]
    """By name: letters, digits, `-` and `_`. `results/figures/<figure>.pdf` is of the first that makes that figure."""
    checkpoint: NamedPolicy | None = None
    """Runs only one experiment, with [this checkpoint](checkpoints.md)."""
    compute: Compute = field(default_factory=Compute)
    """How work is run. No result's key depends on it, but for a latency's on `device`."""
    cluster: Cluster = field(default_factory=Cluster)
    """For `--profile slurm`."""
    figures: dict[FigureName, Figure] = field(default_factory=dict)
    """The look of each figure."""
    videos: Videos = field(default_factory=Videos)
    """The look of all videos."""
    training: Training = field(default_factory=Training)
    """For training the bundled policies again."""
