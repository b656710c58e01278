"""Dormant independences: those that no conditioning reveals, but an identified intervention does.

Tian and Pearl (2002), "On the testable implications of causal models with hidden variables", reach
ever smaller Q-factors by summing out descendants and splitting into districts. Q[C] is a function
of C and its parents, so any other variable left in its formula makes a constraint.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from causaldsl.graphs.graph import NO_NODES, Edge, Graph, Nodes
from causaldsl.graphs.latent_projection import Margin
from causaldsl.graphs.reach import ancestors
from causaldsl.graphs.separators import Separators


class Dormant(NamedTuple):
    """P(outcomes | given, do(actions, variable)) is identified, and is free of the variable."""

    variable: str
    outcomes: Nodes
    given: Nodes
    actions: Nodes


def without_selection(diagram: Graph) -> Graph:
    """A diagram that the selected rows obey: one latent confounds all that selection depends on."""
    if not diagram.selection:
        return diagram
    above, latent = ancestors(diagram, diagram.selection), min(diagram.selection)
    confounded = above.union(*(diagram.linked(node, "<->") for node in above)) - diagram.selection
    rest = diagram.subgraph(set(diagram.nodes) - diagram.selection)
    edges: list[Edge] = [(latent, "->", node) for node in confounded]
    return Graph.diagram([*rest.nodes, latent], [*rest.edges, *edges], rest.latent | {latent})


class DormantSearch:
    """Tries each variable against the smallest sets of outcomes that nothing separates it from."""

    def __init__(self, diagram: Graph) -> None:
        self._diagram, self._observed = diagram, frozenset(diagram.observed)
        self._margin = Margin(without_selection(diagram), self._observed)

    def __iter__(self) -> Iterator[Dormant | None]:
        """Single outcomes first. Each vain attempt gives None, so that a caller can stop."""
        if not self._diagram.is_diagram:
            return
        reported: set[Nodes] = set()
        separable: list[tuple[str, list[str]]] = []
        for variable, candidates in self._candidates():
            separable.append((variable, []))
            yield None
            for outcome in sorted(candidates):
                pair, found = frozenset({variable, outcome}), None
                if self._is_separable(variable, frozenset({outcome})):
                    separable[-1][1].append(outcome)
                elif pair not in reported and (found := self._try(variable, frozenset({outcome}))):
                    reported.add(pair)
                yield found
        for variable, outcomes in separable:
            yield from self._joint(variable, outcomes)

    def _candidates(self) -> Iterator[tuple[str, Nodes]]:
        """Each member or parent of a district, with the members that are not its ancestors."""
        margin = self._margin
        for district in margin.districts(self._observed):
            # Unless one member is an ancestor of another, there is nothing to sum out.
            if len(district) > 1 and self._has_inner_cause(district):
                for variable in sorted(district | margin.parents(district)):
                    yield variable, district - margin.ancestors([variable], self._observed)

    def _has_inner_cause(self, district: Nodes) -> bool:
        graph = self._margin.graph
        parents = NO_NODES.union(*map(graph.parents, district))
        return not district.isdisjoint(ancestors(graph, parents))

    def _joint(self, variable: str, separable: list[str]) -> Iterator[Dormant | None]:
        """Outcomes that can be separated from the variable one by one, but not together."""
        if len(separable) < 2 or self._is_separable(variable, frozenset(separable)):
            return
        smallest: list[Nodes] = []
        for size in range(2, len(separable) + 1):
            for outcomes in map(frozenset, combinations(separable, size)):
                if any(map(outcomes.issuperset, smallest)) or self._is_separable(
                    variable, outcomes
                ):
                    yield None
                else:
                    smallest.append(outcomes)
                    yield self._try(variable, outcomes)

    def _is_separable(self, variable: str, outcomes: Nodes) -> bool:
        separators = Separators(self._diagram, frozenset({variable}), outcomes)
        return separators.minimal(self._observed, self._diagram.selection) is not None

    def _try(self, variable: str, outcomes: Nodes) -> Dormant | None:
        """Shrink to the least Q-factor of the outcomes, never summing the variable out."""
        margin, kept = self._margin, self._observed
        while True:
            above = margin.ancestors(outcomes | ({variable} & kept), kept)
            district, *others = margin.districts(above, meeting=outcomes)
            if others:
                return None
            if district == kept:
                break
            kept = district
        actions = margin.parents(kept)
        if variable in kept | actions:
            return None
        return Dormant(variable, outcomes, kept - outcomes, actions)
