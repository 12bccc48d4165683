"""Prints docs/configuration.md from the schema. `make docs` saves it."""

import json
import pkgutil
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ConfigDict, create_model

from vlascope.workflow.config import Settings
from vlascope.workflow.validation import WORLDS

OPENING = """\
# Configuration

`config/config.yaml` is the default. Each top-level key given with `--configfile` or `--config` replaces the default
one whole, so a file with `experiments` swaps the whole study. An unknown key, a missing checkpoint or a site that the
policy lacks stops the run before any job. Name targets before either option, or Snakemake reads them as config. The
number of simulator processes is Snakemake's `--cores`, which defaults to all.

```yaml
experiments:
  drawers:
    checkpoint: mini-oft-libero-goal
    world: {name: libero, suite: libero_goal}
    tasks: [0, 3]
    studies:
      ablation: {episodes: 10, conditions: [original, blank, wrong]}
      progress:
        parts: []
        captures: [{tokens: action}, {stream: vision_dino, tokens: wrist, layers: [0, 2]}]
compute: {device: cpu}
```

This page is generated from the schema by `make docs`.
"""
TITLES = {
    "Settings": "Top level",
    "PolicySpec": "Checkpoint",
    "Origin": "Source",
    "FeedbackSettings": "Feedback",
    "Recipe": "LIBERO training",
    "CrafterRecipe": "Crafter training",
    "Libero": "LIBERO",
}
TYPES = {"string": "text", "integer": "integer", "number": "number", "boolean": "true or false"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
Schema = Mapping[str, Any]


def page() -> str:
    roots = [Settings, *map(pkgutil.resolve_name, WORLDS.values())]
    model = create_model(
        "All", __config__=ConfigDict(use_attribute_docstrings=True), **{root.__name__: (root, ...) for root in roots}
    )
    schemas = model.model_json_schema()["$defs"]
    names = dict.fromkeys(name for root in roots for name in depth_first(root.__name__, schemas))
    return "\n".join([OPENING, *(section(name, schemas[name]) for name in names)])


def depth_first(name: str, schemas: Schema) -> Iterator[str]:
    yield name
    for key in schemas[name]["properties"].values():
        for inner in schemas:
            if f'"#/$defs/{inner}"' in json.dumps(key):
                yield from depth_first(inner, schemas)


def section(name: str, schema: Schema) -> str:
    rows = [f"## {TITLES.get(name, name)}", "", "| Key | Takes | Default | Meaning |", "|---|---|---|---|"]
    for key, own in schema["properties"].items():
        default = "required" if key in schema.get("required", ()) else shown(own.get("default"))
        rows.append(f"| `{key}` | {takes(own)} | {default} | {' '.join(own['description'].split())} |")
    return "\n".join(rows) + "\n"


def takes(schema: Schema) -> str:
    if "$ref" in schema:
        title = TITLES.get(name := schema["$ref"].rpartition("/")[2], name)
        return f"[{title}](#{title.lower().replace(' ', '-')})"
    if "anyOf" in schema:
        return " or ".join(takes(each) for each in schema["anyOf"] if each.get("type") != "null")
    if "enum" in schema:
        return ", ".join(f"`{each}`" for each in schema["enum"])
    if "prefixItems" in schema:
        return f"{len(schema['prefixItems'])} {takes(schema['prefixItems'][0])}s"
    if schema["type"] == "array":
        return f"list of {takes(schema['items'])}"
    if schema["type"] == "object":
        (values,) = schema.get("patternProperties", {"": schema.get("additionalProperties")}).values()
        keys = takes(schema["propertyNames"]) if "enum" in schema.get("propertyNames", ()) else "names"
        return "mapping" if values is True else f"{keys} to {takes(values)}"
    bounds = [f"{sign} {schema[name]:,g}" for name, sign in BOUNDS.items() if name in schema]
    return f"{TYPES[schema['type']]} {', '.join(bounds)}".strip()


def shown(default: Any) -> str:
    nested = isinstance(default, dict) or (
        isinstance(default, list) and any(isinstance(each, dict) for each in default)
    )
    return "" if nested or default in (None, []) else f"`{json.dumps(default).replace(chr(34), '')}`"


if __name__ == "__main__":
    sys.stdout.buffer.write(page().encode())
