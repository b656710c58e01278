"""Cycles that make a graph illegal, each as a path that ends where it starts."""

from heapq import heappop, heappush

from causaldsl.graphs.graph import Graph, Link
from causaldsl.graphs.reach import Path, Search, topological_order


def directed_cycle(graph: Graph) -> Path | None:
    """A cycle of `->` edges, if there is one."""
    stuck = set(graph.nodes).difference(topological_order(graph))
    if not stuck:
        return None
    node, seen = min(stuck), set()
    while node not in seen:
        seen.add(node)
        node = min(stuck.intersection(graph.parents(node)))
    path = directed_path(graph, node, set(graph.parents(node)))
    assert path is not None
    return Path((*path.nodes, node), (*path.links, "->"))


def directed_path(graph: Graph, start: str, targets: set[str]) -> Path | None:
    """A shortest path of `->` edges to any of the targets."""
    return Search(graph, [start], lambda came, node, link, other: link == "->").walk_to(targets)


def chordless_cycle(graph: Graph, link: Link) -> Path | None:
    """A cycle of four or more edges of a symmetric `link` that no such edge cuts short.

    Maximum cardinality search: Tarjan and Yannakakis (1984, and their addendum of 1985).
    """
    adjacent = {node: set(graph.linked(node, link)) for node in graph.nodes}
    visited_neighbours = dict.fromkeys(graph.nodes, 0)
    heap = [(0, node) for node in sorted(graph.nodes)]
    rank: dict[str, int] = {}
    while heap:
        _, node = heappop(heap)
        if node in rank:
            continue
        if earlier := {other for other in adjacent[node] if other in rank}:
            last = max(earlier, key=rank.__getitem__)
            if apart := earlier - adjacent[last] - {last}:
                return _cycle_through(graph, link, last, node, min(apart))
        rank[node] = len(rank)
        for other in adjacent[node] - earlier:
            visited_neighbours[other] += 1
            heappush(heap, (-visited_neighbours[other], other))
    return None


def _cycle_through(graph: Graph, link: Link, a: str, b: str, c: str) -> Path:
    barred = {b, *graph.linked(b, link)} - {c}
    search = Search(graph, [a], lambda came, node, step, to: step == link and to not in barred)
    path = search.walk_to({c})
    assert path is not None
    return Path((b, *path.nodes, b), (link, *path.links, link))
