"""The ways to break a term into others by the laws of probability."""

from collections.abc import Callable, Mapping, Sequence

from causaldsl.graphs.graph import NO_NODES, Nodes
from causaldsl.identification.derivation import Step
from causaldsl.identification.expressions import Path, Product, Ratio, Summation, part_at, walk
from causaldsl.identification.symbolic import Expression
from causaldsl.identification.terms import Goal
from causaldsl.identification.writer import Plan, Scope, Writer


class Known(Plan):
    """A term that the data give."""

    def __init__(self, goal: Goal) -> None:
        self.goal = goal

    def write(self, writer: Writer, path: Path, scope: Scope) -> None:
        """Nothing is left to do."""


class Quotient(Plan):
    """P(y | w, …) = P(y, w | …) / P(w | …), where w is `over`."""

    def __init__(self, goal: Goal, over: Nodes, plan_for: Callable[[Goal], Plan]) -> None:
        self.goal, self._sides = goal, quotient_sides(goal, over)
        self.parts = [plan_for(side) for side in self._sides]
        self.size = sum(part.size for part in self.parts)

    def write(self, writer: Writer, path: Path, scope: Scope) -> None:
        writer.by_law("Bayes", path, Ratio.of(*map(scope.term, self._sides)))
        for child, part in enumerate(self.parts):
            writer.follow(part, (*path, child), scope)


def quotient_sides(goal: Goal, over: Nodes) -> tuple[Goal, Goal]:
    """The numerator and the denominator by which some conditions leave the goal."""
    kept = goal.given - over
    return goal.of_outcomes(goal.outcomes | over, kept), goal.of_outcomes(over, kept)


class Chain(Plan):
    """Sum over further variables and apply the chain rule, with one part for each block."""

    def __init__(self, goal: Goal, blocks: Sequence[Nodes], parts: Sequence[Plan]) -> None:
        self.goal, self.blocks, self.parts = goal, blocks, parts
        self.size = sum(part.size for part in parts)

    def write(self, writer: Writer, path: Path, scope: Scope) -> None:
        order = reading_order(self.parts)
        factors = chain_factors(self.goal, self.blocks)
        body, scope = expand(writer, path, scope, self.goal, [factors[i] for i in order])
        _follow_each(writer, body, scope, [self.parts[i] for i in order])


class Regrouped(Plan):
    """Tian's factorisation: after the chain rule, gather the blocks of each group into one term.

    Each of `groups` is P(c | do(parents of c)) for a union c of districts, and has one part.
    """

    def __init__(
        self, goal: Goal, blocks: Sequence[Nodes], groups: Sequence[Goal], parts: Sequence[Plan]
    ) -> None:
        self.goal, self.blocks, self.groups, self.parts = goal, blocks, groups, parts
        self.size = sum(part.size for part in parts)

    def write(self, writer: Writer, path: Path, scope: Scope) -> None:
        factors = chain_factors(self.goal, self.blocks)[::-1]
        body, scope = expand(writer, path, scope, self.goal, factors)
        group_of = {name: group for group in self.groups for name in group.outcomes}
        for child, (outcomes, earlier, _, _) in enumerate(factors):
            group = group_of[min(outcomes)]
            writer.route(
                (*body, child), group.of_outcomes(outcomes, earlier & group.outcomes), scope
            )
        order = reading_order(self.parts)
        writer.by_law("chain rule", body, Product.of([scope.term(self.groups[i]) for i in order]))
        _follow_each(writer, body, scope, [self.parts[i] for i in order])


class Rewritten(Plan):
    """Steps that turn a query of another kind into plain terms, and a plan for each of those."""

    def __init__(self, steps: Sequence[Step], plans: Mapping[Path, Plan]) -> None:
        self._steps, self._plans, self.parts = steps, plans, list(plans.values())
        self.size = sum(part.size for part in self.parts)

    def start(self, writer: Writer, path: Path, scope: Scope) -> None:
        self.write(writer, path, scope)

    def write(self, writer: Writer, path: Path, scope: Scope) -> None:
        for step in self._steps:
            writer.by_step(path, step)
        formula = part_at(writer.whole, path)
        taken = scope.taken.union(slot for _, part in walk(formula) for slot in part.own_slots)
        for place, plan in self._plans.items():
            own = dict(part_at(formula, place).own_slots)
            writer.follow(plan, path + place, Scope({**scope.settings, **own}, taken))


def chain_factors(goal: Goal, blocks: Sequence[Nodes]) -> list[Goal]:
    """Each block given the goal's conditions and the blocks before it."""
    factors, earlier = [], goal.given
    for block in blocks:
        factors.append(goal.of_outcomes(block, earlier))
        earlier |= block
    return factors


def expand(
    writer: Writer, path: Path, scope: Scope, goal: Goal, factors: Sequence[Goal]
) -> tuple[Path, Scope]:
    """Write the goal as a sum of the factors' product; give that product's path and scope."""
    summed = NO_NODES.union(*(factor.outcomes for factor in factors)) - goal.outcomes
    scope = scope.bind(summed)
    body: Expression = Product.of([scope.term(factor) for factor in factors])
    if summed or len(factors) > 1:
        law = "marginalise" if summed else "chain rule"
        writer.by_law(law, path, Summation.of(writer.indexes(summed, scope), body))
    return ((*path, 0) if summed else path), scope


def reading_order(parts: Sequence[Plan]) -> list[int]:
    """Single terms first, effects before causes, so that an inner sum needs no brackets."""
    return sorted(range(len(parts)), key=lambda i: (parts[i].size > 1, -i))


def _follow_each(writer: Writer, body: Path, scope: Scope, parts: Sequence[Plan]) -> None:
    for child, part in enumerate(parts):
        writer.follow(part, (*body, child) if len(parts) > 1 else body, scope)
