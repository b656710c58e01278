"""The ways to break a term into others by the laws of probability."""

from collections.abc import Sequence

from causaldsl.graphs.graph import NO_NODES, Nodes
from causaldsl.identification.calculus import Goal
from causaldsl.identification.expressions import Expression, Path, Product, Ratio, Summation
from causaldsl.identification.writer import Plan, Scope, Writer


class Known(Plan):
    """A term that the data give."""

    def __init__(self, goal: Goal) -> None:
        self.goal = goal

    def write(self, writer: Writer, path: Path, scope: Scope) -> None:
        """Nothing is left to do."""


class Quotient(Plan):
    """P(y | w, …) = P(y, w | …) / P(w | …)."""

    def __init__(self, goal: Goal, joint: Plan, margin: Plan) -> None:
        self.goal, self.parts, self.size = goal, (joint, margin), joint.size + margin.size

    def write(self, writer: Writer, path: Path, scope: Scope) -> None:
        outcomes, given, do = self.goal
        joint, margin = Goal(outcomes | given, do=do), Goal(given, do=do)
        writer.by_law("Bayes", path, Ratio.of(scope.term(joint), scope.term(margin)))
        for child, part in enumerate(self.parts):
            writer.follow(part, (*path, child), scope)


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
        for child, (outcomes, earlier, _) in enumerate(factors):
            group = group_of[min(outcomes)]
            writer.route((*body, child), Goal(outcomes, earlier & group.outcomes, group.do), scope)
        order = reading_order(self.parts)
        writer.by_law("chain rule", body, Product.of([scope.term(self.groups[i]) for i in order]))
        _follow_each(writer, body, scope, [self.parts[i] for i in order])


def chain_factors(goal: Goal, blocks: Sequence[Nodes]) -> list[Goal]:
    """Each block given the goal's conditions and the blocks before it."""
    factors, earlier = [], goal.given
    for block in blocks:
        factors.append(Goal(block, earlier, goal.do))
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
