"""Many edits on the same frames. What an edit cannot change is computed once."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from vlascope.policies.policy import Policy
from vlascope.policies.protocol import Query
from vlascope.taps.hooks import Tape
from vlascope.taps.readers import MeanTap
from vlascope.taps.sites import Site


@dataclass(frozen=True)
class Swept:
    actions: np.ndarray  # [variant, query, chunk, action]
    intended: np.ndarray  # [variant, query] the mean size of the edits, relative to the activation
    landed: np.ndarray  # the same, after rounding
    strays: np.ndarray  # [variant, query]
    readings: np.ndarray  # [variant, query, reader] its weights times its site's mean
    carried: np.ndarray  # the same weights times the edits' own change, as the skip path would bring it there
    tokens: np.ndarray  # [variant, query, token]
    stated: Mapping[str, np.ndarray]  # [variant, query] what a policy that writes its reply said


def sweep(
    policy: Policy,
    variants: Sequence[Sequence[Query]],
    rows: int = 16,
    count: Callable[[int], None] = lambda _: None,
    readers: Mapping[Site, np.ndarray] | None = None,
) -> Swept:
    """Variants differ only in their edits, and in what schedules read. Readers share the edits' tokens."""
    if len({tuple(map(_shown, queries)) for queries in variants}) != 1:
        raise ValueError("A sweep's variants must share their observation objects, earlier turns, prompts and keys.")
    shape, readers = (
        policy.shape_for(min(rows, len(variants[0])), (query.prompt for query in variants[0])),
        readers or {},
    )
    results: list[list[tuple]] = [[] for _ in variants]
    for start in range(0, len(variants[0]), shape.rows):
        tape = Tape()
        for queries, collected in zip(variants, results, strict=True):
            taps = [MeanTap(site) for site in readers]
            response = policy.respond(queries[start : start + shape.rows], taps, shape, tape)
            readings = [tap.mean.cpu().numpy() @ readers[tap.site] for tap in taps]
            for row, landings in enumerate(response.landings):
                intended, landed = np.mean([(each.intended, each.landed) for each in landings] or [(0, 0)], axis=0)
                carried = [
                    sum((each.after - each.before) @ weights for each in landings) for weights in readers.values()
                ]
                own = [reading[row] for reading in readings]
                stated = {name: values[row] for name, values in response.stated.items()}
                collected.append(
                    (
                        response.actions[row],
                        intended,
                        landed,
                        response.strays[row],
                        own,
                        carried,
                        response.tokens[row],
                        stated,
                    )
                )
            count(len(response.actions))
    actions, intended, landed, strays, read, passed, tokens, said = (
        np.array([[row[field] for row in variant] for variant in results]) for field in range(8)
    )
    stated = {name: np.array([[row[name] for row in variant] for variant in said]) for name in said[0, 0]}
    return Swept(actions, intended, landed, strays, read, passed, tokens, stated)


def _shown(query: Query) -> Hashable:
    """What the policy is given, and the tape therefore stands for."""
    turns = tuple((id(turn.observation), turn.reply) for turn in query.history.turns)
    return id(query.observation), turns, query.prompt, query.noise_seed
