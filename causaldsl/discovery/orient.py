"""From verdicts on unshielded triples, which may contradict each other, to one DAG."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from causaldsl.discovery.independence import Batch
from causaldsl.discovery.result import Conflict
from causaldsl.discovery.triples import Triples, look_up, strongest_first
from causaldsl.graphs.cpdag import sinks_first
from causaldsl.graphs.graph import Edge, Graph
from causaldsl.graphs.reach import closure


def orient(
    names: Sequence[str], neighbours: Batch, triples: Triples
) -> tuple[list[Edge], tuple[Conflict, ...]]:
    """The edges of a DAG that keeps the better-supported verdicts, and those that it overrules.

    Colliders go first, and then non-colliders carry their arrows on. If some DAG on the skeleton
    agrees with every verdict, this one does.
    """
    arrows = _Arrows(len(names))
    paths = np.stack([triples.left, triples.middle, triples.right])
    found = zip(*paths[:, triples.collider].tolist(), strict=True)
    dropped = [path for path in found if not arrows.add_collider(*path)]
    for path in chain(zip(*paths[:, ~triples.collider].tolist(), strict=True), dropped):
        arrows.add_non_collider(*path)
    _direct_the_rest(names, neighbours, triples, arrows.children)

    tails = np.repeat(np.arange(len(names)), list(map(len, arrows.children)))
    heads = np.fromiter(chain.from_iterable(arrows.children), np.int64)
    keys = np.sort(tails * len(names) + heads)
    kept = look_up(paths[::2] * len(names) + triples.middle, keys)[1].all(axis=0)
    wrong = kept != triples.collider
    overruled = zip(*paths[:, wrong].tolist(), triples.collider[wrong].tolist(), strict=True)
    conflicts = sorted(Conflict(names[a], names[b], names[c], was) for a, b, c, was in overruled)
    edges: list[Edge] = [
        (names[a], "->", names[b]) for a, own in enumerate(arrows.children) for b in own
    ]
    return edges, tuple(conflicts)


class _Arrows:
    """Acyclic arrows that follow from verdicts. A later verdict never undoes an earlier one."""

    def __init__(self, count: int) -> None:
        self.children: list[set[int]] = [set() for _ in range(count)]
        self._onward: dict[tuple[int, int], list[int]] = defaultdict(list)

    def add_collider(self, left: int, middle: int, right: int) -> bool:
        """Point both ends at the middle, unless that makes a cycle. Returns whether they do."""
        new = [end for end in (left, right) if middle not in self.children[end]]
        if new and self._leads_to(middle, new):
            return False
        for end in new:
            self.children[end].add(middle)
        return True

    def add_non_collider(self, left: int, middle: int, right: int) -> None:
        """From now on, pass an arrow into the middle on to the other end (Meek's first rule)."""
        children = self.children
        if left in children[middle] or right in children[middle]:
            return
        from_left, from_right = middle in children[left], middle in children[right]
        if from_left != from_right:
            self._pass_on(middle, right if from_left else left)
        elif not from_left:
            self._onward[left, middle].append(right)
            self._onward[right, middle].append(left)

    def _pass_on(self, middle: int, end: int) -> None:
        waiting = [(middle, end)]
        while waiting:
            a, b = waiting.pop()
            if b in self.children[a] or a in self.children[b]:
                continue
            if self._leads_to(b, [a]):
                a, b = b, a
            self.children[a].add(b)
            waiting += [(b, c) for c in self._onward.pop((a, b), ())]

    def _leads_to(self, start: int, targets: list[int]) -> bool:
        children, seen, stack = self.children, {start}, [start]
        while stack:
            for child in children[stack.pop()]:
                if child not in seen:
                    if child in targets:
                        return True
                    seen.add(child)
                    stack.append(child)
        return False


def _direct_the_rest(
    names: Sequence[str], neighbours: Batch, triples: Triples, children: list[set[int]]
) -> None:
    """Give an arrow to each edge that has none.

    Meek's first rule has nothing left to do, so wherever a -> b -- c, a and c are adjacent. Any
    cycle that new arrows close can then be cut short to one among their ends and those ends'
    parents, and the rest of the graph, which is usually most of it, can be left out.
    """
    pairs = zip(neighbours.owners.tolist(), neighbours.members.tolist(), strict=True)
    free = [(a, b) for a, b in pairs if a < b and b not in children[a] and a not in children[b]]
    ends = set(chain.from_iterable(free))
    near = ends.union(a for a, own in enumerate(children) if not ends.isdisjoint(own))
    edges: list[Edge] = [(names[a], "--", names[b]) for a, b in free]
    edges += [(names[a], "->", names[b]) for a in near for b in children[a] & near]
    number = {names[a]: a for a in near}
    order = _force_order(Graph("pdag", number, edges), number, triples)
    height = {number[name]: i for i, name in enumerate(order)}
    for a, b in free:
        tail, head = (a, b) if height[a] > height[b] else (b, a)
        children[tail].add(head)


def _force_order(pdag: Graph, number: Mapping[str, int], triples: Triples) -> list[str]:
    """The nodes, children first, making a collider wherever the skeleton leaves no other way."""
    order = sinks_first(pdag)
    while len(order) < len(number):
        pdag = pdag.subgraph(set(pdag.nodes).difference(order))
        unplaced = [number[name] for name in pdag.nodes]
        at_stake = np.isin([triples.left, triples.right], unplaced).all(axis=0) & ~triples.collider
        costs = np.zeros(max(unplaced) + 1)
        np.add.at(costs, triples.middle[at_stake], triples.support[at_stake])
        sinks = [name for name in sorted(_last_knot(pdag)) if not pdag.children(name)]
        sink = sinks[strongest_first(-costs[[number[name] for name in sinks]])[0]]
        order += [sink, *sinks_first(pdag.subgraph(set(pdag.nodes) - {sink}))]
    return order


def _last_knot(pdag: Graph) -> frozenset[str]:
    """Nodes that all lead to each other and to no others. A collider elsewhere would not help."""
    start = min(pdag.nodes)
    while True:
        ahead = closure(pdag, [start], ("->", "--"))
        beyond = ahead - closure(pdag, [start], ("<-", "--"))
        if not beyond:
            return ahead
        start = min(beyond)
