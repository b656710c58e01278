"""m-separation (Richardson 2003), which is d-separation where there are only arrows."""

from collections.abc import Iterable

from causaldsl.graphs.graph import NO_NODES, Graph, Link, Nodes
from causaldsl.graphs.reach import Passes, Search

INTO_FAR_END: frozenset[Link | None] = frozenset({"->", "<->", "o->"})
INTO_NEAR_END: frozenset[Link | None] = frozenset({"<-", "<->", "<-o"})


def open_given(given: Nodes, cut_into: Nodes = NO_NODES, cut_out_of: Nodes = NO_NODES) -> Passes:
    """The rule for open walks: every collider is given, and no other node is.

    Arrowheads into `cut_into` and arrows out of `cut_out_of` count as removed.
    """

    def passes(came: Link | None, node: str, link: Link, other: str) -> bool:
        into_node = link in INTO_NEAR_END
        if came is not None and (into_node and came in INTO_FAR_END) != (node in given):
            return False
        if (into_node and node in cut_into) or (link in INTO_FAR_END and other in cut_into):
            return False
        return not ((link == "->" and node in cut_out_of) or (link == "<-" and other in cut_out_of))

    return passes


def is_separated(
    graph: Graph,
    left: Iterable[str],
    right: Nodes,
    given: Nodes = NO_NODES,
    *,
    cut_into: Nodes = NO_NODES,
    cut_out_of: Nodes = NO_NODES,
) -> bool:
    """Whether `given` blocks every path between the two sides, in a diagram or a MAG."""
    return Search(graph, left, open_given(given, cut_into, cut_out_of)).walk_to(right) is None
