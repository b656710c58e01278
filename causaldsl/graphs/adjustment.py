"""Covariate adjustment: for a total effect, for a direct effect, and with least variance.

The generalized adjustment criterion is that of Perković, Textor, Kalisch and Maathuis (2018), with
Perković, Kalisch and Maathuis (2017) for PDAGs, and Correa, Tian and Bareinboim (2018) under
selection. A set is valid if the graph is amenable, the set avoids the forbidden set, and it blocks
every proper non-causal path of definite status.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal

from causaldsl.graphs.graph import NO_NODES, Graph, Link, Nodes
from causaldsl.graphs.latent_projection import latent_projection
from causaldsl.graphs.possibilities import POSSIBLY_CAUSAL, CausalEffect
from causaldsl.graphs.reach import Path, WalkSearch, ancestors, descendants, district
from causaldsl.graphs.separation import Separators, is_separated, open_given
from causaldsl.graphs.subsets import depth_first
from causaldsl.limits import current_limits, limit_error


@dataclass(frozen=True)
class AdjustmentFailure:
    """Why a set, or every set, is no adjustment set.

    Attributes
    ----------
    cause
        The condition that fails. "effect of outcome" and "indirect path" are for direct effects.
    path
        The path that shows it.
    variable
        The covariate at fault, if it is one.
    """

    cause: Literal[
        "undecided edge",
        "selection",
        "mediator",
        "effect of mediator",
        "open path",
        "effect of outcome",
        "indirect path",
    ]

    path: Path
    variable: str | None = None


@dataclass(frozen=True)
class Adjustment:
    """The sets z for which P(y | do(x)) = Σ_z P(y | x, z) P(z), in every diagram of the graph."""

    effect: CausalEffect

    @cached_property
    def forbidden(self) -> Nodes:
        """The possible descendants of the nodes after x on proper possibly causal paths."""
        return self.effect.possible.descendants(b for _, _, b in self.effect.first_steps)

    @cached_property
    def allowed(self) -> Nodes:
        """The covariates that can be in a set at all."""
        return self.effect.covariates - self.forbidden

    @cached_property
    def separators(self) -> Separators:
        """The separators in the proper back-door graph of one member, which serves for all."""
        effect = self.effect
        cut = frozenset((a, b) for a, _, b in effect.first_steps)
        return Separators(effect.possible.member, effect.x, effect.y, cut)

    @cached_property
    def obstacle(self) -> AdjustmentFailure | None:
        """What rules out every set: a lack of amenability, or selection that is tied to y."""
        effect = self.effect
        for a, link, b in effect.first_steps:
            if link != "->" or not effect.possible.is_unconfounded(a, b):
                return AdjustmentFailure("undecided edge", self._causal_path(a, link, b, effect.y))
        if effect.selected:
            to_selection = replace(self.separators, left=effect.y, right=effect.selected)
            if walk := to_selection.open_walk(NO_NODES):
                return AdjustmentFailure("selection", walk)
        return None

    def failure(self, covariates: Nodes) -> AdjustmentFailure | None:
        """Why the set is not valid, or None if it is."""
        if self.obstacle:
            return self.obstacle
        if covariates & self.forbidden:
            return self._forbidden_covariate(min(covariates & self.forbidden))
        walk = self.separators.open_walk(covariates | self.effect.selected)
        return (
            AdjustmentFailure("open path", self._as_drawn(walk.without_loops())) if walk else None
        )

    def open_paths(self, covariates: Nodes) -> Iterator[Path]:
        """The paths of the proper back-door graph that the set leaves open, shorter ones first."""
        if self.obstacle:
            return iter(())
        return map(self._as_drawn, self.separators.open_paths(covariates | self.effect.selected))

    def why_no_set(self, required: Nodes = NO_NODES) -> AdjustmentFailure | None:
        """Why no set with the required covariates is valid, or None if one is.

        It is enough to test the canonical set, which has all the allowed ancestors.
        """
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

    def _forbidden_covariate(self, covariate: str) -> AdjustmentFailure:
        effect = self.effect
        a, link, b = next(
            step
            for step in effect.first_steps
            if covariate in effect.possible.descendants([step[2]])
        )
        path = self._causal_path(a, link, b, frozenset([covariate]), NO_NODES)
        if covariate not in effect.possible.ancestors(effect.y, effect.x):
            return AdjustmentFailure("effect of mediator", path, covariate)
        rest = self._possibly_causal_path(covariate, effect.y, effect.x)
        whole = Path(path.nodes + rest.nodes[1:], path.links + rest.links)
        return AdjustmentFailure("mediator", whole, covariate)

    def _causal_path(
        self, a: str, link: Link, b: str, targets: Nodes, avoiding: Nodes | None = None
    ) -> Path:
        rest = self._possibly_causal_path(
            b, targets, self.effect.x if avoiding is None else avoiding
        )
        return self._as_drawn(Path((a, *rest.nodes), (link, *rest.links)))

    def _possibly_causal_path(self, start: str, targets: Nodes, avoiding: Nodes) -> Path:
        def passes(came: Link | None, node: str, link: Link, other: str) -> bool:
            return link in POSSIBLY_CAUSAL and other not in avoiding

        path = WalkSearch(self.effect.possible.marked, [start], passes).walk_to(targets)
        assert path is not None
        return self._as_drawn(path)

    def _as_drawn(self, path: Path) -> Path:
        """The path with the marks of the user's graph, and not those of a member."""
        graph = self.effect.possible.graph
        if graph.is_diagram:
            return path
        links = (link for a, b in pairwise(path.nodes) for link, c in graph.around[a] if c == b)
        return Path(path.nodes, tuple(links))


