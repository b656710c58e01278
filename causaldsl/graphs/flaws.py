"""Flaws that can be read off a graph's edges, whatever its circles turn out to be."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from causaldsl.graphs.bits import Ancestry
from causaldsl.graphs.cycles import directed_cycle, directed_path
from causaldsl.graphs.graph import Edge, Graph, GraphKind, Link, canonical
from causaldsl.graphs.inducing import InducedPairs, inducing_path
from causaldsl.graphs.reach import Path

_ALL_LINKS: tuple[Link, ...] = ("->", "<->", "--", "o->", "o-o", "o--")
_ALLOWED: Mapping[GraphKind, tuple[Link, ...]] = {
    "dag": ("->",),
    "admg": ("->", "<->"),
    "cpdag": ("->", "--"),
    "pdag": ("->", "--"),
    "mag": ("->", "<->", "--"),
    "pag": _ALL_LINKS,
    "pmg": _ALL_LINKS,
}


@dataclass(frozen=True, slots=True)
class Flaw:
    """Why a graph is not legal, and those of its edges that are at fault."""

    message: str
    edges: tuple[Edge, ...]

    @classmethod
    def along(cls, path: Path, message: str) -> "Flaw":
        """A flaw for which all of a path is at fault."""
        steps = zip(path.nodes, path.links, path.nodes[1:], strict=False)
        return cls(message, tuple(canonical(*step) for step in steps))

    def as_written(self, graph: Graph, preface: str) -> "Flaw":
        """A flaw of some orientation of the graph, laid at the door of the graph's own edges."""
        return Flaw(preface + self.message, edges_between(graph, (e[::2] for e in self.edges)))


def edges_between(graph: Graph, pairs: Iterable[tuple[str, str]]) -> tuple[Edge, ...]:
    """The graph's edges on those pairs of nodes."""
    wanted = set(map(frozenset, pairs))
    return tuple(edge for edge in graph.edges if frozenset(edge[::2]) in wanted)


def show(edge: Edge) -> str:
    """An edge as users write it."""
    return " ".join(edge)


def edge_flaw(graph: Graph) -> Flaw | None:
    """A self-loop, an edge that the kind does not have, or a second edge on a pair."""
    kind, allowed = graph.kind.upper(), _ALLOWED[graph.kind]
    first: dict[frozenset[str], Edge] = {}
    for edge in graph.edges:
        a, link, b = edge
        if a == b:
            return Flaw(f"{show(edge)} joins a variable to itself", (edge,))
        if link not in allowed:
            return Flaw(f"{show(edge)} is not allowed: {_edges_of_kind(graph)}", (edge,))
        # In a diagram the only illegal pair of edges is a cycle, and is shown as one.
        if not graph.is_diagram and (other := first.setdefault(frozenset((a, b)), edge)) != edge:
            twice = f"{show(other)} and {show(edge)} join the same two variables"
            return Flaw(f"{twice}, which a {kind} does with one edge at most", (other, edge))
    return None


def _edges_of_kind(graph: Graph) -> str:
    name = "an ADMG" if graph.kind == "admg" else f"a {graph.kind.upper()}"
    return f"the edges of {name} are {', '.join(_ALLOWED[graph.kind])}"


def cycle_flaw(graph: Graph) -> Flaw | None:
    """A directed cycle."""
    cycle = directed_cycle(graph)
    return Flaw.along(cycle, f"the arrows form a cycle: {cycle}") if cycle else None


def mag_flaw(graph: Graph) -> Flaw | None:
    """What keeps the edges without circles from being part of a maximal ancestral graph."""
    flaw = cycle_flaw(graph) or head_at_undirected(graph)
    if flaw:
        return flaw
    induced = InducedPairs(graph)
    return almost_directed_cycle(graph, induced.ancestry) or not_maximal(graph, induced)


def head_at_undirected(graph: Graph) -> Flaw | None:
    """An arrowhead at an end of an undirected edge."""
    for b in sorted({node for edge in graph.edges if edge[1] == "--" for node in edge[::2]}):
        for link, c in graph.around[b]:
            if link in ("<-", "<->", "<-o"):
                path = Path((graph.linked(b, "--")[0], b, c), ("--", link))
                return Flaw.along(path, f"an arrowhead meets an undirected edge: {path}")
    return None


def almost_directed_cycle(graph: Graph, ancestry: Ancestry) -> Flaw | None:
    """A bidirected edge between a node and one of its ancestors."""
    for a in ancestry.nodes:
        for b in graph.linked(a, "<->"):
            if ancestry.is_ancestor(a, b) and (path := directed_path(graph, a, {b})):
                cycle = Path((*path.nodes, a), (*path.links, "<->"))
                message = f"{a} <-> {b} says that {a} is no ancestor of {b}, but it is: {cycle}"
                return Flaw.along(cycle, message)
    return None


def not_maximal(graph: Graph, induced: InducedPairs) -> Flaw | None:
    """An inducing path between two nodes that are not adjacent."""
    for a, b in map(sorted, induced):
        if path := inducing_path(graph, a, b):
            why = f"nothing blocks the inducing path {path}"
            return Flaw.along(path, f"{a} and {b} must be adjacent, since {why}")
    return None
