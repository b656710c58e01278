"""Whether two expressions are equal by the laws of probability alone.

Each side is brought to a normal form: a product of powers of joint probabilities, in which
P(a | b) is J(a, b) / J(b). The chain rule, Bayes' rule and cancelling then change nothing, and a
sum goes away where its symbol is in one joint only. Equal forms prove equality for all positive
distributions. The converse fails, so a true step may be refused but a false one is never passed.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple, TypeAlias

from causaldsl.identification.expressions import (
    Expectation,
    Expression,
    Named,
    Probability,
    Product,
    Ratio,
    Slot,
    Slots,
    Summation,
    Term,
    Weight,
)

Mention: TypeAlias = tuple[Slot, int]
"""A slot, and which of the sums over that symbol binds it: 0 for none."""
Scope: TypeAlias = Mapping[Slot, int]


class Joint(NamedTuple):
    """The probability of `outcomes` in one domain under one set of actions."""

    outcomes: frozenset[Mention]
    do: frozenset[Mention]
    domain: str | None

    @property
    def mentions(self) -> frozenset[Mention]:
        return self.outcomes | self.do


class Opaque(NamedTuple):
    """A factor that no law looks into."""

    key: Hashable
    mentions: frozenset[Mention]


class Total(NamedTuple):
    """A sum that cannot be carried out."""

    bound: frozenset[Mention]
    body: frozenset[tuple["Factor", int]]
    mentions: frozenset[Mention]
    is_total: bool = True  # Named tuples compare as tuples; a fourth field sets it apart.


Factor: TypeAlias = Joint | Opaque | Total
Powers: TypeAlias = dict[Factor, int]


def equal_by_probability(first: Expression, second: Expression) -> bool:
    """Whether the two have one normal form."""
    return _Normaliser().form(first, {}) == _Normaliser().form(second, {})


class _Normaliser:
    def __init__(self) -> None:
        self._sums_over: Counter[Slot] = Counter()

    def form(self, node: Expression, scope: Scope) -> Powers:
        if isinstance(node, Probability | Named):
            return _term(node.term, scope)
        if isinstance(node, Weight):
            return _weight(node, scope)
        if isinstance(node, Expectation):
            inner, bound = self._bind(node.averaged, scope)
            weight = _weight(node.weight, inner)
            return _total(bound, _multiply(weight, _term(node.term, inner).items()))
        if isinstance(node, Summation):
            inner, bound = self._bind(((i.variable, i.primes) for i in node.indexes), scope)
            return _total(bound, self.form(node.parts[0], inner))
        parts = [self.form(part, scope) for part in node.parts]
        if isinstance(node, Ratio):
            return _multiply(parts[0], ((f, -power) for f, power in parts[1].items()))
        if isinstance(node, Product):
            return _multiply({}, (entry for part in parts for entry in part.items()))
        key = (node.with_parts([]), *(frozenset(part.items()) for part in parts))
        return {Opaque(key, _mentions(f for part in parts for f in part)): 1}

    def _bind(self, slots: Iterable[Slot], scope: Scope) -> tuple[Scope, set[Mention]]:
        """Number each sum's symbols apart, so that moving a sum can never capture one."""
        bound = set(slots)
        self._sums_over.update(bound)
        numbers = {slot: self._sums_over[slot] for slot in bound}
        return {**scope, **numbers}, set(numbers.items())


def _mentioned(slots: Slots, scope: Scope) -> frozenset[Mention]:
    return frozenset((slot, scope.get(slot, 0)) for slot in slots)


def _mentions(factors: Iterable[Factor]) -> frozenset[Mention]:
    return frozenset().union(*(factor.mentions for factor in factors))


def _term(term: Term, scope: Scope) -> Powers:
    given, do = _mentioned(term.given, scope), _mentioned(term.do, scope)
    joint = Joint(_mentioned(term.outcomes, scope) | given, do, term.domain)
    return _multiply({}, [(joint, 1), (Joint(given, do, term.domain), -1)])


def _weight(weight: Weight, scope: Scope) -> Powers:
    mentions = _mentioned(weight.own_slots, scope)
    return {Opaque(weight.formula, mentions): 1}


def _multiply(powers: Powers, by: Iterable[tuple[Factor, int]]) -> Powers:
    for factor, power in by:
        total = powers.pop(factor, 0) + power
        if total and not (isinstance(factor, Joint) and not factor.outcomes):
            powers[factor] = total
    return powers


def _total(bound: set[Mention], body: Powers) -> Powers:
    """Merge inner sums into this one, carry out what can be, and pull out what is constant."""
    for inner in [f for f, power in body.items() if isinstance(f, Total) and power == 1]:
        if inner.mentions & bound:
            del body[inner]
            bound |= inner.bound
            _multiply(body, inner.body)
    while _marginalise(bound, body):
        pass
    if not bound:
        return body
    inside = {factor: body.pop(factor) for factor in list(body) if factor.mentions & bound}
    total = Total(frozenset(bound), frozenset(inside.items()), _mentions(inside) - bound)
    return _multiply(body, [(total, 1)])


def _marginalise(bound: set[Mention], body: Powers) -> bool:
    uses = Counter(mention for factor in body for mention in factor.mentions & bound)
    for factor, power in body.items():
        if isinstance(factor, Joint) and power == 1:
            gone = {mention for mention in factor.outcomes & bound if uses[mention] == 1}
            if gone:
                bound -= gone
                _multiply(
                    body, [(factor, -1), (factor._replace(outcomes=factor.outcomes - gone), 1)]
                )
                return True
    return False
