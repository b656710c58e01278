"""A model's m-separations, as a test that never errs: an oracle."""

from functools import cached_property
from itertools import combinations

import numpy as np

from causaldsl.graphs.graph import NO_NODES, Graph, Nodes
from causaldsl.graphs.loops import ancestral_marks
from causaldsl.graphs.mag import mag_of
from causaldsl.graphs.projection import member_of
from causaldsl.graphs.reach import WalkSearch
from causaldsl.graphs.separation import Separators, open_given
from causaldsl.independence.interface import PADDING, Batch, BatchResults
from causaldsl.kernels.arrays import Flags

_CERTAIN = 40.0
"""A score whose p-value rounds to 0."""


class Oracle:
    """Answers with a p-value of 1 or 0, among the observed variables and given selection."""

    speed_up = 1.0

    def __init__(self, graph: Graph, d_separation: bool = False) -> None:
        self._selected = NO_NODES
        if d_separation and graph.kind == "cyclic":  # No MAG need have these separations.
            self._walked, self._selected, self._joined = (
                graph,
                graph.selection,
                ancestral_marks(graph),
            )
        else:
            member = member_of(graph)
            self._walked = self._joined = mag_of(member) if member.is_diagram else member
        self.names = tuple(sorted(self._joined.nodes))
        self.largest_set = len(self.names)
        self.takes_conditions = True
        self.cost = 200.0 * (len(self._walked.edges) + 10)
        self._number = {name: i for i, name in enumerate(self.names)}

    @cached_property
    def inseparable(self) -> list[tuple[int, int]]:
        """The pairs that no set separates, which a search need not try."""
        return [(self._number[a], self._number[b]) for a, _, b in self._joined.edges]

    @property
    def is_dag(self) -> bool:
        """Whether neighbours are sure to separate all that can be separated."""
        return all(link == "->" for _, link, _ in self._joined.edges)

    def separator(self, a: int, b: int) -> list[int] | None:
        """A minimal separating set, in linear time, if there is one."""
        ends = frozenset([self.names[a]]), frozenset([self.names[b]])
        found = Separators(self._walked, *ends).minimal(frozenset(self.names), self._selected)
        return (
            None if found is None else sorted(self._number[name] for name in found - self._selected)
        )

    def dependent(self, alpha: float) -> Flags:
        """The symmetric matrix of the pairs that are connected given nothing."""
        dependent = np.zeros((len(self.names),) * 2, bool)
        for a, name in enumerate(self.names):
            dependent[a, [self._number[b] for b in self._connected(name, NO_NODES) - {name}]] = True
        return dependent

    def max_p(self, batch: Batch, size: int, enough: float = -1.0) -> BatchResults:
        """For each wanted member, the first set of `size` that separates it, or else the first."""
        count = len(batch.members)
        found = BatchResults(np.full(count, np.inf), np.full((count, size), PADDING))
        for group in np.flatnonzero(batch.questions * (batch.choices >= size)):
            start, centre = batch.starts[group], self.names[batch.centres[group]]
            members = batch.members[start : batch.starts[group + 1]].tolist()
            waiting = {v: place for place, v in enumerate(members, start) if batch.wanted[place]}
            free = members[batch.pinned : batch.choices[group]]
            for rest in combinations(free, size - batch.pinned):
                given = [*members[: batch.pinned], *rest]
                connected = self._connected(centre, frozenset(self.names[v] for v in given))
                for member in waiting.keys() - given:
                    place, joined = waiting[member], self.names[member] in connected
                    if not joined or found.scores[place] == np.inf:
                        found.scores[place], found.sets[place] = joined * _CERTAIN, given
                    if not joined:
                        del waiting[member]
                if not waiting:
                    break
        return found

    def _connected(self, start: str, given: Nodes) -> Nodes:
        walks = WalkSearch(self._walked, [start], open_given(given | self._selected))
        return walks.reached().intersection(self.names)
