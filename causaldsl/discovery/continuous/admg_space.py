"""The mixed graphs that a search may return: those of one class that agree with the knowledge.

A graph is a matrix of marks (p, p), in which `[a, b]` says what b is to a: a parent, a child, a
spouse (a <-> b), or apart. Other matrices are `[effect, cause]`.
"""

import numpy as np

from causaldsl.discovery.context import SearchContext
from causaldsl.graphs.graph import Edge, Graph
from causaldsl.graphs.mag import InducedPairs
from causaldsl.kernels.admg_constraints import ANCESTRAL, BOW_FREE, new_tape, violation
from causaldsl.kernels.admg_ricf import CHILD, MIRRORED, NO_EDGE, PARENT, SPOUSE
from causaldsl.kernels.arrays import Flags, Floats, Indices


class AdmgSpace:
    """Ancestral, arid or bow-free graphs. A space has scratch arrays, so each thread needs its own.

    An edge of an ancestral graph may stand for an inducing path. So there `forbid a -- b` rules
    nothing out yet, and `forbid a -> b` leaves the arrow open where a causes b through others.

    `required` has the required arrows. `directed` and `bidirected` have the edges that are allowed
    whatever the rest of the graph is. With `pairs` (p, p), only those may be joined.
    """

    def __init__(
        self, context: SearchContext, graph_class: int, pairs: Flags | None = None
    ) -> None:
        self.graph_class, self._names, p = graph_class, context.names, len(context.names)
        self._tape, self._weights = new_tape(p, graph_class), np.zeros((2, p, p))
        self._comes_after = context.knowledge.precedence().T
        self.required = context.required.T
        forbidden, non_adjacent = np.zeros((2, p, p), bool)
        for a, b in context.knowledge.forbidden:
            forbidden[b, a] = True
        for a, b in context.knowledge.non_adjacent_in_dag:
            non_adjacent[a, b] = non_adjacent[b, a] = True
        self._forbidden, self._may_be_direct = forbidden, ~(forbidden | non_adjacent)
        is_open = ~(self.required | self.required.T | np.eye(p, dtype=bool))
        self.bidirected: Flags = is_open if graph_class == ANCESTRAL else is_open & ~non_adjacent
        if pairs is not None:
            self.bidirected = self.bidirected & pairs
        parents = self.bidirected & context.allowed.T
        self.directed: Flags = parents & ~forbidden | self.required
        if graph_class != ANCESTRAL:
            parents &= ~forbidden
        self._allowed_marks = np.zeros((p, p, 4), bool)
        choices = {NO_EDGE: is_open, PARENT: parents, CHILD: parents.T, SPOUSE: self.bidirected}
        for mark, allowed in choices.items():
            self._allowed_marks[:, :, mark] = allowed

    def random_order(self, rng: np.random.Generator) -> Indices:
        """An order of the variables that keeps to the tiers and the required arrows."""
        ranks = rng.permutation(len(self._names))
        latest_predecessor = (self._comes_after * ranks).max(axis=1)
        return np.lexsort((self._comes_after.sum(axis=1), np.maximum(ranks, latest_predecessor)))

    def candidate_marks(self, marks: Indices) -> Flags:
        """`[a, b, mark]`, for a < b: the allowed marks that the graph's ancestry does not rule out.

        This is a quick filter, and `contains` has the last word.
        """
        parents = marks == PARENT
        ancestors = _ancestors(parents).astype(float)
        is_distant_ancestor = parents @ (ancestors - np.eye(len(marks))) > 0
        excluded = np.zeros_like(self._allowed_marks)
        excluded[:, :, CHILD] = is_distant_ancestor  # It would close a cycle.
        if self.graph_class == ANCESTRAL:  # No almost directed cycle either.
            spouses = marks == SPOUSE
            excluded[:, :, CHILD] |= ancestors @ spouses @ ancestors > spouses
            excluded[:, :, SPOUSE] = is_distant_ancestor | is_distant_ancestor.T
        excluded[:, :, PARENT] = excluded[:, :, CHILD].T
        excluded[np.tril_indices(len(marks))] = True
        candidates: Flags = self._allowed_marks & ~excluded
        return candidates

    def contains(self, marks: Indices) -> bool:
        """Whether a graph of allowed marks is in the space. An ancestral one must be maximal."""
        return self._is_legal(marks) and not self._induced_pairs(marks)

    def round(self, sizes: Floats, threshold: float) -> Indices:
        """The required arrows, then from the largest down each edge that leaves the graph legal.

        `sizes` (2, p, p) is for directed and bidirected edges. An ancestral graph is made maximal.
        """
        marks = np.where(self.required, PARENT, np.where(self.required.T, CHILD, NO_EDGE))
        large = (sizes > threshold) & np.stack([self.directed, np.tril(self.bidirected)])
        edges = np.argwhere(large)[np.argsort(-sizes[large], kind="stable")]
        for is_bidirected, a, b in edges.tolist():
            if marks[a, b] == NO_EDGE:
                trial = with_mark(marks, a, b, SPOUSE if is_bidirected else PARENT)
                if self._is_legal(trial):
                    marks = trial
        for a, b in self._induced_pairs(marks):
            marks = with_mark(marks, a, b, SPOUSE)
        return marks

    def _is_legal(self, marks: Indices) -> bool:
        """Whether the graph is in the class, follows the known order, and heeds `forbid a -> b`."""
        parents, weights = marks == PARENT, self._weights
        weights[0], weights[1] = parents, marks == SPOUSE
        if violation(weights, self.graph_class, self._tape) != 0:
            return False
        if self._comes_after.any():  # Without bidirected edges, this h only looks for cycles.
            weights[0], weights[1] = parents | self._comes_after, 0
            if violation(weights, BOW_FREE, self._tape) != 0:
                return False
        must_be_indirect = parents & self._forbidden
        if not must_be_indirect.any():
            return True
        return bool(_ancestors(parents & self._may_be_direct)[must_be_indirect].all())

    def _induced_pairs(self, marks: Indices) -> list[tuple[int, int]]:
        """The pairs that an ancestral graph leaves apart despite an inducing path."""
        # Such a path has at least three bidirected edges, and each has two marks.
        if self.graph_class != ANCESTRAL or np.count_nonzero(marks == SPOUSE) < 6:
            return []
        pairs = InducedPairs(Graph("admg", self._names, edges_of(marks, self._names)))
        return [(self._names.index(a), self._names.index(b)) for a, b in pairs]


def with_mark(marks: Indices, a: int, b: int, mark: int) -> Indices:
    """A copy of the graph with this edge between a and b."""
    marks = marks.copy()
    marks[a, b], marks[b, a] = mark, MIRRORED[mark]
    return marks


def edges_of(marks: Indices, names: tuple[str, ...]) -> list[Edge]:
    """The edges by name."""
    edges: list[Edge] = [(names[a], "->", names[b]) for a, b in np.argwhere(marks == CHILD)]
    return edges + [(names[a], "<->", names[b]) for a, b in np.argwhere(np.tril(marks == SPOUSE))]


def _ancestors(parents: Flags) -> Flags:
    """`[y, x]`: whether x is y or an ancestor of it."""
    return np.linalg.matrix_power(parents + np.eye(len(parents)), len(parents)) > 0
