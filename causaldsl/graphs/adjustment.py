"""Covariate adjustment in every kind of graph.

The criterion is that of Perković, Textor, Kalisch and Maathuis 2018, with Perković, Kalisch and
Maathuis 2017 for PDAGs, and Correa, Tian and Bareinboim 2018 under selection.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal

from causaldsl.graphs.effect import Effect
from causaldsl.graphs.graph import NO_NODES, Link, Nodes
from causaldsl.graphs.possibilities import POSSIBLY_CAUSAL
from causaldsl.graphs.reach import Path, Search, ancestors
from causaldsl.graphs.separators import Separators


@dataclass(frozen=True)
class Failure:
    """Why a set, or every set, is no adjustment set, and the path that shows it."""

    cause: Literal[
        "undecided edge",
        "selection",
        "mediator",
        "effect of mediator",
        "open path",
        "effect of outcome",
        "indirect path",
    ]
    """The last two are those of a direct effect."""
    path: Path
    variable: str | None = None


@dataclass(frozen=True)
class Adjustment:
    """The sets z for which P(y | do(x)) = Σ_z P(y | x, z) P(z), in every diagram of the graph."""

    effect: Effect

    @cached_property
    def forbidden(self) -> Nodes:
        """The possible mediators and all that they may affect."""
        return self.effect.possible.descendants(b for _, _, b in self.effect.first_steps)

    @cached_property
    def allowed(self) -> Nodes:
        """The covariates that can be in a set at all."""
        return self.effect.covariates - self.forbidden

    @cached_property
    def separators(self) -> Separators:
        """With the causal paths cut, any one member shows which sets block the others."""
        effect = self.effect
        cut = frozenset((a, b) for a, _, b in effect.first_steps)
        return Separators(effect.possible.member, effect.x, effect.y, cut)

    @cached_property
    def obstacle(self) -> Failure | None:
        """What rules out every set, whatever is measured."""
        effect = self.effect
        for a, link, b in effect.first_steps:
            if link != "->" or not effect.possible.is_unconfounded(a, b):
                return Failure("undecided edge", self._causal_path(a, link, b, effect.y))
        if effect.selected:
            to_selection = replace(self.separators, left=effect.y, right=effect.selected)
            if walk := to_selection.open_walk(NO_NODES):
                return Failure("selection", walk)
        return None

    def failure(self, covariates: Nodes) -> Failure | None:
        """Why the set is not valid, or None if it is."""
        if self.obstacle:
            return self.obstacle
        if covariates & self.forbidden:
            return self._mediation(min(covariates & self.forbidden))
        walk = self.separators.open_walk(covariates | self.effect.selected)
        return Failure("open path", self._as_drawn(walk.without_loops())) if walk else None

    def why_no_set(self, required: Nodes = NO_NODES) -> Failure | None:
        """If any set with the required covariates is valid, the one of all allowed causes is."""
        effect = self.effect
        causes = ancestors(effect.possible.member, effect.x | effect.y | required | effect.selected)
        return self.failure((causes & self.allowed) | required)

    def minimal(self, required: Nodes = NO_NODES) -> Nodes | None:
        """One minimal set, as near to y as can be."""
        if self.obstacle or not required <= self.allowed:
            return None
        selected = self.effect.selected
        found = self.separators.minimal(self.allowed, required | selected)
        return None if found is None else found - selected

    def sets(self, required: Nodes = NO_NODES, *, minimal: bool) -> Iterator[Nodes]:
        """Every set that has the required covariates, or every one that is minimal among those."""
        if self.obstacle or not required <= self.allowed:
            return iter(())
        each = self.separators.every_minimal if minimal else self.separators.every
        selected = self.effect.selected
        return (found - selected for found in each(self.allowed, required | selected))

    def backdoor(self) -> Nodes | None:
        """The generalized back-door set (Maathuis and Colombo 2015): in a DAG, the parents of x."""
        effect = self.effect
        if self.obstacle:
            return None
        usable = effect.covariates - effect.affected
        found = self.separators.swapped().nearest(usable, effect.selected)
        return None if found is None else found - effect.selected

    def _mediation(self, covariate: str) -> Failure:
        effect = self.effect
        a, link, b = next(
            step
            for step in effect.first_steps
            if covariate in effect.possible.descendants([step[2]])
        )
        path = self._causal_path(a, link, b, frozenset([covariate]), NO_NODES)
        if covariate not in effect.possible.ancestors(effect.y, effect.x):
            return Failure("effect of mediator", path, covariate)
        rest = self._onward(covariate, effect.y, effect.x)
        whole = Path(path.nodes + rest.nodes[1:], path.links + rest.links)
        return Failure("mediator", whole, covariate)

    def _causal_path(
        self, a: str, link: Link, b: str, targets: Nodes, avoiding: Nodes | None = None
    ) -> Path:
        rest = self._onward(b, targets, self.effect.x if avoiding is None else avoiding)
        return self._as_drawn(Path((a, *rest.nodes), (link, *rest.links)))

    def _onward(self, start: str, targets: Nodes, avoiding: Nodes) -> Path:
        def passes(came: Link | None, node: str, link: Link, other: str) -> bool:
            return link in POSSIBLY_CAUSAL and other not in avoiding

        path = Search(self.effect.possible.marked, [start], passes).walk_to(targets)
        assert path is not None
        return self._as_drawn(path)

    def _as_drawn(self, path: Path) -> Path:
        """The path with the marks of the user's graph, and not those of a member."""
        graph = self.effect.possible.graph
        if graph.is_diagram:
            return path
        links = (link for a, b in pairwise(path.nodes) for link, c in graph.around[a] if c == b)
        return Path(path.nodes, tuple(links))
