"""From verdicts on unshielded triples, which may contradict each other, to one DAG."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from causaldsl.discovery.independence import Batch
from causaldsl.discovery.result import Conflict
from causaldsl.discovery.triples import Triples, strongest_first
from causaldsl.graphs.cpdag import sinks_first
from causaldsl.graphs.graph import Edge, Graph, Link
from causaldsl.graphs.reach import closure


def orient(
    names: Sequence[str], neighbours: Batch, triples: Triples
) -> tuple[list[Edge], tuple[Conflict, ...]]:
    """The edges of a DAG that keeps the better-supported verdicts, and those that it overrules.

    Colliders go first, and then non-colliders carry their arrows on. If some DAG on the skeleton
    agrees with every verdict, this one does.
    """
    once = neighbours.owners < neighbours.members
    pairs = zip(neighbours.owners[once].tolist(), neighbours.members[once].tolist(), strict=True)
    arrows = _Arrows(len(names))
    paths = np.stack([triples.left, triples.middle, triples.right])
    for path in zip(*paths[:, triples.collider].tolist(), strict=True):
        arrows.add_collider(*path)
    for path in zip(*paths[:, ~triples.collider].tolist(), strict=True):
        arrows.add_non_collider(*path)

    pdag = Graph("pdag", names, [(names[a], arrows.link(a, b), names[b]) for a, b in pairs])
    height = {name: i for i, name in enumerate(_force_order(pdag, triples))}
    edges: list[Edge] = [
        (a, "->", b) if height[a] > height[b] else (b, "->", a) for a, _, b in pdag.edges
    ]
    heights = np.array([height[name] for name in names])
    kept = heights[triples.middle] < np.minimum(heights[triples.left], heights[triples.right])
    wrong = kept != triples.collider
    overruled = zip(*paths[:, wrong].tolist(), triples.collider[wrong].tolist(), strict=True)
    conflicts = sorted(Conflict(names[a], names[b], names[c], was) for a, b, c, was in overruled)
    return edges, tuple(conflicts)


class _Arrows:
    """Acyclic arrows that follow from verdicts. A later verdict never undoes an earlier one."""

    def __init__(self, count: int) -> None:
        self._children: list[set[int]] = [set() for _ in range(count)]
        self._onward: dict[tuple[int, int], list[int]] = defaultdict(list)

    def link(self, a: int, b: int) -> Link:
        return "->" if b in self._children[a] else "<-" if a in self._children[b] else "--"

    def add_collider(self, left: int, middle: int, right: int) -> None:
        new = [end for end in (left, right) if middle not in self._children[end]]
        if new and not self._leads_to(middle, new):
            self._add([(end, middle) for end in new])

    def add_non_collider(self, left: int, middle: int, right: int) -> None:
        children = self._children
        if left in children[middle] or right in children[middle]:
            return
        from_left, from_right = middle in children[left], middle in children[right]
        if from_left != from_right:
            self._add([self._away_from(middle, right if from_left else left)])
        elif not from_left:
            self._onward[left, middle].append(right)
            self._onward[right, middle].append(left)

    def _add(self, arrows: list[tuple[int, int]]) -> None:
        """Add arrows, and carry each on through the non-colliders that it points into."""
        for a, b in arrows:
            self._children[a].add(b)
        while arrows:
            a, b = arrows.pop()
            for c in self._onward.pop((a, b), ()):
                if self.link(b, c) == "--":
                    tail, head = self._away_from(b, c)
                    self._children[tail].add(head)
                    arrows.append((tail, head))

    def _away_from(self, a: int, b: int) -> tuple[int, int]:
        return (b, a) if self._leads_to(b, [a]) else (a, b)

    def _leads_to(self, start: int, targets: list[int]) -> bool:
        children, seen, stack = self._children, {start}, [start]
        while stack:
            for child in children[stack.pop()]:
                if child not in seen:
                    if child in targets:
                        return True
                    seen.add(child)
                    stack.append(child)
        return False


def _force_order(pdag: Graph, triples: Triples) -> list[str]:
    """The nodes, children first, making a collider wherever the skeleton leaves no other way."""
    order = sinks_first(pdag)
    number = {name: i for i, name in enumerate(pdag.nodes)}
    unplaced = np.ones(len(number), bool)
    while len(order) < len(number):
        unplaced[[number[name] for name in order]] = False
        pdag = pdag.subgraph(set(pdag.nodes).difference(order))
        at_stake = unplaced[triples.left] & unplaced[triples.right]
        against = np.where(triples.collider, 0, np.maximum(triples.support, 0))
        costs = np.bincount(triples.middle[at_stake], against[at_stake], len(number))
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
