"""Turning plans into derivations: this is where variables get their symbols."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Self

from causaldsl.graphs.graph import NO_NODES, Nodes
from causaldsl.identification.calculus import Calculus
from causaldsl.identification.derivation import Derivation, Step
from causaldsl.identification.expressions import Named, Path, Probability, part_at, replace_at
from causaldsl.identification.symbolic import Expression
from causaldsl.identification.terms import Goal, Index, Setting, Slot, Term


@dataclass(frozen=True)
class Scope:
    """Where each variable stands at one place in a formula, and which symbols are in use."""

    settings: Mapping[str, Setting] = field(default_factory=dict)
    taken: frozenset[Slot] = frozenset()
    conditions: Nodes = NO_NODES
    """Variables that every term here is also conditional on."""

    def in_full(self, goal: Goal) -> Goal:
        """The goal with those conditions."""
        return goal._replace(given=goal.given | self.conditions)

    def term(self, goal: Goal) -> Probability:
        """The goal at this place. A variable that nothing sets may stand at any value."""
        goal = self.in_full(goal)
        outcomes, given, do = ({v: self.settings.get(v, 0) for v in names} for names in goal[:3])
        return Probability.of(Term.of(outcomes, given, do, goal.domain))

    def bind(self, variables: Iterable[str]) -> "Scope":
        """The scope inside a sum over the variables, each with a symbol that shadows none."""
        fresh: dict[str, Setting] = {}
        for name in variables:
            primes = 0
            while (name, primes) in self.taken:
                primes += 1
            fresh[name] = primes
        return Scope({**self.settings, **fresh}, self.taken | set(fresh.items()), self.conditions)


class Plan(ABC):
    """How to identify `goal`, and any term that the rules equate with it."""

    goal: Goal
    parts: Sequence["Plan"] = ()
    size: int = 1
    """The number of terms in the formula that it leads to."""

    @abstractmethod
    def write(self, writer: "Writer", path: Path, scope: Scope) -> None:
        """Write the steps that start from the goal, which stands at `path`."""

    def with_parts(self, parts: Sequence["Plan"]) -> Self:
        """The same plan, with other plans for the same parts."""
        changed = copy(self)
        changed.parts, changed.size = parts, sum(part.size for part in parts)
        return changed

    def start(self, writer: "Writer", path: Path, scope: Scope) -> None:
        """Write the steps that start from the query's own term."""
        writer.follow(self, path, scope)


class Writer:
    """Collects the steps of one derivation while it keeps the current expression."""

    def __init__(
        self, calculus: Calculus, start: Expression, continuous: Nodes, named: Mapping[Plan, int]
    ) -> None:
        self._calculus, self._continuous, self._named = calculus, continuous, named
        self._start = self.whole = start
        self._steps: list[Step] = []

    def derivation(self) -> Derivation:
        """What has been written."""
        return Derivation(self._start, tuple(self._steps), self.whole)

    def follow(self, plan: Plan, path: Path, scope: Scope) -> None:
        """Identify the term at `path` by the plan, or by the lemma that stands for it."""
        self.route(path, plan.goal, scope)
        if plan in self._named:
            self._add(Step("lemma", path, Named.of(self._named[plan], scope.term(plan.goal).term)))
        else:
            plan.write(self, path, scope)

    def route(self, path: Path, goal: Goal, scope: Scope) -> None:
        """Turn the term at `path` into the goal by the three rules."""
        here = part_at(self.whole, path)
        for move in self._calculus.route(Goal.of(here.term), scope.in_full(goal)):
            self._add(Step(move.rule, path, scope.term(move.to), separation=move.separation))

    def by_law(self, law: str, path: Path, to: Expression) -> None:
        """Replace the part at `path` by a law of probability."""
        self._add(Step("probability", path, to, law=law))

    def by_theorem(self, rule: str, path: Path, to: Expression) -> None:
        """Replace the part at `path` by a result whose conditions the checker tests itself."""
        self._add(Step(rule, path, to))

    def by_step(self, path: Path, step: Step) -> None:
        """Take a step that was worked out on the part at `path` alone."""
        self._add(replace(step, path=path + step.path))

    def indexes(self, variables: Iterable[str], scope: Scope) -> list[Index]:
        """The indexes of a sum over the variables, given the scope inside it."""
        settings = ((name, scope.settings[name]) for name in variables)
        return [Index(v, p, v in self._continuous) for v, p in settings if isinstance(p, int)]

    def _add(self, step: Step) -> None:
        self._steps.append(step)
        self.whole = replace_at(self.whole, step.path, step.to)


def shared_plans(roots: Iterable[Plan]) -> list[Plan]:
    """The plans of some length that are used more than once, each after those that it uses."""
    uses: Counter[Plan] = Counter()
    finished: list[Plan] = []

    def visit(plan: Plan) -> None:
        uses[plan] += 1
        if uses[plan] == 1:
            for part in plan.parts:
                visit(part)
            finished.append(plan)

    for root in roots:
        visit(root)
    return [plan for plan in finished if uses[plan] > 1 and plan.size > 2]
