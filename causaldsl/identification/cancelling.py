"""Shortening a finished formula by the laws of probability."""

from collections.abc import Iterator

from causaldsl.identification.expressions import (
    Path,
    Probability,
    Product,
    Ratio,
    Summation,
    part_at,
    replace_at,
    walk,
)
from causaldsl.identification.symbolic import Expression
from causaldsl.identification.terms import Slot, sort_slots
from causaldsl.identification.writer import Writer


def cancel_denominators(writer: Writer, path: Path) -> None:
    """Turn each Σ … P(a, b) / P(b) below `path` into Σ … P(a | b)."""
    for place, node in reversed(list(walk(part_at(writer.whole, path), path))):
        simple = isinstance(node, Ratio) and isinstance(node.parts[1], Probability)
        if simple and (shorter := _absorbed(*part_at(writer.whole, place).parts)):
            writer.by_law("cancel", place, shorter)


def _absorbed(numerator: Expression, denominator: Probability) -> Expression | None:
    below = denominator.term
    for path, factor, bound in _factors(numerator, (), frozenset()):
        term = factor.term
        alike = term._replace(outcomes=below.outcomes) == below and bound.isdisjoint(below.slots)
        if alike and set(below.outcomes) <= set(term.outcomes):
            rest = tuple(slot for slot in term.outcomes if slot not in below.outcomes)
            if rest:
                given = sort_slots(dict(term.given + below.outcomes))
                return replace_at(
                    numerator, path, Probability.of(term._replace(outcomes=rest, given=given))
                )
            if not path:
                return Product.of([])
            if isinstance(product := part_at(numerator, path[:-1]), Product):
                others = [part for child, part in enumerate(product.parts) if child != path[-1]]
                return replace_at(numerator, path[:-1], Product.of(others))
    return None


def _factors(
    node: Expression, path: Path, bound: frozenset[Slot]
) -> Iterator[tuple[Path, Probability, frozenset[Slot]]]:
    if isinstance(node, Probability):
        yield path, node, bound
    elif isinstance(node, Product | Summation):
        if isinstance(node, Summation):
            bound |= {(index.variable, index.primes) for index in node.indexes}
        for child, part in enumerate(node.parts):
            yield from _factors(part, (*path, child), bound)
