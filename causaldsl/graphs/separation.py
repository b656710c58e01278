"""m-separation (Richardson 2003), and finding and listing separators.

Where there are only arrows, m-separation is d-separation. Separators are found in linear time as in
van der Zander, Liśkiewicz and Textor (2019).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count

from causaldsl.graphs.graph import NO_NODES, Graph, Link, Nodes
from causaldsl.graphs.reach import Path, StepRule, WalkSearch, closure
from causaldsl.graphs.subsets import depth_first, sets_between

HEAD_AT_FAR_END: frozenset[Link | None] = frozenset({"->", "<->", "o->"})
HEAD_AT_NEAR_END: frozenset[Link | None] = frozenset({"<-", "<->", "<-o"})


def open_given(given: Nodes, cut_into: Nodes = NO_NODES, cut_out_of: Nodes = NO_NODES) -> StepRule:
    """The rule for m-connecting walks: every collider is in `given`, and no non-collider is.

    The walks are those of the mutilated graph, which lacks the arrowheads into `cut_into` and the
    arrows out of `cut_out_of`.
    """

    def passes(came: Link | None, node: str, link: Link, other: str) -> bool:
        into_node = link in HEAD_AT_NEAR_END
        if came is not None and (into_node and came in HEAD_AT_FAR_END) != (node in given):
            return False
        if (into_node and node in cut_into) or (link in HEAD_AT_FAR_END and other in cut_into):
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
    """Whether left ⊥ right | given in a diagram or a MAG, mutilated as in `open_given`."""
    return WalkSearch(graph, left, open_given(given, cut_into, cut_out_of)).walk_to(right) is None


@dataclass(frozen=True)
class Separators:
    """The sets that separate `left` from `right` in a diagram or a MAG.

    The `cut` arrows, whose tails must be on one of the two sides, and the nodes `without` count
    as removed. A set is minimal if no node but the required ones can be left out.
    """

    graph: Graph
    left: Nodes
    right: Nodes
    cut: frozenset[tuple[str, str]] = frozenset()
    without: Nodes = NO_NODES

    def swapped(self) -> "Separators":
        """The same sets, with the two sides exchanged."""
        return Separators(self.graph, self.right, self.left, self.cut, self.without)

    def open_walk(self, given: Nodes) -> Path | None:
        """A shortest walk between the sides that `given` leaves open."""
        is_open = open_given(given)

        def passes(came: Link | None, node: str, link: Link, other: str) -> bool:
            return self._keeps_edge(node, link, other) and is_open(came, node, link, other)

        return WalkSearch(self.graph, self.left, passes).walk_to(self.right)

    def open_paths(self, given: Nodes) -> Iterator[Path]:
        """Each path that `given` leaves open and that meets each side once, shorter ones first.

        As in Yen (1971), the paths not yet found are parted by where they leave one that was.
        """
        opened = closure(self.graph, given, ("<-",))  # A collider is open if it is among these.

        def shortest(stem: Path, banned: frozenset[tuple[Link, str]]) -> Path | None:
            steps = zip(stem.links, stem.nodes[1:], strict=True)
            forced, taken = dict(zip(stem.nodes, steps, strict=False)), self.left.union(stem.nodes)

            def passes(came: Link | None, node: str, link: Link, other: str) -> bool:
                if node in forced:
                    return forced[node] == (link, other)
                if other in taken or (node == stem.nodes[-1] and (link, other) in banned):
                    return False
                is_collider = came in HEAD_AT_FAR_END and link in HEAD_AT_NEAR_END
                is_open = node in opened if is_collider else node not in given
                return is_open and self._keeps_edge(node, link, other)

            walk = WalkSearch(self.graph, stem.nodes[:1], passes).walk_to(self.right)
            return walk.without_loops() if walk else None

        waiting: list[tuple[int, int, Path, int, frozenset[tuple[Link, str]]]] = []
        order = count()

        def offer(stem: Path, banned: frozenset[tuple[Link, str]]) -> None:
            if path := shortest(stem, banned):
                heappush(waiting, (len(path.links), next(order), path, len(stem.links), banned))

        for start in sorted(self.left):
            offer(Path((start,), ()), frozenset())
        while waiting:
            _, _, path, fixed, banned = heappop(waiting)
            yield path
            for k in range(fixed, len(path.links)):
                step = frozenset({(path.links[k], path.nodes[k + 1])})
                offer(
                    Path(path.nodes[: k + 1], path.links[:k]), step | banned if k == fixed else step
                )

    def nearest(self, allowed: Nodes, required: Nodes = NO_NODES) -> Nodes | None:
        """The separator nearest to `right`, or None if no allowed set separates.

        It has the required nodes, and the allowed anterior ones that a path reaches from `right`
        without passing a candidate as a non-collider.
        """
        anterior = self._anterior(required)
        candidates = ((allowed & anterior) | required) - self.left - self.right
        near_right = self._reach(self.right, candidates, anterior)
        return None if near_right & self.left else (candidates & near_right) | required

    def minimal(self, allowed: Nodes, required: Nodes = NO_NODES) -> Nodes | None:
        """A minimal separator Z with required ⊆ Z ⊆ allowed, as near to `right` as can be."""
        nearest = self.nearest(allowed, required)
        return None if nearest is None else self.swapped().nearest(nearest, required)

    def every(self, allowed: Nodes, required: Nodes = NO_NODES) -> Iterator[Nodes]:
        """Each separator Z with required ⊆ Z ⊆ allowed, with polynomial delay."""
        return sets_between(required, allowed - self.left - self.right, self.minimal)

    def every_minimal(self, allowed: Nodes, required: Nodes = NO_NODES) -> Iterator[Nodes]:
        """Each minimal separator, with polynomial delay (after Takata 2010).

        The search branches on the nodes of the separator nearest to `right`. A node that is left
        out joins the component of `right` in all separators of that branch.
        """
        first = self.minimal(allowed, required)
        if first is None:
            return
        yield first
        in_all = first & (self.swapped().minimal(allowed, required) or NO_NODES)

        def further(state: tuple[Nodes, Nodes, Nodes]) -> Iterator[tuple[Nodes, Nodes, Nodes]]:
            separator, usable, kept = state
            for node in sorted(separator - kept):
                found = self.minimal(usable - {node}, required)
                if found is not None and kept <= found:
                    yield found, usable - {node}, kept
                kept |= {node}

        for branch in further((first, allowed, in_all)):
            yield from (state[0] for state in depth_first(branch, further))

    def _keeps_edge(self, node: str, link: Link, other: str) -> bool:
        arrow = (node, other) if link == "->" else (other, node)
        return other not in self.without and (link == "<->" or arrow not in self.cut)

    def _anterior(self, required: Nodes) -> Nodes:
        ends = self.left | self.right | required
        return closure(self.graph, ends, ("<-", "--"), avoiding=self.without)

    def _reach(self, starts: Nodes, blocking: Nodes, anterior: Nodes) -> Nodes:
        """What is m-connected to the starts in an anterior set, where colliders count as open."""

        def passes(came: Link | None, node: str, link: Link, other: str) -> bool:
            if node in blocking and not (came in HEAD_AT_FAR_END and link in HEAD_AT_NEAR_END):
                return False
            return other in anterior and self._keeps_edge(node, link, other)

        return WalkSearch(self.graph, starts, passes).reached()
