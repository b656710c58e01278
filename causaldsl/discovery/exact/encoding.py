"""D-connection and ancestry as Boolean functions of the edges, written out only when asked for.

Both eliminate one node at a time, as Floyd and Warshall do. A link from a to b then stands for a
walk through the nodes that are gone, with a head or a tail at each end (Hyttinen, Eberhardt and
Järvisalo 2014).
"""

from collections.abc import Iterable
from functools import cache
from itertools import count, product
from typing import Any, TypeAlias

from causaldsl.kernels.arrays import Indices
from causaldsl.kernels.separations import CHILDREN, SPOUSES

TRUE, FALSE = 1, -1
_End: TypeAlias = tuple[int, bool]
"""A node, and whether the walk has a head there."""
_Eliminated: TypeAlias = tuple[tuple[int, bool], ...]
"""Nodes in turn, each with whether it is conditioned on."""


class GraphFormulas:
    """Literals in a PySAT solver. `edge_literals` has one for each row of `edges`."""

    def __init__(self, solver: Any, edges: Indices, required: Indices) -> None:
        self._solver, self._size, self.variables = solver, required.shape[1], count(TRUE + 1)
        solver.add_clause([TRUE])
        self.edge_literals = [next(self.variables) for _ in edges]
        self._edge = dict(zip(map(tuple, edges.tolist()), self.edge_literals, strict=True))
        for a, b in product(range(self._size), repeat=2):
            if required[CHILDREN, a] >> b & 1:
                self._edge[a, b, CHILDREN] = TRUE
        self._link, self._path = cache(self._new_link), cache(self._new_path)
        self._gate = cache(self._new_gate)

    def connected(self, x: int, y: int, given: Iterable[int]) -> int:
        """That x and y are d-connected given these."""
        gone = tuple((v, v in given) for v in range(self._size) if v not in (x, y))
        marks = product((False, True), repeat=2)
        return self._any(self._link(gone, (x, near), (y, far)) for near, far in marks)

    def ancestor(self, a: int, b: int) -> int:
        """That a directed path of one arrow or more leads from a to b."""
        return self._path(self._size, a, b)

    def _new_path(self, through: int, a: int, b: int) -> int:
        if not through:
            return self._edge.get((a, b, CHILDREN), FALSE)
        last = through - 1
        if last in (a, b):
            return self._path(last, a, b)
        onward = self._all([self._path(last, a, last), self._path(last, last, b)])
        return self._any([self._path(last, a, b), onward])

    def _new_link(self, gone: _Eliminated, first: _End, second: _End) -> int:
        if second < first:
            return self._link(gone, second, first)
        if not gone:
            (a, at_a), (b, at_b) = first, second
            if at_a == at_b:
                return self._edge.get((a, b, SPOUSES), FALSE) if at_a else FALSE
            return self._edge.get((b, a, CHILDREN) if at_a else (a, b, CHILDREN), FALSE)
        earlier, (node, is_given) = gone[:-1], gone[-1]
        head, tail = (node, True), (node, False)
        ways = [[(first, head), (head, second)]]
        if not is_given:  # Two heads may still meet by way of a detour between two tails.
            ways = [
                [(first, one), (other, second)] for one, other in product((head, tail), repeat=2)
            ]
            ways[0].append((tail, tail))
        through = (self._all(self._link(earlier, *ends) for ends in way) for way in ways)
        return self._any([self._link(earlier, first, second), *through])

    def _any(self, literals: Iterable[int]) -> int:
        return -self._all(-each for each in literals)

    def _all(self, literals: Iterable[int]) -> int:
        needed = frozenset(literals) - {TRUE}
        if FALSE in needed or len(needed) < 2:
            return FALSE if FALSE in needed else min(needed, default=TRUE)
        return self._gate(needed)

    def _new_gate(self, needed: frozenset[int]) -> int:
        gate = next(self.variables)
        self._solver.append_formula([[-gate, each] for each in sorted(needed)])
        self._solver.add_clause([gate, *(-each for each in sorted(needed))])
        return gate
