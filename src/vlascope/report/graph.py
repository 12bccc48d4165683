"""The workflow's rules, laid out in rows from first to last."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass

import networkx as nx

COLUMN, ROW = 150, 64  # pixels


@dataclass(frozen=True)
class Graph:
    places: dict[str, tuple[float, float]]  # each rule's centre
    edges: list[tuple[str, str]]
    width: int
    height: int


def lay_out(edges: Iterable[tuple[str, str]]) -> Graph:
    """An edge is left out where a longer way implies it."""
    graph = nx.transitive_reduction(nx.DiGraph(sorted(edges)))
    rows = [*nx.topological_generations(graph)]
    width = COLUMN * max(map(len, rows))
    places: dict[str, tuple[float, float]] = {}

    def under_its_inputs(rule: str) -> tuple[float, str]:
        return statistics.fmean([places[each][0] for each in graph.pred[rule]] or [0]), rule

    for depth, row in enumerate(rows):
        row.sort(key=under_its_inputs)
        places |= {rule: (width * (place + 0.5) / len(row), ROW * (depth + 0.5)) for place, rule in enumerate(row)}
    return Graph(places, sorted(graph.edges), width, ROW * len(rows))
