"""One node's edges in the latent projection, which can be too large to build."""

from causaldsl.graphs.graph import Graph, Nodes
from causaldsl.graphs.latent_projection import Margin
from causaldsl.graphs.reach import descendants


def parents_and_spouses(graph: Graph, node: str) -> tuple[Nodes, Nodes]:
    """The nodes with `->`, and those with `<->`, into a node that is not latent."""
    margin, one = Margin(graph, frozenset(graph.nodes) - graph.latent), frozenset([node])
    above = margin.with_hidden_causes(one)
    tied = (above - one).union(*(graph.linked(each, "<->") for each in above))
    below = descendants(graph, tied & graph.latent, within=graph.latent)
    return margin.parents(one), tied.union(*map(graph.children, below)) - graph.latent - one