@dataclass(frozen=True)
class SingleDoor:
    """The single-door criterion for a direct effect (Pearl 2009, Theorem 5.3.1).

    A set z must separate x from y in the diagram without its arrows from x to y, and have no
    descendant of an outcome that x affects. In a linear model, x's coefficient in the regression of
    y on x and z is then that of the arrow. In selected rows the regression is the same if z also
    separates the selection nodes from y.
    """

    effect: CausalEffect

    @property
    def _graph(self) -> Graph:
        return self.effect.possible.graph

    @cached_property
    def arrows(self) -> frozenset[tuple[str, str]]:
        """The arrows from a treatment to an outcome."""
        effect = self.effect
        return frozenset((a, b) for b in effect.y for a in self._graph.parents(b) if a in effect.x)

    @cached_property
    def through(self) -> Nodes:
        """The outcomes that are children of x and ancestors of another outcome."""
        y = self.effect.y
        causes = ancestors(self._graph, (parent for b in y for parent in self._graph.parents(b)))
        return causes.intersection(b for _, b in self.arrows)

    @cached_property
    def allowed(self) -> Nodes:
        """The covariates that can be in a set at all."""
        effect = self.effect
        return effect.covariates - descendants(self._graph, effect.y & effect.affected)

    @cached_property
    def _separators(self) -> Separators:
        effect = self.effect
        return Separators(self._graph, effect.x | effect.selected, effect.y, self.arrows)

    def failure(self, covariates: Nodes) -> AdjustmentFailure | None:
        """Why the set does not meet the criterion, or None if it does."""
        effect = self.effect
        if forbidden := covariates - self.allowed:
            onward = WalkSearch(
                self._graph, effect.y & effect.affected, lambda *step: step[2] == "->"
            )
            path = onward.walk_to(forbidden)
            assert path is not None
            return AdjustmentFailure("effect of outcome", path, path.nodes[-1])
        if (walk := self._separators.open_walk(covariates)) is None:
            return None
        path = walk.without_loops()
        if path.nodes[0] in effect.selected:
            return AdjustmentFailure("selection", path)
        return AdjustmentFailure(
            "indirect path" if set(path.links) == {"->"} else "open path", path
        )

    def why_no_set(self, required: Nodes = NO_NODES) -> AdjustmentFailure | None:
        """Why no set with the required covariates is valid, by a test of the canonical set."""
        effect = self.effect
        causes = ancestors(self._graph, effect.x | effect.y | required | effect.selected)
        return self.failure((causes & self.allowed) | required)

    def sets(self, required: Nodes = NO_NODES, *, minimal: bool) -> Iterator[Nodes]:
        """Every set that has the required covariates, or every one that is minimal among those."""
        if not required <= self.allowed:
            return iter(())
        each = self._separators.every_minimal if minimal else self._separators.every
        return each(self.allowed, required)

    def held(self, covariates: Nodes) -> Nodes | None:
        """The part m of a valid set that x affects, if the rest w gives a controlled direct effect.

        That is P(y | do(x, m)) = Σ_w P(y | x, m, w) P(w), in every model, linear or not.
        """
        effect = self.effect
        mediators = covariates & effect.affected
        joint = replace(effect, x=effect.x | mediators, covariates=effect.covariates - mediators)
        return None if Adjustment(joint).failure(covariates - mediators) else mediators


