"""The one graph type: named nodes, and edges with a tail, an arrowhead or a circle at each end."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from causaldsl.display import Drawable
from causaldsl.errors import unknown

GraphKind: TypeAlias = Literal[
    "dag", "admg", "cpdag", "pdag", "mag", "pag", "pmg", "cyclic", "cpag"
]
Link: TypeAlias = Literal["->", "<-", "<->", "--", "o->", "<-o", "o-o", "o--", "--o"]
"""An edge as read from one of its ends: from b, the edge a -> b is the link "<-"."""
Edge: TypeAlias = tuple[str, Link, str]
Ends: TypeAlias = tuple[str, str]
Nodes: TypeAlias = frozenset[str]

REVERSED: Mapping[Link, Link] = {
    "->": "<-",
    "<-": "->",
    "<->": "<->",
    "--": "--",
    "o->": "<-o",
    "<-o": "o->",
    "o-o": "o-o",
    "o--": "--o",
    "--o": "o--",
}
DIAGRAM_KINDS = ("dag", "admg")
STRUCTURAL_KINDS = (*DIAGRAM_KINDS, "cyclic")
"""The kinds whose arrows are direct causes, so that they may have latents and equations."""
LOOP_KINDS = ("cyclic", "cpag")
PATTERN_KINDS = ("cpdag", "pdag")
NO_NODES: Nodes = frozenset()


def canonical(a: str, link: Link, b: str) -> Edge:
    """The canonical form of an edge: arrows point right, and symmetric edges are in name order."""
    if link not in REVERSED:
        raise unknown("kind of edge", str(link), REVERSED)
    backwards = link in ("<-", "<-o", "--o") or (REVERSED[link] == link and b < a)
    return (b, REVERSED[link], a) if backwards else (a, link, b)


def ends_of(edge: Edge) -> Ends:
    """An edge's pair of nodes, in order of name."""
    return min(edge[::2]), max(edge[::2])


