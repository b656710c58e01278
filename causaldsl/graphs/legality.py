"""Whether a graph is legal for its kind and, if it is not, the cycle or path at fault."""

from collections.abc import Mapping
from dataclasses import dataclass

from causaldsl.graphs.cpdag import cpdag_of, dag_in
from causaldsl.graphs.cycles import directed_cycle
from causaldsl.graphs.graph import Edge, Graph, GraphKind, Link, canonical


@dataclass(frozen=True, slots=True)
class Flaw:
    """Why a graph is not legal, and those of its edges that are at fault."""

    message: str
    edges: tuple[Edge, ...]


_CIRCLED: tuple[Link, ...] = ("->", "<->", "--", "o->", "o-o", "o--")
_LINKS: Mapping[GraphKind, tuple[Link, ...]] = {
    "dag": ("->",),
    "admg": ("->", "<->"),
    "cpdag": ("->", "--"),
    "pdag": ("->", "--"),
    "mag": ("->", "<->", "--"),
    "pag": _CIRCLED,
    "pmg": _CIRCLED,
}


def find_flaw(graph: Graph) -> Flaw | None:
    """The first reason why the graph is not legal for its kind, or None if it is legal."""
    for edge in graph.edges:
        text = " ".join(edge)
        if edge[0] == edge[2]:
            return Flaw(f"{text} joins a variable to itself", (edge,))
        if edge[1] not in _LINKS[graph.kind]:
            return Flaw(f"a {graph.kind} cannot have the edge {text}", (edge,))
    if cycle := directed_cycle(graph):
        edges = zip(cycle.nodes, cycle.links, cycle.nodes[1:], strict=False)
        return Flaw(f"the arrows form a cycle: {cycle}", tuple(canonical(*e) for e in edges))
    if graph.kind in ("cpdag", "pdag"):
        dag = dag_in(graph)
        if dag is None:
            return Flaw("no DAG has these edges without a new collider", graph.edges)
        if graph.kind == "cpdag" and (wrong := set(graph.edges) - set(cpdag_of(dag).edges)):
            return Flaw(f"{' '.join(min(wrong))} is not as in its class", (min(wrong),))
    return None
