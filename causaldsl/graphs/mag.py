"""From a causal diagram to the maximal ancestral graph of its observed variables."""

from causaldsl.graphs.graph import Edge, Graph
from causaldsl.graphs.inducing import InducedPairs
from causaldsl.graphs.latent_projection import latent_projection
from causaldsl.graphs.marks import LINKS, Mark


def mag_of(diagram: Graph) -> Graph:
    """The MAG that has the diagram's separations, given its selection nodes.

    Richardson and Spirtes (2002), "Ancestral graph Markov models": an inducing path makes an edge,
    which has a tail at each end that is an ancestor of the other end or of a selection node.
    """
    admg = latent_projection(diagram, diagram.latent)
    induced = InducedPairs(admg)

    def mark(node: str, other: str) -> Mark:
        above = node in induced.selected or induced.ancestry.is_ancestor(node, other)
        return "tail" if above else "head"

    seen = [edge for edge in admg.edges if admg.selection.isdisjoint(edge[::2])]
    pairs = [*induced, *((a, b) for a, link, b in seen if link == "<->")]
    edges: list[Edge] = [(a, LINKS[mark(a, b), mark(b, a)], b) for a, b in pairs]
    edges += [(a, "--" if b in induced.selected else "->", b) for a, k, b in seen if k == "->"]
    return Graph("mag", diagram.observed, edges)
