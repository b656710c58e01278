"""Terms as bit masks (Tikka, Hyttinen and Karvanen 2021), for a search that meets many."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from causaldsl.graphs.graph import Nodes
from causaldsl.graphs.latent_projection import latent_projection
from causaldsl.graphs.reach import descendants
from causaldsl.identification.data import Data
from causaldsl.identification.terms import Goal

Masks: TypeAlias = tuple[int, int, int, str | None]
"""A goal's outcomes, conditions and actions, and its domain."""


def bits(mask: int) -> Iterator[int]:
    """Each set bit as a mask of its own."""
    while mask:
        yield mask & -mask
        mask &= mask - 1


def submasks(mask: int) -> Iterator[int]:
    """Every subset but the empty one."""
    subset = mask
    while subset:
        yield subset
        subset = (subset - 1) & mask


class TermSpace:
    """The terms over some variables: `Calculus.core` and `Data.term_for` again, on masks."""

    def __init__(self, data: Data, variables: Nodes) -> None:
        graph = data.calculus.graph
        projected = latent_projection(graph, frozenset(graph.nodes) - variables)
        self._bit = {name: 1 << place for place, name in enumerate(sorted(variables))}
        self._parents = {self._bit[v]: self._mask(projected.parents(v)) for v in variables}
        self._children = {self._bit[v]: self._mask(projected.children(v)) for v in variables}
        self._siblings = {self._bit[v]: self._mask(projected.linked(v, "<->")) for v in variables}
        self._data, self._variables = data, variables
        self._sources = [self.masks(s) for s in data.sources if s.given | s.do <= variables]
        self.domains = list(dict.fromkeys([None, *(source[3] for source in self._sources)]))
        self._differs = {domain: self._differing(domain) for domain in self.domains}
        self.everything, self.selection = self._mask(variables), self._mask(graph.selection)
        self.cores: dict[Masks, Masks] = {}

    def masks(self, goal: Goal) -> Masks:
        """The goal as masks."""
        return self._mask(goal.outcomes), self._mask(goal.given), self._mask(goal.do), goal.domain

    def goal(self, term: Masks) -> Goal:
        """The masks as a goal."""
        return Goal(self._names(term[0]), self._names(term[1]), self._names(term[2]), term[3])

    def core(self, term: Masks) -> Masks:
        """The same term for all that the rules equate."""
        if (core := self.cores.get(term)) is not None:
            return core
        outcomes, given, do, domain = term
        if given:
            kept = given & self._joined(outcomes, self._causes(outcomes | given, do)[0], given)
            given, do = kept, do | (given ^ kept)
        causes, parents = self._causes(outcomes | given, do)
        core = outcomes, given, do & parents, domain if causes & self._differs[domain] else None
        self.cores[term] = core
        return core

    def offered(self, core: Masks) -> Masks | None:
        """A term of the data that has this core."""
        outcomes, given, do, _ = core
        for known, conditions, actions, domain in self._sources:
            seen = (given | do | conditions) & ~actions
            if not (outcomes | (seen & ~conditions)) & ~known:
                term = outcomes, seen, actions, domain
                if self.core(term) == core:
                    return term
        return None

    def _causes(self, nodes: int, avoiding: int) -> tuple[int, int]:
        """The ancestors by paths that avoid some nodes, and all of their parents."""
        causes, parents, fresh, parents_of = nodes, 0, nodes, self._parents
        while fresh:
            parents |= parents_of[fresh & -fresh]
            fresh = (fresh & (fresh - 1)) | (parents & ~avoiding & ~causes)
            causes |= fresh
        return causes, parents

    def _joined(self, starts: int, within: int, given: int) -> int:
        """Among ancestors every path is open, once the conditions lose their outgoing arrows."""
        reached = fresh = starts
        while fresh:
            node = fresh & -fresh
            near = self._siblings[node] | (self._parents[node] & ~given)
            near |= 0 if node & given else self._children[node]
            fresh = (fresh ^ node) | (near & within & ~reached)
            reached |= fresh
        return reached

    def _differing(self, domain: str | None) -> int:
        """A difference in a variable outside the space shows in those that it leads to."""
        graph, differs = self._data.calculus.graph, self._data.calculus.differs
        changed = [v for v in differs[domain] if v in graph] if domain else []
        below = descendants(graph, set(changed) - self._variables, avoiding=self._variables)
        return self._mask({*changed, *(child for node in below for child in graph.children(node))})

    def _mask(self, names: Iterable[str]) -> int:
        return sum(self._bit.get(name, 0) for name in set(names))

    def _names(self, mask: int) -> Nodes:
        return frozenset(name for name, bit in self._bit.items() if bit & mask)
