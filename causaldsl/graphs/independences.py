"""The conditional independences that a graph's missing edges imply."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from causaldsl.graphs.graph import Graph, Nodes
from causaldsl.graphs.projection import member_of
from causaldsl.graphs.separators import Separators


class Independence(NamedTuple):
    """x ⊥ y | given, in the selected rows if there is selection."""

    x: str
    y: str
    given: Nodes


def pairwise_independences(graph: Graph) -> Iterator[Independence | None]:
    """For each observed pair without an edge, in order: a minimal separation, or else None."""
    member, observed = member_of(graph), frozenset(graph.observed)
    adjacent = {node: {other for _, other in graph.around[node]} for node in observed}
    for x, y in combinations(sorted(observed), 2):
        if y not in adjacent[x]:
            separators = Separators(member, frozenset({x}), frozenset({y}))
            given = separators.minimal(observed, graph.selection)
            yield None if given is None else Independence(x, y, given - graph.selection)
