"""The answers that readers know by name: no effect, adjustment and the front door."""

from collections.abc import Sequence
from typing import NamedTuple

from causaldsl.graphs.adjustment import Adjustment
from causaldsl.graphs.effect import Effect
from causaldsl.graphs.frontdoor import FrontDoor
from causaldsl.graphs.graph import NO_NODES, Nodes
from causaldsl.graphs.reach import topological_order
from causaldsl.identification.calculus import Calculus, Goal
from causaldsl.identification.expressions import Expression, Path, Product, Summation
from causaldsl.identification.plans import Chain, Known, expand
from causaldsl.identification.writer import Plan, Scope, Writer


class Solution(NamedTuple):
    """A plan, with the name of its method and the variables that the method goes through."""

    plan: Plan
    method: str
    through: Nodes = NO_NODES


def textbook_solution(calculus: Calculus, goal: Goal, observed: Nodes) -> Solution | None:
    """The first of the named methods that applies."""
    if not goal.do:
        return Solution(Known(goal), "observation")
    if seen := calculus.without_actions(goal):
        return Solution(Known(seen), "adjustment" if seen.given & goal.do else "no effect")
    core = calculus.core(goal)
    # Readers expect the conditions that they asked about to stay conditions.
    as_asked = Goal(goal.outcomes, goal.given & core.variables, goal.do & core.do)
    if as_asked != core and calculus.equal(as_asked, core):
        solution = adjustment(calculus, as_asked, observed)
        if solution:
            return solution
    return adjustment(calculus, core, observed) or frontdoor(calculus, core, observed)


def adjustment(calculus: Calculus, goal: Goal, observed: Nodes) -> Solution | None:
    """Σ_z P(y | x, z, w) P(z | w), with covariates that x does not affect if there are such."""
    y, given, x = goal
    criterion = Adjustment(Effect(calculus.possible, x, y, observed - x - y))
    if criterion.obstacle:
        return None
    affected = criterion.effect.affected
    covariates = criterion.separators.minimal(observed - affected, given)
    if covariates is not None:
        covariates -= given
        outcome, weight = Goal(y, given | covariates | x), Goal(covariates, given)
        if covariates and calculus.equal(weight._replace(do=x), weight):
            plan = Chain(goal, [covariates, y], [Known(weight), Known(outcome)])
            return Solution(plan, "adjustment", covariates)
    if given or (covariates := criterion.minimal()) is None:
        return None
    if not calculus.graph.is_diagram:
        return Solution(ByCriterion(goal, covariates), "adjustment", covariates)
    late = [frozenset([z]) for z in topological_order(calculus.graph) if z in covariates & affected]
    blocks = [block for block in (covariates - affected, *late) if block]
    return Solution(StepwiseAdjustment(calculus, goal, blocks), "adjustment", covariates)


def frontdoor(calculus: Calculus, goal: Goal, observed: Nodes) -> Solution | None:
    """Σ_z P(z | x) Σ_x′ P(y | x′, z) P(x′) (Pearl 1995)."""
    y, given, x = goal
    effect = Effect(calculus.possible, x, y, observed - x - y)
    mediators = None if given else FrontDoor(effect).minimal(effect.covariates)
    if not mediators:
        return None
    onward = Chain(Goal(y, do=mediators), [x, y], [Known(Goal(x)), Known(Goal(y, x | mediators))])
    plan = Chain(goal, [mediators, y], [Known(Goal(mediators, x)), onward])
    return Solution(plan, "front-door", mediators)


class ByCriterion(Plan):
    """Adjustment in one step, where no one sequence of rules serves every diagram of a class."""

    size = 2

    def __init__(self, goal: Goal, covariates: Nodes) -> None:
        self.goal, self._covariates = goal, covariates

    def write(self, writer: Writer, path: Path, scope: Scope) -> None:
        scope = scope.bind(self._covariates)
        writer.by_theorem("adjustment", path, _adjusted(writer, scope, self.goal, self._covariates))


def _adjusted(writer: Writer, scope: Scope, goal: Goal, covariates: Nodes) -> Expression:
    outcome = scope.term(Goal(goal.outcomes, covariates | goal.do))
    weights = [scope.term(Goal(covariates))] if covariates else []
    return Summation.of(writer.indexes(covariates, scope), Product.of([outcome, *weights]))


class StepwiseAdjustment(Plan):
    """Adjustment for covariates of which some are effects of one of several treatments.

    Given the blocks before it, each block is either unmoved by the treatments or says nothing
    about the outcomes. Either way it can be brought in with its observed distribution.
    """

    size = 2

    def __init__(self, calculus: Calculus, goal: Goal, blocks: Sequence[Nodes]) -> None:
        self.goal, self._calculus, self._blocks = goal, calculus, blocks

    def write(self, writer: Writer, path: Path, scope: Scope) -> None:
        (y, seen, x), place = self.goal, path
        for block in self._blocks:
            weight, outcome = Goal(block, seen), Goal(y, seen | block, x)
            if self._calculus.equal(weight._replace(do=x), weight):
                factors = [weight._replace(do=x), outcome]
                body, scope = expand(writer, place, scope, Goal(y, seen, x), factors)
                writer.route((*body, 0), weight, scope)
            else:
                scope, body = scope.bind(block), (*place, 0)
                average = Product.of([scope.term(weight), scope.term(Goal(y, seen, x))])
                writer.by_law(
                    "marginalise", place, Summation.of(writer.indexes(block, scope), average)
                )
                writer.route((*body, 1), outcome, scope)
            seen, place = seen | block, (*body, 1)
        writer.route(place, Goal(y, seen | x), scope)
        writer.by_law("chain rule", path, _adjusted(writer, scope, self.goal, seen))
