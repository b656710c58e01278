"""Expectations: open one into a sum over its distribution, and close it again afterwards."""

from causaldsl.identification.expressions import (
    Expectation,
    Path,
    Probability,
    Product,
    Ratio,
    Summation,
    Weight,
    part_at,
    replace_at,
    walk,
)
from causaldsl.identification.policy_rule import reads_natural
from causaldsl.identification.symbolic import Expression
from causaldsl.identification.terms import sort_slots
from causaldsl.identification.writer import Scope, Writer
from causaldsl.ir.formulas import is_event

DISTRIBUTION: Path = (0, 1)
"""Where the distribution stands in an opened mean, Σ_y f(y) P(y | …)."""


def is_open_mean(node: Expression) -> bool:
    """Whether the node is a sum of a formula times one other factor."""
    body = node.parts[0] if isinstance(node, Summation) else None
    return isinstance(body, Product) and len(body.parts) == 2 and isinstance(body.parts[0], Weight)


def open_mean(writer: Writer, path: Path, scope: Scope, mean: Expectation) -> None:
    """Write the expectation at `path` as a sum."""
    indexes = writer.indexes((name for name, _ in mean.averaged), scope)
    opened = Summation.of(indexes, Product.of([mean.weight, Probability.of(mean.term)]))
    writer.by_law("expectation", path, opened)


def close_mean(writer: Writer, path: Path) -> None:
    """Move the sum at `path` inwards, if one term in a numerator has all that is averaged."""
    opened = part_at(writer.whole, path)
    weight, distribution = opened.parts[0].parts
    averaged = {(index.variable, index.primes) for index in opened.indexes}
    readers = [(at, part) for at, part in walk(distribution) if averaged & set(part.own_slots)]
    if len(readers) != 1:
        return
    [(place, reader)] = readers
    if (
        not isinstance(reader, Probability)
        or reads_natural(reader.term)
        or not averaged <= set(reader.term.outcomes)
    ):
        return
    above = [part_at(distribution, place[:depth]) for depth in range(len(place))]
    linear = all(
        isinstance(node, Product | Summation) or (isinstance(node, Ratio) and child == 0)
        for node, child in zip(above, place, strict=True)
    )
    if linear and set(weight.own_slots) <= averaged.union(reader.term.given):
        writer.by_law("expectation", path, replace_at(distribution, place, _mean(weight, reader)))


def _mean(weight: Weight, reader: Probability) -> Expression:
    term = reader.term
    rest = tuple(slot for slot in term.outcomes if slot not in weight.own_slots)
    if is_event(weight.formula) or not rest:
        return Expectation.of(weight.formula, term)
    averaged = tuple(slot for slot in term.outcomes if slot in weight.own_slots)
    inner = term._replace(outcomes=averaged, given=sort_slots(dict(term.given + rest)))
    return Product.of(
        [Expectation.of(weight.formula, inner), Probability.of(term._replace(outcomes=rest))]
    )
