"""Stops a sweep whose pilot falls far below the expected success rate, as a wrongly set-up checkpoint's does."""

import json
from collections.abc import Sequence
from pathlib import Path

from vlascope.analysis.intervals import wilson
from vlascope.errors import ConfigError, GateError
from vlascope.store.episodes import EpisodeStore

TOLERANCE = 0.1  # what hardware and rendering alone may cost


def check_pilot(output: Path, policy: str, episodes: Sequence[str], expected: float, store: EpisodeStore) -> None:
    if wilson(0, len(episodes))[1] >= expected - TOLERANCE:
        raise ConfigError(
            f"A pilot of {len(episodes)} episodes could not fail against an expected success of {expected:.0%}. "
            "Raise gate.episodes, or remove the gate."
        )
    successes = sum(store.read(episode).success for episode in episodes)
    low, high = wilson(successes, len(episodes))
    if high < expected - TOLERANCE:
        raise GateError(
            f"{policy} succeeded in {successes} of {len(episodes)} pilot episodes ({low:.0%} to {high:.0%}), and "
            f"config expects {expected:.0%}. The sweep was not started. Check the suite, the cameras, the statistics "
            "and actions_per_query. To run it all the same, remove the experiment's `gate`."
        )
    output.write_text(json.dumps({"successes": successes, "episodes": len(episodes), "expected": expected}))
