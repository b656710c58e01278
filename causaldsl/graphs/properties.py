"""Yes-or-no questions about whole graphs, each with its reason."""

from collections import Counter
from dataclasses import dataclass
from typing import cast, get_args

from causaldsl.display import Displayable
from causaldsl.errors import UsageError, unknown
from causaldsl.graphs.comparison import differences, unshared_nodes
from causaldsl.graphs.equivalence import equivalence_class
from causaldsl.graphs.graph import STRUCTURAL_KINDS, Edge, Graph, GraphKind
from causaldsl.graphs.legality import (
    Flaw,
    almost_directed_cycle,
    cycle_flaw,
    edge_flaw,
    find_flaw,
    format_edge,
    head_at_undirected,
    not_maximal,
)
from causaldsl.graphs.mag import InducedPairs
from causaldsl.graphs.projection import CLASS_KINDS

KINDS: tuple[str, ...] = get_args(GraphKind)


@dataclass(frozen=True)
class Verdict(Displayable):
    """The answer to a yes-or-no question about a graph. It is true or false like a bool.

    Attributes
    ----------
    claim
        What was asked, such as "a legal MAG".
    reason
        Why the claim is false, or None if it holds.
    edges
        The edges at fault.
    """

    claim: str
    reason: str | None = None
    edges: tuple[Edge, ...] = ()

    @classmethod
    def unless(cls, flaw: Flaw | None, claim: str) -> "Verdict":
        """The claim holds if there is no flaw."""
        return cls(claim, flaw.message, flaw.edges) if flaw else cls(claim)

    def __bool__(self) -> bool:
        return self.reason is None

    def to_dict(self) -> dict[str, object]:
        """The verdict as JSON data."""
        edges = [list(edge) for edge in self.edges]
        return {"claim": self.claim, "holds": bool(self), "reason": self.reason, "edges": edges}

    def __repr__(self) -> str:
        return f"<Verdict: {self}>"


def check_well_formed(graph: Graph) -> None:
    """Refuse a hand-built graph with an unknown kind, or with unknown or repeated nodes."""
    if graph.kind not in KINDS:
        raise unknown("kind of graph", str(graph.kind), KINDS)
    for node, count in Counter(graph.nodes).items():
        if not isinstance(node, str):
            raise UsageError(f"the name of a node is a string, not {node!r}")
        if count > 1:
            raise UsageError(f"the graph lists the node '{node}' twice")
    named = graph.latent.union(graph.selection, *(edge[::2] for edge in graph.edges))
    if strays := named.difference(graph.nodes):
        raise UsageError(f"the graph uses '{min(map(str, strays))}', which is not among its nodes")
    if both := graph.latent & graph.selection:
        raise UsageError(f"'{min(both)}' cannot be both latent and a selection node")
    if (graph.latent or graph.selection) and graph.kind not in STRUCTURAL_KINDS:
        raise UsageError(f"a {graph.kind.upper()} has no latent or selection nodes")


def legality(graph: Graph, kind: str) -> Verdict:
    """Whether the nodes and edges, as drawn, make a legal graph of the kind."""
    if kind not in KINDS:
        raise unknown("kind of graph", kind, KINDS)
    drawn = Graph(cast(GraphKind, kind), graph.nodes, graph.edges)
    name = "cyclic graph" if kind == "cyclic" else kind.upper()
    return Verdict.unless(find_flaw(drawn), _as_drawn(f"a legal {name}", graph))


def ancestrality(graph: Graph) -> Verdict:
    """Whether no arrowhead points at an ancestor, or meets an undirected edge."""
    drawn = _mixed(graph, "ancestral")
    flaw = edge_flaw(drawn) or cycle_flaw(drawn) or head_at_undirected(drawn)
    flaw = flaw or almost_directed_cycle(drawn, InducedPairs(drawn).ancestry)
    return Verdict.unless(flaw, _as_drawn("ancestral", graph))


def maximality(graph: Graph) -> Verdict:
    """Whether some set separates each pair that has no edge."""
    drawn = _mixed(graph, "maximal")
    flaw = edge_flaw(drawn) or cycle_flaw(drawn) or not_maximal(drawn, InducedPairs(drawn))
    return Verdict.unless(flaw, _as_drawn("maximal", graph))


def equivalence(first: Graph, second: Graph) -> Verdict:
    """Whether two legal graphs have the same observed nodes and the same PAG."""
    claim = "Markov equivalent"
    if unshared := unshared_nodes(first, second, ("the first", "the second")):
        return Verdict(claim, unshared)
    unlike = differences(equivalence_class(first), equivalence_class(second))
    if not unlike:
        return Verdict(claim)
    mine, theirs = (format_edge(edges[0]) if edges else "no such edge" for edges in unlike[0])
    reason = f"the PAG of the first has {mine}, and that of the second has {theirs}"
    return Verdict(claim, reason, unlike[0].found + unlike[0].truth)


def _mixed(graph: Graph, quality: str) -> Graph:
    if graph.kind in (*CLASS_KINDS, "cpag"):
        kind = graph.kind.upper()
        raise UsageError(
            f"only a diagram or a MAG is {quality} or not; a {kind} stands for many graphs, "
            f"so ask whether it is a legal {kind}"
        )
    is_admg = all(link in ("->", "<->") for _, link, _ in graph.edges)
    return Graph("admg" if is_admg else "mag", graph.nodes, graph.edges)


def _as_drawn(claim: str, graph: Graph) -> str:
    if graph.latent or graph.selection:
        return f"{claim} with all of its nodes taken as observed"
    return claim