def edges_by_pair(edges: Iterable[Edge]) -> dict[Ends, tuple[Edge, ...]]:
    """The sorted edges of each pair that has any. Only a diagram's or a cyclic graph's has more."""
    grouped: dict[Ends, tuple[Edge, ...]] = {}
    for edge in sorted(edges):
        pair = ends_of(edge)
        grouped[pair] = (*grouped.get(pair, ()), edge)
    return grouped


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Graph(Drawable):
    """An immutable mixed graph. Equality ignores the order of nodes and edges.

    Only an ADMG or a cyclic graph may join a pair twice (`a -> b` and `a <-> b`), and only those
    and a DAG have latent or selection nodes. The constructor checks nothing: see `is_legal`.

    Attributes
    ----------
    kind
        "dag", "admg", "cpdag", "pdag", "mag", "pag", "pmg" (a PAG with further marks decided),
        "cyclic" (a diagram that may have loops) or "cpag" (what some of those share).
    nodes
        The names, in the order given.
    edges
        Sorted triples such as `("a", "->", "b")`. Arrows point right.
    latent, selection
        The unmeasured nodes, and the nodes on which the rows of the data were selected.
    observed
        The other nodes.
    """

    kind: GraphKind
    nodes: tuple[str, ...]
    edges: tuple[Edge, ...]
    latent: Nodes
    selection: Nodes

    def __init__(
        self,
        kind: GraphKind,
        nodes: Iterable[str],
        edges: Iterable[Edge],
        latent: Iterable[str] = (),
        selection: Iterable[str] = (),
    ) -> None:
        vars(self).update(
            kind=kind,
            nodes=tuple(nodes),
            # Sorted, so that no search depends on the order in which edges were written.
            edges=tuple(sorted({canonical(*edge) for edge in edges})),
            latent=frozenset(latent),
            selection=frozenset(selection),
        )

    @classmethod
    def diagram(
        cls,
        nodes: Iterable[str],
        edges: Iterable[Edge],
        latent: Iterable[str] = (),
        selection: Iterable[str] = (),
    ) -> "Graph":
        """A causal diagram: an ADMG if it has a bidirected edge, otherwise a DAG."""
        edges = list(edges)
        confounded = any(link == "<->" for _, link, _ in edges)
        return cls("admg" if confounded else "dag", nodes, edges, latent, selection)

    @property
    def is_diagram(self) -> bool:
        """Whether this is one causal diagram (a DAG or an ADMG), and not a summary of many."""
        return self.kind in DIAGRAM_KINDS

    @cached_property
    def observed(self) -> tuple[str, ...]:
        """The nodes that are neither latent nor selection nodes."""
        unseen = self.latent | self.selection
        return tuple(node for node in self.nodes if node not in unseen)

    @cached_property
    def around(self) -> Mapping[str, Sequence[tuple[Link, str]]]:
        """The adjacency lists: for each node, every (link as read from it, neighbour)."""
        around: dict[str, list[tuple[Link, str]]] = {node: [] for node in self.nodes}
        for a, link, b in self.edges:
            around[a].append((link, b))
            around[b].append((REVERSED[link], a))
        return around

    def linked(self, node: str, *links: Link) -> list[str]:
        """The nodes `other` for which `node link other` is an edge, for any of the links."""
        return [other for link, other in self.around[node] if link in links]

    def parents(self, node: str) -> list[str]:
        """The nodes with a directed edge into `node`."""
        return self.linked(node, "<-")

    def children(self, node: str) -> list[str]:
        """The nodes with a directed edge from `node`."""
        return self.linked(node, "->")

    def subgraph(self, kept: Iterable[str]) -> "Graph":
        """The graph that `kept` induces."""
        kept = frozenset(kept)
        edges = [(a, link, b) for a in kept for link, b in self.around[a] if a < b and b in kept]
        return Graph(self.kind, sorted(kept), edges, self.latent & kept, self.selection & kept)

    def to_dict(self) -> dict[str, object]:
        """The graph as JSON data."""
        return {
            "kind": self.kind,
            "nodes": list(self.nodes),
            "edges": [list(edge) for edge in self.edges],
            "visible": [list(pair) for pair in visible_edges(self)],
            "latent": sorted(self.latent),
            "selection": sorted(self.selection),
        }

    def to_scm(self) -> str:
        """The graph as .scm text, which `parse` reads back unchanged."""
        return self.render("scm")

    def _identity(self) -> tuple[object, ...]:
        kind = "diagram" if self.is_diagram else self.kind
        return kind, frozenset(self.nodes), self.edges, self.latent, self.selection

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __contains__(self, node: object) -> bool:
        return node in self.around

    def __repr__(self) -> str:
        return f"<Graph {self.kind}: {len(self.nodes)} nodes, {len(self.edges)} edges>"


def visible_edges(graph: Graph) -> list[tuple[str, str]]:
    """The visible edges a -> b, sorted: those that no hidden common cause can accompany.

    By Zhang (2008), "Causal reasoning with ancestral graphs", a -> b is visible if some node that
    is not adjacent to b has an edge into a, or a collider path into a whose colliders are all
    parents of b. The notion applies only to a MAG, PAG or PMG.
    """
    if graph.kind not in ("mag", "pag", "pmg"):
        return []
    into = {node: set(graph.linked(node, "<-", "<->", "<-o")) for node in graph.nodes}
    spouses = {node: set(graph.linked(node, "<->")) for node in graph.nodes}
    visible: list[tuple[str, str]] = []
    for b in graph.nodes:
        near, parents = {other for _, other in graph.around[b]}, set(graph.parents(b))
        layer = {a for a in parents if not into[a] <= near}
        while layer:
            visible += [(a, b) for a in layer]
            parents -= layer
            layer = {c for a in layer for c in spouses[a] & parents}
    return sorted(visible)
