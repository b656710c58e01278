"""The latent projection (Verma and Pearl 1990): what a diagram says about some of its nodes."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

from causaldsl.graphs.graph import Edge, Graph, Link, Nodes
from causaldsl.graphs.reach import Path, WalkSearch, ancestors, descendants
from causaldsl.graphs.separation import HEAD_AT_FAR_END, HEAD_AT_NEAR_END


def latent_projection(graph: Graph, hidden: Nodes | None = None) -> Graph:
    """The ADMG over the nodes that are not `hidden` (by default: not latent), or the cyclic graph.

    It has a -> b for each directed path from a to b through hidden nodes, and a <-> b for each path
    through hidden non-colliders with an arrowhead at both ends.
    """
    hidden = graph.latent if hidden is None else hidden
    kept = [node for node in graph.nodes if node not in hidden]
    # An edge into a hidden node leads on to the kept nodes that hidden paths reach from there.
    leads_to: dict[str, list[str]] = {node: [] for node in hidden}
    edges: list[Edge] = []
    for node in kept:
        above = ancestors(graph, [node], within=hidden)
        for source in above:
            leads_to.setdefault(source, []).append(node)
            edges += [(p, "->", node) for p in graph.parents(source) if p not in hidden]
    is_cyclic = graph.kind == "cyclic"
    if is_cyclic:  # Feedback through hidden nodes alone is solved away.
        edges = [edge for edge in edges if edge[0] != edge[2]]
    for node in hidden:
        if is_cyclic or not hidden.intersection(graph.parents(node)):
            edges += [(a, "<->", b) for a, b in combinations(leads_to[node], 2)]
    for first, link, second in graph.edges:
        if link == "<->":
            edges += [(a, link, b) for a, b in product(leads_to[first], leads_to[second]) if a != b]
    return Graph(
        "cyclic" if is_cyclic else "admg",
        kept,
        edges,
        graph.latent - hidden,
        graph.selection - hidden,
    )


def hidden_path(graph: Graph, edge: Edge, hidden: Nodes) -> Path | None:
    """A shortest path through hidden nodes that projects to the edge, which is -> or <->."""
    start, projected, end = edge

    def passes(came: Link | None, node: str, link: Link, other: str) -> bool:
        if came is None:
            onward = link == "->" if projected == "->" else link in HEAD_AT_NEAR_END
        else:
            onward = link == "->" or came not in HEAD_AT_FAR_END
        return onward and (other in hidden or (other == end and link in HEAD_AT_FAR_END))

    return WalkSearch(graph, [start], passes).walk_to({end})


def reached_through_latents(graph: Graph, nodes: Nodes) -> Nodes:
    """The nodes, with each latent replaced by the first non-latent nodes that it reaches."""
    hidden = descendants(graph, nodes & graph.latent, within=graph.latent)
    children = (child for node in hidden for child in graph.children(node))
    return frozenset(node for node in (*nodes, *children) if node in graph) - graph.latent


@dataclass(frozen=True)
class MarginalGraph:
    """The latent projection onto `visible`, read off the diagram without building it.

    A latent with k children would otherwise cost k² bidirected edges.
    """

    graph: Graph
    visible: Nodes

    @cached_property
    def hidden(self) -> Nodes:
        """Every other node of the diagram."""
        return frozenset(self.graph.nodes) - self.visible

    def with_hidden_causes(self, nodes: Nodes) -> Nodes:
        """The nodes, and the hidden ones that reach them through hidden nodes alone."""
        return ancestors(self.graph, nodes, within=self.hidden)

    def parents(self, nodes: Nodes) -> Nodes:
        """Pa(nodes) in the projection, without the nodes themselves."""
        above = self.with_hidden_causes(nodes)
        return frozenset(p for node in above for p in self.graph.parents(node)) - above

    def ancestors(self, nodes: Iterable[str], within: Nodes) -> Nodes:
        """The ancestors of the nodes in the subgraph on `within`."""
        return ancestors(self.graph, nodes, within=_Either(within, self.hidden)) & self.visible

    def districts(self, within: Nodes, meeting: Nodes | None = None) -> list[Nodes]:
        """The districts of the subgraph on `within`: all, or those with a node of `meeting`."""
        region, hidden = self.with_hidden_causes(within), self.hidden

        def confounds(came: Link | None, node: str, link: Link, other: str) -> bool:
            shared = link == "<->" or (node if link == "->" else other) in hidden
            return shared and other in region

        found: list[Nodes] = []
        seen: set[str] = set()
        for node in sorted(within if meeting is None else meeting):
            if node not in seen:
                found.append(WalkSearch(self.graph, [node], confounds).reached() & within)
                seen |= found[-1]
        return found


@dataclass(frozen=True, slots=True)
class _Either:
    """The union of two sets, for membership tests that should not pay to build it."""

    first: Nodes
    second: Nodes

    def __contains__(self, node: object) -> bool:
        return node in self.first or node in self.second
