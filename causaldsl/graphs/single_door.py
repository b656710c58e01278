"""Adjustment for a direct effect: the single-door criterion (Pearl 2009, Theorem 5.3.1)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from causaldsl.graphs.adjustment import Adjustment, Failure
from causaldsl.graphs.effect import Effect
from causaldsl.graphs.graph import NO_NODES, Graph, Nodes
from causaldsl.graphs.reach import Search, ancestors, descendants
from causaldsl.graphs.separators import Separators


@dataclass(frozen=True)
class SingleDoor:
    """The sets z that separate x from y in a diagram without its arrows from x to y.

    No variable of z may descend from an outcome that x affects. In a linear model, x's coefficient
    in the regression of y on x and z is then that of the arrow. In selected rows the regression is
    the same if z also separates the selection nodes from y.
    """

    effect: Effect

    @property
    def _graph(self) -> Graph:
        return self.effect.possible.graph

    @cached_property
    def arrows(self) -> frozenset[tuple[str, str]]:
        """Those from a treatment to an outcome."""
        effect = self.effect
        return frozenset((a, b) for b in effect.y for a in self._graph.parents(b) if a in effect.x)

    @cached_property
    def through(self) -> Nodes:
        """The outcomes that pass an arrow's effect on to another, whose regression includes it."""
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

    def failure(self, covariates: Nodes) -> Failure | None:
        """Why the set does not meet the criterion, or None if it does."""
        effect = self.effect
        if late := covariates - self.allowed:
            onward = Search(self._graph, effect.y & effect.affected, lambda *step: step[2] == "->")
            path = onward.walk_to(late)
            assert path is not None
            return Failure("effect of outcome", path, path.nodes[-1])
        if (walk := self._separators.open_walk(covariates)) is None:
            return None
        path = walk.without_loops()
        if path.nodes[0] in effect.selected:
            return Failure("selection", path)
        return Failure("indirect path" if set(path.links) == {"->"} else "open path", path)

    def why_no_set(self, required: Nodes = NO_NODES) -> Failure | None:
        """If any set with the required covariates is valid, the one of all allowed causes is."""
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
