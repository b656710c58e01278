"""The marks of a CPAG: claims of ancestry that agree with each other and with knowledge."""

from collections.abc import Iterable, Sequence

import numpy as np

from causaldsl.discovery.knowledge.background import Knowledge
from causaldsl.discovery.pairs import Pair, both_ways
from causaldsl.graphs.graph import Graph
from causaldsl.graphs.orientation import LINKS, Mark


class AncestralMarks:
    """Who is known to be an ancestor of whom, and who is known not to be.

    Attributes:
        ends: Each edge from both of its ends. Those that knowledge requires are among them.
    """

    def __init__(self, knowledge: Knowledge, edges: Iterable[Pair] = ()) -> None:
        self._names = knowledge.names
        self._reaches, self._denied = np.eye(knowledge.count, dtype=bool), knowledge.precedence().T
        self.ends = dict.fromkeys(both_ways([*edges, *knowledge.required])).keys()
        for a, b in knowledge.required:
            self.claim(a, b, True)

    def claim(self, a: int, b: int, is_ancestor: bool) -> bool:
        """Say whether a is an ancestor of b. False, and no claim, if earlier ones deny it."""
        if not is_ancestor:
            self._denied[a, b] |= not self._reaches[a, b]
            return bool(self._denied[a, b])
        joined = np.ix_(self._reaches[:, a], self._reaches[b])
        if self._denied[joined].any():
            return False
        self._reaches[joined] = True
        return True

    def mark(self, a: int, b: int) -> Mark:
        """The mark at a on its edge with b, with what follows by transitivity."""
        if self._reaches[a, b]:
            return "tail"
        is_denied = self._denied[np.ix_(self._reaches[:, a], self._reaches[b])].any()
        return "head" if is_denied else "circle"

    def graph(self, nodes: Sequence[str]) -> Graph:
        """The CPAG."""
        names, pairs = self._names, ((a, b) for a, b in self.ends if a < b)
        edges = ((names[a], LINKS[self.mark(a, b), self.mark(b, a)], names[b]) for a, b in pairs)
        return Graph("cpag", nodes, edges)
