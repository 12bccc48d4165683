"""Reads config against its schema, and says what to mend."""

import difflib
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ConfigDict, ValidationError, create_model

from vlascope.errors import ConfigError
from vlascope.workflow.config import Settings
from vlascope.worlds.protocol import World

WORLDS = {
    "libero": "vlascope.worlds.libero.world:Libero",
    "crafter": "vlascope.worlds.crafter.world:Crafter",
    "minestudio": "vlascope.worlds.minestudio.world:MineStudio",
}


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


def build_world(settings: Mapping[str, Any], place: tuple[str, ...]) -> World:
    options, where = dict(settings), ".".join(place)
    name = str(options.pop("name", ""))
    try:
        kind = pkgutil.resolve_name(WORLDS.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(
            f"{where}.name must be {', '.join(WORLDS)}, or an import path such as "
            f"my_lab.worlds:Kitchen. {name!r} gives: {error}"
        ) from error
    if not (hasattr(kind, "simulator") and hasattr(kind, "__dataclass_fields__")):
        raise ConfigError(f"{where}.name: {name!r} is not a dataclass with a `simulator` method.")
    return _validated(kind, options, place)


def _validated[Value](kind: type[Value], values: Mapping[str, Any], place: tuple[str, ...]) -> Value:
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
