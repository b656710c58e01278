"""Separation in any kind of graph, with an open path as the reason where it fails."""

from dataclasses import dataclass
from itertools import pairwise

from causaldsl.display import Displayable
from causaldsl.graphs.graph import Graph, Link, Nodes
from causaldsl.graphs.projection import member_of, path_data
from causaldsl.graphs.reach import Path, Search, ancestors
from causaldsl.graphs.separation import INTO_FAR_END, INTO_NEAR_END


@dataclass(frozen=True)
class SeparationTest(Displayable):
    """True if `given` and `selection` separate `x` from `y`; otherwise `path` is open."""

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
        return f"<SeparationTest: {True if self else f'False, {self.path}'}>"


def open_path(graph: Graph, x: Nodes, y: Nodes, given: Nodes) -> Path | None:
    """A shortest m-connecting path between disjoint sets of a legal graph, with its own marks.

    A shortest one in a member of a class is of definite status in the class, and one of that
    length has colliders that are ancestors of `given` in the class too (Zhang 2006, "Causal
    inference and reasoning in causally insufficient systems").
    """
    member = member_of(graph)
    path = _shortest(member, x, y, given, ancestors(member, given))
    if path is None or member is graph:
        return path
    definite = _shortest(member, x, y, given, ancestors(graph, given))
    nodes = (definite if definite and len(definite.links) == len(path.links) else path).nodes
    steps = pairwise(nodes)
    return Path(nodes, tuple(k for a, b in steps for k, other in graph.around[a] if other == b))


def _shortest(graph: Graph, x: Nodes, y: Nodes, given: Nodes, opened: Nodes) -> Path | None:
    """Ancestors of `given` pass as colliders, so a shortest walk has no need to repeat a node."""

    def passes(came: Link | None, node: str, link: Link, other: str) -> bool:
        if came in INTO_FAR_END and link in INTO_NEAR_END:
            return node in opened
        return node not in given

    return Search(graph, x, passes).walk_to(y)
