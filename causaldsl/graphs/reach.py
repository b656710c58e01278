"""Traversals of a graph: reachability, ancestors, districts, topological orders and cycles.

A mutilated graph is never copied. The search is given a rule that vetoes the removed edges.
"""

from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from math import inf
from typing import TypeAlias, TypeVar

from causaldsl.errors import UsageError
from causaldsl.graphs.graph import NO_NODES, Graph, Link, Nodes

Item = TypeVar("Item")
Arrival: TypeAlias = tuple[Link | None, str]
"""A node, and the link by which a walk came to it: None where the walk starts."""
StepRule: TypeAlias = Callable[[Link | None, str, Link, str], bool]
"""rule(came, node, link, other): whether a walk that reached `node` by `came` may go on."""


@dataclass(frozen=True, slots=True)
class Path:
    """A path or walk. `links[i]` is the edge from `nodes[i]` to `nodes[i + 1]`."""

    nodes: tuple[str, ...]
    links: tuple[Link, ...]

    def without_loops(self) -> "Path":
        """The walk with its loops removed. If it is m-connecting given a set, so is the result."""
        last = {node: place for place, node in enumerate(self.nodes)}
        places = [last[self.nodes[0]]]
        while places[-1] < len(self.links):
            places.append(last[self.nodes[places[-1] + 1]])
        nodes = tuple(self.nodes[place] for place in places)
        return Path(nodes, tuple(self.links[place] for place in places[:-1]))

    def __str__(self) -> str:
        steps = (f" {link} {node}" for link, node in zip(self.links, self.nodes[1:], strict=True))
        return self.nodes[0] + "".join(steps)


class WalkSearch:
    """A breadth-first search over the walks that a rule allows, in time linear in the edges.

    A state is a node and the kind of edge by which it was reached. So the rule sees two consecutive
    edges, which is enough for separation, adjustment and their relatives (Wienöbst, Weichwald and
    Henckel 2025, "Linear-time primitives for algorithm development in graphical causal inference").
    """

    def __init__(self, graph: Graph, starts: Iterable[str], passes: StepRule) -> None:
        self._graph, self._passes = graph, passes
        self._came_from: dict[Arrival, Arrival | None] = {(None, s): None for s in sorted(starts)}

    def arrivals(self) -> Iterator[Arrival]:
        """Each reachable state, nearest first. A search can be run only once."""
        around, passes, came_from = self._graph.around, self._passes, self._came_from
        queue = list(came_from)
        for arrival in queue:
            yield arrival
            came, node = arrival
            for step in around[node]:
                if step not in came_from and passes(came, node, *step):
                    came_from[step] = arrival
                    queue.append(step)

    def reached(self) -> Nodes:
        """Every node on such a walk, the starts included."""
        return frozenset(node for _, node in self.arrivals())

    def walk_to(self, targets: Container[str]) -> Path | None:
        """A shortest such walk to any of the targets."""
        last = next((arrival for arrival in self.arrivals() if arrival[1] in targets), None)
        trail = []
        while last is not None:
            trail.append(last)
            last = self._came_from[last]
        trail.reverse()
        links = tuple(link for link, _ in trail if link is not None)
        return Path(tuple(node for _, node in trail), links) if trail else None


def reachable(starts: Iterable[Item], following: Callable[[Item], Iterable[Item]]) -> set[Item]:
    """The transitive closure of the starts under `following`, for items of any type."""
    seen = set(starts)
    stack = list(seen)
    while stack:
        new = set(following(stack.pop())) - seen
        seen |= new
        stack += new
    return seen


def strong_components(parents: Mapping[Item, Iterable[Item]]) -> list[list[Item]]:
    """The strongly connected components of items of any type, causes first (Tarjan 1972)."""
    low: dict[Item, float] = {}
    found, open_items = list[list[Item]](), list[Item]()
    for root in parents:
        calls = [] if root in low else [(root, len(open_items), iter(parents[root]))]
        while calls:
            item, place, rest = calls[-1]
            if item not in low:
                low[item] = place
                open_items.append(item)
            for parent in rest:
                if parent not in low:
                    calls.append((parent, len(open_items), iter(parents.get(parent, ()))))
                    break
                low[item] = min(low[item], low[parent])
            else:
                calls.pop()
                if low[item] == place:
                    found.append(open_items[place:])
                    low |= dict.fromkeys(found[-1], inf)
                    del open_items[place:]
                else:
                    low[calls[-1][0]] = min(low[calls[-1][0]], low[item])
    return found


def closure(
    graph: Graph,
    starts: Iterable[str],
    links: tuple[Link, ...],
    *,
    within: Container[str] | None = None,
    avoiding: Container[str] = NO_NODES,
) -> Nodes:
    """The starts and the nodes that they reach by edges of the kinds in `links`.

    A path stays `within` the given nodes and does not enter those to `avoiding`. The starts are
    exempt from both.
    """
    around, seen = graph.around, set(starts)
    allowed = around if within is None else within
    stack = list(seen)
    while stack:
        for link, other in around[stack.pop()]:
            if link in links and other not in seen and other in allowed and other not in avoiding:
                seen.add(other)
                stack.append(other)
    return frozenset(seen)


def ancestors(
    graph: Graph,
    nodes: Iterable[str],
    *,
    within: Container[str] | None = None,
    avoiding: Container[str] = NO_NODES,
) -> Nodes:
    """An(nodes): the nodes themselves and all that have a directed path to them."""
    return closure(graph, nodes, ("<-",), within=within, avoiding=avoiding)


def descendants(
    graph: Graph,
    nodes: Iterable[str],
    *,
    within: Container[str] | None = None,
    avoiding: Container[str] = NO_NODES,
) -> Nodes:
    """De(nodes): the nodes themselves and all that they have a directed path to."""
    return closure(graph, nodes, ("->",), within=within, avoiding=avoiding)


