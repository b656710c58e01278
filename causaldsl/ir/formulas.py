"""Formulas: the right sides of equations, and what queries ask about."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Literal, TypeAlias

from causaldsl.errors import Span

Value: TypeAlias = int | float | str
"""What a variable can equal: a number, or the label of a level."""
Relation: TypeAlias = Literal["==", "!=", "<", "<=", ">", ">="]


@dataclass(frozen=True)
class Node:
    """A part of the IR. It knows where it was written, but equality ignores that."""

    span: Span | None = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Formula(Node):
    """An expression with a value."""


@dataclass(frozen=True)
class Constant(Formula):
    """A number, or the label of a level."""

    value: Value


@dataclass(frozen=True)
class Action(Node):
    """`x` or `x = 1` in `do(…)` or `y[…]`. The value may be a counterfactual: `m = m[x = 0]`."""

    variable: str
    value: Constant | Variable | None = None


@dataclass(frozen=True)
class Variable(Formula):
    """A variable; with actions, the counterfactual `y[x = 1]`."""

    name: str
    under: tuple[Action, ...] = ()


@dataclass(frozen=True)
class Coefficient(Formula):
    """A use of a `param`."""

    name: str


@dataclass(frozen=True)
class Negative(Formula):
    """`-operand`. A negative number is a `Constant` instead."""

    operand: Formula


@dataclass(frozen=True)
class Arithmetic(Formula):
    """A run of `+` and `-`, or of `*` and `/`, read left to right. Flat, so it can be long."""

    operands: tuple[Formula, ...]
    operators: tuple[Literal["+", "-", "*", "/"], ...]


@dataclass(frozen=True)
class Power(Formula):
    """`base ^ exponent`."""

    base: Formula
    exponent: Formula


@dataclass(frozen=True)
class Comparison(Formula):
    """`left == right` and the like. A query's `y = 1` is the relation "=="."""

    left: Formula
    relation: Relation
    right: Formula


@dataclass(frozen=True)
class Logical(Formula):
    """A run of `and`, or of `or`."""

    operator: Literal["and", "or"]
    operands: tuple[Formula, ...]


@dataclass(frozen=True)
class Not(Formula):
    """`not operand`."""

    operand: Formula


@dataclass(frozen=True)
class Conditional(Formula):
    """`if condition then consequent else alternative`."""

    condition: Formula
    consequent: Formula
    alternative: Formula


@dataclass(frozen=True)
class Call(Formula):
    """A known function such as `exp`, or an unknown one such as `f`."""

    function: str
    arguments: tuple[Formula, ...]


@dataclass(frozen=True)
class Draw(Formula):
    """One independent draw from a distribution."""

    distribution: str
    arguments: tuple[Formula, ...]


def parts_of(root: Node) -> Iterator[Node]:
    """`root` and every node inside it, in the order written."""
    stack: list[object] = [root]
    while stack:
        part = stack.pop()
        if isinstance(part, Node):
            yield part
            stack += [getattr(part, slot.name) for slot in reversed(fields(part))]
        elif isinstance(part, tuple):
            stack += reversed(part)


def variables_in(root: Node) -> tuple[str, ...]:
    """The names of the variables that `root` reads, in order of first use."""
    return tuple(dict.fromkeys(p.name for p in parts_of(root) if isinstance(p, Variable)))
