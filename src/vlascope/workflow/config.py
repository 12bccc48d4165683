"""The schema of config, and the errors that it gives."""

import difflib
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import yaml
from pydantic import ConfigDict, Field, ValidationError, create_model

from vlascope.errors import ConfigError
from vlascope.figures.caption import Caption
from vlascope.studies.ablation.design import Ablation
from vlascope.studies.manifold.design import Manifold
from vlascope.studies.progress.design import Progress
from vlascope.studies.settings import Episodes, Name, NamedPolicy
from vlascope.studies.steering.design import Steering
from vlascope.training.crafter.recipe import CrafterRecipe
from vlascope.training.libero.recipe import Recipe
from vlascope.worlds.protocol import Quality, World

Value = TypeVar("Value")
SlurmName = Annotated[str, Field(pattern=r"^[\w.,-]+$", coerce_numbers_to_str=True)]  # it becomes part of a command
FigureName = Literal[
    "ablation",
    "progress",
    "counterfactual",
    "steerability",
    "alarms",
    "steering",
    "manifold",
    "intent",
    "transfer",
    "cadence",
]
WORLDS = {
    "libero": "vlascope.worlds.libero.world:Libero",
    "crafter": "vlascope.worlds.crafter.world:Crafter",
    "minestudio": "vlascope.worlds.minestudio.world:MineStudio",
}


@dataclass(frozen=True)
class Studies:
    ablation: Ablation | None = None
    progress: Progress | None = None
    manifold: Manifold | None = None
    steering: Steering | None = None


@dataclass(frozen=True)
class Origin:
    """Where episodes or activations come from, when not from the checkpoint's own rollouts."""

    rollouts_of: NamedPolicy | None = None
    libero_hdf5: str | None = None
    lerobot: str | None = None
    activations: str | None = None
    stride: Annotated[int, Field(ge=1)] = 5

    def __post_init__(self) -> None:
        if sum(map(bool, (self.rollouts_of, self.libero_hdf5, self.lerobot, self.activations))) > 1:
            raise ValueError("give only one of rollouts_of, libero_hdf5, lerobot and activations")

    @property
    def path(self) -> str | None:
        return self.libero_hdf5 or self.lerobot or self.activations


@dataclass(frozen=True)
class Gate:
    success: Annotated[float, Field(gt=0, le=1)]
    episodes: Episodes = 2


@dataclass(frozen=True)
class Experiment:
    studies: Studies
    checkpoint: NamedPolicy | None = None
    world: dict[str, Any] | None = None  # `name`, and that world's own settings
    source: Origin = field(default_factory=Origin)
    gate: Gate | None = None
    tasks: Annotated[tuple[int, ...], Field(min_length=1)] | None = None
    seed: int = 0
    paraphrases: dict[str, tuple[str, ...]] = field(default_factory=dict)
    pilot: bool = False

    def __post_init__(self) -> None:
        if (self.checkpoint is None) != bool(self.source.activations):
            raise ValueError("give a checkpoint, or source.activations, and not both")
        if (self.world is None) != bool(self.source.path):
            raise ValueError("give a world, or a data set under source, and not both")
        if self.world is None and (self.gate or self.tasks or self.seed or self.paraphrases):
            raise ValueError("gate, tasks, seed and paraphrases need a world")


@dataclass(frozen=True)
class Compute:
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    batch: Annotated[int, Field(ge=1, le=1024)] | None = None
    block: Annotated[int, Field(ge=1)] = 400
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 600
    interpreters: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Cluster:
    account: SlurmName | None = None
    partition: SlurmName | None = None
    gpu_partition: SlurmName | None = None
    gpu_model: SlurmName | None = None
    cpus: Annotated[int, Field(ge=1, le=256)] = 8
    max_minutes: Annotated[int, Field(ge=1)] = 1440


@dataclass(frozen=True)
class Figure:
    title: Annotated[str, Field(max_length=200)] | None = None
    width: Annotated[float, Field(ge=5, le=20)] = Caption.width


@dataclass(frozen=True)
class Videos:
    size: Annotated[int, Field(ge=64, le=1024, multiple_of=2)] = 384
    quality: Quality | None = None


@dataclass(frozen=True)
class Training:
    libero: Recipe = field(default_factory=Recipe)
    crafter: CrafterRecipe = field(default_factory=CrafterRecipe)


@dataclass(frozen=True)
class Settings:
    experiments: Annotated[dict[Name, Experiment], Field(min_length=1)]
    checkpoint: NamedPolicy | None = None
    compute: Compute = field(default_factory=Compute)
    cluster: Cluster = field(default_factory=Cluster)
    figures: dict[FigureName, Figure] = field(default_factory=dict)
    videos: Videos = field(default_factory=Videos)
    training: Training = field(default_factory=Training)


def with_defaults(overrides: Mapping[str, Any], defaults: Path) -> dict[str, Any]:
    """A top-level key replaces the default one whole. Snakemake's own merge would keep studies that a file left out."""
    try:
        base = yaml.safe_load(defaults.read_bytes())
    except yaml.YAMLError as error:
        raise ConfigError(f"{defaults} is not valid YAML: {error}") from error
    return {**(base or {}), **overrides}


def read_settings(config: Mapping[str, Any]) -> Settings:
    settings = _validated(Settings, config, ())
    for name, experiment in config["experiments"].items():
        for study, design in experiment["studies"].items():
            if design is None:  # YAML for a key with nothing after it
                raise ConfigError(
                    f"experiments.{name}.studies.{study} is empty. Write `{study}: {{}}` to run it with its defaults, "
                    "or remove the line."
                )
    return settings


def build_world(experiment: str, settings: Mapping[str, Any]) -> World:
    options = dict(settings)
    name = str(options.pop("name", ""))
    try:
        kind = pkgutil.resolve_name(WORLDS.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(
            f"experiments.{experiment}.world.name must be {', '.join(WORLDS)}, or an import path such as "
            f"my_lab.worlds:Kitchen. {name!r} gives: {error}"
        ) from error
    if not (hasattr(kind, "simulator") and hasattr(kind, "__dataclass_fields__")):
        raise ConfigError(
            f"experiments.{experiment}.world.name: {name!r} is not a dataclass with a `simulator` method."
        )
    return _validated(kind, options, ("experiments", experiment, "world"))


def _validated(kind: type[Value], values: Mapping[str, Any], place: tuple[str, ...]) -> Value:
    model: Any = create_model("Config", __config__=ConfigDict(extra="forbid"), value=(kind, ...))
    try:
        return model(value=values).value
    except ValidationError as error:
        known = {name for part in model.model_json_schema()["$defs"].values() for name in part.get("properties", ())}
        problems = [_describe(problem, place, known) for problem in error.errors()]
        raise ConfigError("\n  ".join(["The config is not valid (docs/configuration.md):", *problems])) from None


def _describe(problem: Any, place: tuple[str, ...], known: set[str]) -> str:
    path = [*place, *map(str, problem["loc"][1:])]
    where = ".".join(path)
    if problem["type"] == "missing":
        return f"{where}: is missing. Add it."
    if problem["type"] == "value_error":
        return f"{where}: {problem['ctx']['error']}."
    if problem["type"] != "unexpected_keyword_argument":
        return f"{where}: {problem['msg']} (found {problem['input']!r})."
    if path[-1] in known:
        return f"{where}: unknown key at this level. Move it to where it belongs, or remove it."
    close = difflib.get_close_matches(path[-1], known, n=1)
    return f"{where}: unknown key. " + (f"Did you mean {close[0]!r}?" if close else "Remove it.")
