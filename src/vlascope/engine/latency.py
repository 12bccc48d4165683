"""How long one robot waits for the policy: batch 1, with nothing else running."""

import dataclasses
import json
import time
from collections.abc import Mapping
from pathlib import Path

from vlascope.engine.loading import load_subject, provenance
from vlascope.engine.machine import Machine
from vlascope.engine.trials import Setup, Trial
from vlascope.engine.workers import Workers
from vlascope.policies.protocol import Query

WARM_UP, REPEATS = 3, 20


def measure(output: Path, setup: Setup, trials: Mapping[str, Trial], device: str, machine: Machine) -> None:
    """Save, by name, the seconds that queries of each trial's first observation took, and the steps that one gives."""
    policy = load_subject(setup.subject, device, threads=machine.cores)
    with Workers(setup.world, dataclasses.replace(machine, cores=1)) as workers:
        view = policy.checkpoint.view
        queries = {name: Query(workers.first_observation(each.key, view), each.prompt) for name, each in trials.items()}
    timings = {}
    for name, query in queries.items():
        seconds = []
        for _ in range(WARM_UP + REPEATS):
            began = time.perf_counter()
            response = policy.respond([query])
            seconds.append(time.perf_counter() - began)
        timings[name] = {
            "query_seconds": seconds[WARM_UP:],
            "steps_per_query": response.actions.shape[1],
            "hardware": provenance(setup.subject, policy)["hardware"],
        }
    output.write_text(json.dumps(timings))
