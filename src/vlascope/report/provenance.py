"""What an experiment's results were made with, from their receipts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any


def summarise(receipts: Iterable[Mapping[str, Any]]) -> dict[str, list[str]]:
    """Every value that each fact took, so that a mix of machines or versions shows."""
    facts: dict[str, set[str]] = defaultdict(set)
    for receipt in receipts:
        facts["Libraries"] |= _versions(receipt["libraries"])
        for origin in receipt["origins"]:
            for name, values in _facts_of(origin).items():
                facts[name] |= values
    return {name: sorted(values) for name, values in sorted(facts.items()) if values}


def _facts_of(origin: Mapping[str, Any]) -> dict[str, set[str]]:
    facts = {"Libraries": _versions(origin.get("libraries", {})), "Simulator": _versions(origin.get("simulator", {}))}
    facts |= {name.capitalize(): {origin[name]} for name in ("hardware", "renderer") if name in origin}
    if "checkpoint" in origin:
        weights = f"revision {origin['revision']}" if origin["revision"] else f"digest {origin['weights']}"
        weights = "random weights" if origin["untrained"] else weights
        facts["Checkpoints"] = {f"{origin['checkpoint']} ({weights}, {origin['dtype']})"}
    if "batch_shape" in origin:
        view = origin["view"]
        facts["Frames"] = {f"{' and '.join(view['cameras'])} at {view['size']} px, {view['quality']} quality"}
        facts["Rollout batch"] = {"{} rows of {} prompt tokens".format(*origin["batch_shape"])}
        facts["Step limit"] = {str(origin["step_limit"])}
    return facts


def _versions(libraries: Mapping[str, str]) -> set[str]:
    return {f"{name} {version}" for name, version in libraries.items()}