def district(graph: Graph, nodes: Iterable[str], within: Container[str] | None = None) -> Nodes:
    """The union of the nodes' districts (c-components): all that bidirected paths reach."""
    return closure(graph, nodes, ("<->",), within=within)


def districts(graph: Graph, within: Nodes) -> list[Nodes]:
    """The districts (c-components) of the subgraph on `within`, in order of their first names."""
    found: list[Nodes] = []
    seen: set[str] = set()
    for node in sorted(within):
        if node not in seen:
            found.append(district(graph, [node], within))
            seen |= found[-1]
    return found


def topological_order(graph: Graph, within: Iterable[str] | None = None) -> list[str]:
    """The nodes, or those `within`, with parents before children and ties broken by name.

    Raises a UsageError if they have a directed cycle.
    """
    nodes = set(graph.nodes if within is None else within)
    order = _acyclic_prefix(graph, nodes)
    if len(order) < len(nodes):
        cycle = _cycle_among(graph, nodes.difference(order))
        raise UsageError(f"the arrows form a cycle: {cycle}")
    return order


def _acyclic_prefix(graph: Graph, nodes: Set[str]) -> list[str]:
    """Kahn's algorithm. The nodes on or below a directed cycle are left out."""
    in_degree = {node: sum(parent in nodes for parent in graph.parents(node)) for node in nodes}
    ready = [node for node, count in in_degree.items() if count == 0]
    heapify(ready)
    order = []
    while ready:
        order.append(heappop(ready))
        for child in graph.children(order[-1]):
            if child in in_degree:
                in_degree[child] -= 1
                if in_degree[child] == 0:
                    heappush(ready, child)
    return order


def directed_cycle(graph: Graph) -> Path | None:
    """A cycle of `->` edges, as a path that ends where it starts, if there is one."""
    nodes = set(graph.nodes)
    unordered = nodes.difference(_acyclic_prefix(graph, nodes))
    return _cycle_among(graph, unordered) if unordered else None


def _cycle_among(graph: Graph, nodes: set[str]) -> Path:
    """A directed cycle, given nodes that each have a parent among them."""
    node, seen = min(nodes), set()
    while node not in seen:
        seen.add(node)
        node = min(nodes.intersection(graph.parents(node)))
    path = directed_path(graph, node, set(graph.parents(node)))
    assert path is not None
    return Path((*path.nodes, node), (*path.links, "->"))


def nearest_first(graph: Graph, starts: Iterable[str]) -> list[str]:
    """The starts and the nodes connected to them by edges of any kind, in order of distance."""
    arrivals = WalkSearch(graph, starts, lambda *step: True).arrivals()
    return list(dict.fromkeys(node for _, node in arrivals))


def directed_path(graph: Graph, start: str, targets: set[str]) -> Path | None:
    """A shortest path of `->` edges to any of the targets."""
    return WalkSearch(graph, [start], lambda came, node, link, other: link == "->").walk_to(targets)


def chordless_cycle(graph: Graph, link: Link) -> Path | None:
    """A chordless cycle of four or more edges of a symmetric `link`; None if those are chordal.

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
    """A chordless cycle through a, b and c, where a and c are non-adjacent neighbours of b."""
    barred = {b, *graph.linked(b, link)} - {c}
    search = WalkSearch(graph, [a], lambda came, node, step, to: step == link and to not in barred)
    path = search.walk_to({c})
    assert path is not None
    return Path((b, *path.nodes, b), (link, *path.links, link))


def peel(adjacent: dict[str, set[str]], can_go: Callable[[str], bool]) -> list[str]:
    """A greedy elimination order: remove nodes from `adjacent`, in place, while any `can_go`.

    A node is tested again only when it has lost a neighbour. Ties go by name, last first.
    """
    gone = []
    queue = deque(sorted(adjacent, reverse=True))
    queued = set(queue)
    while queue:
        node = queue.popleft()
        queued.remove(node)
        if can_go(node):
            gone.append(node)
            near = adjacent.pop(node)
            for other in near:
                adjacent[other].remove(node)
            queue.extend(sorted(near - queued))
            queued |= near
    return gone


class BitIndex:
    """Gives each node a bit, in the order given, so that a set of nodes is one integer."""

    def __init__(self, nodes: Iterable[str]) -> None:
        self.nodes = list(nodes)
        self.place = {node: i for i, node in enumerate(self.nodes)}

    def of(self, nodes: Iterable[str]) -> int:
        """The set of those of the nodes that have a bit."""
        bits = 0
        for node in nodes:
            if node in self.place:
                bits |= 1 << self.place[node]
        return bits

    def has(self, bits: int, node: str) -> bool:
        """Whether the node is in the set."""
        return bool(bits >> self.place[node] & 1)

    def members(self, bits: int) -> Iterator[str]:
        """The nodes in the set."""
        while bits:
            highest = bits.bit_length() - 1
            yield self.nodes[highest]
            bits ^= 1 << highest


class Ancestry(BitIndex):
    """The ancestor relation `among` some nodes of an acyclic graph, as bit sets.

    Bits are in topological order. `below[v]` is the set of v's proper descendants.
    """

    def __init__(self, graph: Graph, among: Container[str]) -> None:
        order = topological_order(graph)
        super().__init__(node for node in order if node in among)
        self.below: dict[str, int] = {}
        for node in reversed(order):
            children = graph.children(node)
            self.below[node] = self.of(children)
            for child in children:
                self.below[node] |= self.below[child]

    def is_ancestor(self, a: str, b: str) -> bool:
        """Whether a directed path of one edge or more leads from a to b."""
        return self.has(self.below[a], b)