def optimal_set(adjustment: Adjustment, required: Nodes = NO_NODES) -> Nodes | None:
    """The valid set whose estimate has the least asymptotic variance in every linear model.

    Without hidden variables it is the O-set of Henckel, Perković and Maathuis (2022). With them,
    which set is best can depend on the coefficients; Runge (2021) gives the candidate and says when
    it cannot.

    None if no set is valid, if x has no effect on some outcome, or if no one set is always best.
    """
    effect = adjustment.effect
    x, y = effect.x, effect.y
    if adjustment.minimal(required) is None or not y <= adjustment.forbidden:
        return None
    given, member = required | effect.selected, effect.possible.member
    graph = latent_projection(member, frozenset(member.nodes) - adjustment.allowed - x - y - given)
    causes = ancestors(graph, x | y | given) - x
    connected_to_x = WalkSearch(graph, x, open_given(causes - y)).reached()

    def blanket(colliders: Nodes) -> Nodes:
        return (colliders.union(*map(graph.parents, colliders)) - x - y) | given

    colliders = district(graph, y, causes | (frozenset(graph.nodes) - connected_to_x))
    best = blanket(colliders)
    optional = best - blanket(district(graph, y, causes))
    costly = any(not is_separated(graph, [node], x, best - {node}) for node in optional)
    if costly or _has_rival(adjustment, graph, colliders, best):
        return None
    return best - effect.selected


def _has_rival(adjustment: Adjustment, graph: Graph, colliders: Nodes, best: Nodes) -> bool:
    """Whether some other valid set explains more of y, so that `best` is not always best.

    That takes a spouse of the colliders outside `best`, and a bidirected path from it to y whose
    nodes some valid set can include.
    """
    effect = adjustment.effect
    further = {b for a in colliders for b in graph.linked(a, "<->")} - best - effect.x - effect.y
    required = best - effect.selected - colliders.union(*map(graph.parents, colliders))

    def usable(nodes: tuple[str, ...]) -> bool:
        return adjustment.minimal(required.union(nodes) - effect.y - effect.selected) is not None

    def longer(path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        beside_earlier = {b for a in path[:-1] for b in graph.linked(a, "<->")}
        for node in graph.linked(path[-1], "<->"):
            fresh = node in colliders and node not in beside_earlier and node not in path
            if fresh and usable((*path, node)):
                yield (*path, node)

    starts: list[tuple[str, ...]] = [(node,) for node in sorted(further) if usable((node,))]
    paths = (path for start in starts for path in depth_first(start, longer))
    most = current_limits().optimality_paths
    for tried, path in enumerate(paths):
        if path[-1] in effect.y:
            return True
        if tried == most:
            raise limit_error(
                "optimality_paths", f"whether one set is always best is open after {most:,} paths"
            )
    return False
