"""Read and steer vision-language-action policies. Each name is imported on first use, so importing this is quick."""

import importlib
from typing import Any

_HOMES = {
    **dict.fromkeys(("Add", "Clamp", "Erase", "Patch", "Shift", "Slide"), "taps.operations"),
    **dict.fromkeys(("Edit", "Feedback", "History", "Oppose", "ReadOut", "Turn", "Window"), "taps.edits"),
    **dict.fromkeys(("load_edits", "save_edits"), "store.edits"),
    **dict.fromkeys(("load_alarm", "load_probe"), "store.monitors"),
    **dict.fromkeys(("first_observation", "load_world", "roll_out"), "notebook.playing"),
    "Results": "notebook.results",
    "alarm_threshold": "analysis.conformal",
    **dict.fromkeys(("EpisodeKey", "Measure", "View"), "worlds.protocol"),
    **dict.fromkeys(("Prompt", "Response"), "policies.protocol"),
    **dict.fromkeys(("Site", "Stream"), "taps.sites"),
    "as_queries": "policies.policy",
    "sweep": "engine.sweep",
    "EpisodeStore": "store.episodes",
    "fit_probe": "analysis.probes",
    "intrinsic_dimension": "analysis.dimension",
    "load_policy": "policies.policy",
    "wilson": "analysis.intervals",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
