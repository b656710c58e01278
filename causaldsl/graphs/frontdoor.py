"""Front-door sets (Pearl 1995), found as in Jeong, Tian and Bareinboim 2022."""

from causaldsl.graphs.graph import NO_NODES, Graph, Link, Nodes
from causaldsl.graphs.reach import Search, ancestors
from causaldsl.graphs.separation import open_given
from causaldsl.graphs.subsets import shrink


def largest_frontdoor_set(graph: Graph, x: Nodes, y: Nodes, allowed: Nodes) -> Nodes | None:
    """The union of all front-door sets within `allowed`, which is one itself."""
    behind_x = Search(graph, x, open_given(NO_NODES, cut_out_of=x)).reached()
    mediators = allowed - behind_x - y
    while confounded := mediators & _back_doors(graph, x, y, mediators):
        mediators -= confounded
    return None if x & ancestors(graph, y, avoiding=mediators) else mediators


def minimal_frontdoor_set(graph: Graph, x: Nodes, y: Nodes, allowed: Nodes) -> Nodes | None:
    """A front-door set within `allowed` that has no smaller one inside it."""
    largest = largest_frontdoor_set(graph, x, y, allowed)
    if largest is None:
        return None
    return shrink(
        sorted(largest), lambda rest: largest_frontdoor_set(graph, x, y, rest) is not None
    )


def _back_doors(graph: Graph, x: Nodes, y: Nodes, mediators: Nodes) -> Nodes:
    """What y reaches given x. A mediator that is reached is lost, so the walk goes on past it."""
    is_open = open_given(x)

    def passes(came: Link | None, node: str, link: Link, other: str) -> bool:
        return not (link == "<-" and other in mediators) and is_open(came, node, link, other)

    return Search(graph, y, passes).reached()
