"""The workflow's rules, laid out in rows from first to last."""

import itertools
import statistics
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import networkx as nx

COLUMN, ROW = 140, 60  # pixels
Place = tuple[float, float]


@dataclass(frozen=True)
class Graph:
    rules: dict[str, Place]
    arrows: list[tuple[Place, list[Place], Place]]  # between its ends, each has a place in every row that it crosses
    width: int
    height: int


def lay_out(edges: Iterable[tuple[str, str]]) -> Graph:
    """An edge is left out where a longer way implies it."""
    direct = nx.transitive_reduction(nx.DiGraph(sorted(edges)))
    depths = {rule: depth for depth, row in enumerate(nx.topological_generations(direct)) for rule in row}
    ways = [
        [first, *((first, then, depth) for depth in range(depths[first] + 1, depths[then])), then]
        for first, then in sorted(direct.edges)
    ]
    graph = nx.DiGraph(edge for way in ways for edge in itertools.pairwise(way))
    rows = [*nx.topological_generations(graph)]
    width = COLUMN * max(map(len, rows))
    places: dict[Hashable, Place] = {}
    for depth, row in enumerate(rows):
        row.sort(key=lambda node: statistics.fmean([places[each][0] for each in graph.pred[node]] or [0]))
        places |= {node: (width * (place + 0.5) / len(row), ROW * (depth + 0.5)) for place, node in enumerate(row)}
    arrows = [(places[first], [*map(places.__getitem__, between)], places[last]) for first, *between, last in ways]
    return Graph({rule: places[rule] for rule in sorted(depths)}, arrows, width, ROW * len(rows))
