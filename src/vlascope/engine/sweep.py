"""Many edits on the same frames. What an edit cannot change is computed once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from vlascope.policies.policy import Policy
from vlascope.policies.protocol import Query
from vlascope.taps.hooks import Tape


@dataclass(frozen=True)
class Swept:
    actions: np.ndarray  # [variant, query, chunk, action]
    intended: np.ndarray  # [variant, query] the mean size of the edits, relative to the activation
    landed: np.ndarray  # the same, after rounding
    strays: np.ndarray  # [variant, query]


def sweep(
    policy: Policy, variants: Sequence[Sequence[Query]], rows: int = 16, count: Callable[[int], None] = lambda _: None
) -> Swept:
    """Each variant lists the same queries, with edits and history of its own."""
    identities = {tuple((id(query.observation), query.prompt, query.noise_seed) for query in each) for each in variants}
    if len(identities) != 1:
        raise ValueError("A sweep's variants must share their observation objects, their prompts and their keys.")
    shape = policy.shape_for(min(rows, len(variants[0])), (query.prompt for query in variants[0]))
    results: list[list[tuple]] = [[] for _ in variants]
    for start in range(0, len(variants[0]), shape.rows):
        tape = Tape()
        for queries, collected in zip(variants, results, strict=True):
            response = policy.respond(queries[start : start + shape.rows], shape=shape, tape=tape)
            for actions, landings, strays in zip(response.actions, response.landings, response.strays, strict=True):
                intended, landed = np.mean([(each.intended, each.landed) for each in landings] or [(0, 0)], axis=0)
                collected.append((actions, intended, landed, strays))
            count(len(response.actions))
    return Swept(*(np.array([[row[field] for row in variant] for variant in results]) for field in range(4)))
