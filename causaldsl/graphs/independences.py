"""Separations in a graph of any kind: one that is asked about, and one for each missing edge."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import NamedTuple

from causaldsl.display import Displayable
from causaldsl.graphs.graph import Graph, Link, Nodes
from causaldsl.graphs.loops import sigma_open
from causaldsl.graphs.projection import member_of, path_data
from causaldsl.graphs.reach import Path, WalkSearch, ancestors
from causaldsl.graphs.separation import HEAD_AT_FAR_END, HEAD_AT_NEAR_END, Separators


@dataclass(frozen=True)
class SeparationTest(Displayable):
    """Whether two sets are m-separated or, with loops, σ-separated. It acts as a bool.

    Attributes
    ----------
    x, y, given
        The two sets, and the conditioning set.
    selection
        The selection nodes, which are conditioned on too.
    path
        A shortest m-connecting path, or None if the sets are separated.
    """

    x: Nodes
    y: Nodes
    given: Nodes
    selection: Nodes
    path: Path | None

    def __bool__(self) -> bool:
        return self.path is None

    def to_dict(self) -> dict[str, object]:
        """The answer as JSON data."""
        sets = {key: sorted(getattr(self, key)) for key in ("x", "y", "given", "selection")}
        return {"separated": bool(self), **sets, "path": self.path and path_data(self.path)}

    def __repr__(self) -> str:
        return "<SeparationTest: True>" if self else f"<SeparationTest: False, {self.path}>"


def open_path(graph: Graph, x: Nodes, y: Nodes, given: Nodes) -> Path | None:
    """A shortest m-connecting path between disjoint sets of a legal graph, with its own marks.

    A shortest such path in a member of a class is of definite status in the class. Among those of
    that length is one whose colliders are ancestors of `given` in the class too (Zhang 2006,
    "Causal inference and reasoning in causally insufficient systems").
    """
    if graph.kind == "cyclic":
        return WalkSearch(graph, x, sigma_open(graph, given, ancestors(graph, given))).walk_to(y)
    member = member_of(graph)
    path = _shortest(member, x, y, given, ancestors(member, given))
    if path is None or member is graph:
        return path
    definite = _shortest(member, x, y, given, ancestors(graph, given))
    nodes = (definite if definite and len(definite.links) == len(path.links) else path).nodes
    steps = pairwise(nodes)
    return Path(nodes, tuple(k for a, b in steps for k, other in graph.around[a] if other == b))


def _shortest(graph: Graph, x: Nodes, y: Nodes, given: Nodes, opened: Nodes) -> Path | None:
    """A shortest path whose colliders are in `opened`, and whose non-colliders are not given."""

    def passes(came: Link | None, node: str, link: Link, other: str) -> bool:
        if came in HEAD_AT_FAR_END and link in HEAD_AT_NEAR_END:
            return node in opened
        return node not in given

    return WalkSearch(graph, x, passes).walk_to(y)


class ImpliedIndependence(NamedTuple):
    """x ⊥ y | given, in the selected rows if there is selection."""

    x: str
    y: str
    given: Nodes


def pairwise_independences(graph: Graph) -> Iterator[ImpliedIndependence | None]:
    """For each non-adjacent observed pair: a minimal separation, or None if none exists."""
    member, observed = member_of(graph), frozenset(graph.observed)
    adjacent = {node: {other for _, other in graph.around[node]} for node in observed}
    for x, y in combinations(sorted(observed), 2):
        if y not in adjacent[x]:
            separators = Separators(member, frozenset({x}), frozenset({y}))
            given = separators.minimal(observed, graph.selection)
            yield None if given is None else ImpliedIndependence(x, y, given - graph.selection)
