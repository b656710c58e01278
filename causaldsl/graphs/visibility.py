"""Visible edges: the arrows of a MAG or PAG that no hidden common cause can accompany."""

from causaldsl.graphs.graph import Graph


def visible_edges(graph: Graph) -> list[tuple[str, str]]:
    """Each (a, b), in order, for which a -> b is visible. Only a MAG, PAG or PMG has any.

    Zhang (2008), "Causal reasoning with ancestral graphs": an edge into a, or a collider path
    into a through parents of b, comes from a node that is not adjacent to b.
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
