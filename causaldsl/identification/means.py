"""Expectations: open one into a sum over its distribution, and close it again afterwards."""

from causaldsl.identification.expressions import (
    Expectation,
    Expression,
    Path,
    Probability,
    Product,
    Ratio,
    Summation,
    Term,
    part_at,
    replace_at,
    walk,
)
from causaldsl.identification.writer import Plan, Scope, Writer
from causaldsl.ir.formulas import Comparison, Formula, Logical, Not


def is_event(formula: Formula) -> bool:
    """Whether the formula is true or false, so that its mean is a probability."""
    return isinstance(formula, Comparison | Logical | Not)


def write_mean(writer: Writer, path: Path, scope: Scope, mean: Expectation, plan: Plan) -> None:
    """Identify the expectation at `path` by a plan for its distribution."""
    indexes = writer.indexes((name for name, _ in mean.averaged), scope)
    opened = Summation.of(indexes, Product.of([mean.weight, Probability.of(mean.term)]))
    writer.by_law("expectation", path, opened)
    writer.follow(plan, (*path, 0, 1), scope)
    if closed := _close(mean, part_at(writer.whole, (*path, 0, 1))):
        writer.by_law("expectation", path, closed)


def _close(mean: Expectation, distribution: Expression) -> Expression | None:
    """Move the sum inwards, if one term in a numerator has all that is averaged."""
    averaged = set(mean.averaged)
    readers = [(at, part) for at, part in walk(distribution) if averaged & set(part.own_slots)]
    (path, reader), *others = readers
    if others or not isinstance(reader, Probability) or not averaged <= set(reader.term.outcomes):
        return None
    if not set(mean.weight.own_slots) <= averaged.union(reader.term.given):
        return None
    above = (part_at(distribution, path[:depth]) for depth in range(len(path)))
    if any(isinstance(node, Ratio) and child for node, child in zip(above, path, strict=True)):
        return None
    term = reader.term
    rest = tuple(slot for slot in term.outcomes if slot not in averaged)
    if is_event(mean.formula) or not rest:
        return replace_at(distribution, path, Expectation.of(mean.formula, term))
    inner = Term.of(dict(mean.averaged), dict(term.given + rest), dict(term.do), term.domain)
    factors = [Expectation.of(mean.formula, inner), Probability.of(term._replace(outcomes=rest))]
    return replace_at(distribution, path, Product.of(factors))
