"""The comment that gives an edge's share of resamples: `a -> b  # stability 97%`."""

import re

from causaldsl.graphs.graph import Edge, Graph
from causaldsl.ir.indices import with_bare_indices
from causaldsl.language.printer import print_edge

_OPENING = "# stability "
_SHARE = re.compile(r"(100|\d\d?)%")


def edge_text(edge: Edge) -> str:
    """An edge as the printer writes it."""
    return print_edge(*edge)


def stability_comment(share: float) -> str:
    """What follows the edge on its line."""
    return f"  {_OPENING}{share:.0%}"


def read_stability(text: str, graph: Graph) -> tuple[tuple[Edge, float], ...]:
    """The share of each edge that has such a comment in the text."""
    if _OPENING not in text:
        return ()
    edges = {edge_text(edge): edge for edge in graph.edges}
    edges |= {with_bare_indices(written): edge for written, edge in edges.items()}
    parts = (line.rpartition(_OPENING) for line in text.splitlines())
    return tuple(
        (edges[before.strip()], int(share[1]) / 100)
        for before, _, after in parts
        if before.strip() in edges and (share := _SHARE.match(after))
    )
