"""Formulas: the right sides of equations, and what queries ask about."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, Literal, TypeAlias

from causaldsl.errors import Span

Value: TypeAlias = int | float | str
"""What a variable can equal: a number, or the label of a level."""
Relation: TypeAlias = Literal["==", "!=", "<", "<=", ">", ">="]


@dataclass(frozen=True)
class Node:
    """A part of the IR. It knows where it was written, but equality ignores that."""

    span: Span | None = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True, eq=False)
class Formula(Node):
    """An expression with a value. It may nest too deeply for recursion: use `parts_of`."""

    def _flattened(self) -> tuple[object, ...]:
        flat: list[object] = []
        stack: list[object] = [self]
        while stack:
            part = stack.pop()
            if isinstance(part, Node):
                flat.append(type(part))
                stack += _contents(part)
            elif isinstance(part, tuple):
                flat.append(len(part))
                stack += part
            else:
                flat.append((part,))
        return tuple(flat)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self._flattened() == other._flattened()

    def __hash__(self) -> int:
        return hash(self._flattened())


@dataclass(frozen=True, eq=False)
class Constant(Formula):
    """A number, or the label of a level."""

    value: Value


@dataclass(frozen=True)
class Action(Node):
    """`x` or `x = 1` in `do(…)` or `y[…]`. The value may be a counterfactual: `m = m[x = 0]`."""

    variable: str
    value: Constant | Variable | None = None


@dataclass(frozen=True, eq=False)
class Variable(Formula):
    """A variable; with actions, the counterfactual `y[x = 1]`."""

    name: str
    under: tuple[Action, ...] = ()


@dataclass(frozen=True, eq=False)
class Coefficient(Formula):
    """A use of a `param`."""

    name: str


@dataclass(frozen=True, eq=False)
class Negative(Formula):
    """`-operand`. A negative number is a `Constant` instead."""

    operand: Formula


@dataclass(frozen=True, eq=False)
class Arithmetic(Formula):
    """A run of `+` and `-`, or of `*` and `/`, read left to right. Flat, so it can be long."""

    operands: tuple[Formula, ...]
    operators: tuple[Literal["+", "-", "*", "/"], ...]


@dataclass(frozen=True, eq=False)
class Power(Formula):
    """`base ^ exponent`."""

    base: Formula
    exponent: Formula


@dataclass(frozen=True, eq=False)
class Comparison(Formula):
    """`left == right` and the like. A query's `y = 1` is the relation "=="."""

    left: Formula
    relation: Relation
    right: Formula


@dataclass(frozen=True, eq=False)
class Logical(Formula):
    """A run of `and`, or of `or`."""

    operator: Literal["and", "or"]
    operands: tuple[Formula, ...]


@dataclass(frozen=True, eq=False)
class Not(Formula):
    """`not operand`."""

    operand: Formula


@dataclass(frozen=True, eq=False)
class Conditional(Formula):
    """`if condition then consequent else alternative`."""

    condition: Formula
    consequent: Formula
    alternative: Formula


@dataclass(frozen=True, eq=False)
class Call(Formula):
    """A known function such as `exp`, or an unknown one such as `f`."""

    function: str
    arguments: tuple[Formula, ...]


@dataclass(frozen=True, eq=False)
class Draw(Formula):
    """One independent draw from a distribution."""

    distribution: str
    arguments: tuple[Formula, ...]


@cache
def _slots(cls: type) -> tuple[str, ...]:
    # Keyword fields, such as the part behind the bar in P(…), are written last.
    return tuple(s.name for s in sorted(fields(cls), key=lambda s: bool(s.kw_only)) if s.compare)


def _contents(node: Node) -> list[object]:
    cls: type = type(node)
    return [getattr(node, slot) for slot in _slots(cls)]


def children_of(node: Node) -> list[Node]:
    """The nodes directly inside `node`."""
    groups = (part if isinstance(part, tuple) else (part,) for part in _contents(node))
    return [child for group in groups for child in group if isinstance(child, Node)]


def with_children(node: Any, change: Callable[[Any], Node]) -> Any:
    """The node with `change` applied to each node directly inside it."""

    def changed(content: object) -> object:
        if isinstance(content, tuple):
            return tuple(map(changed, content))
        return change(content) if isinstance(content, Node) else content

    cls: type = type(node)
    return replace(node, **{slot: changed(getattr(node, slot)) for slot in _slots(cls)})


def with_variables(node: Any, change: Callable[[Variable], Formula]) -> Any:
    """The node with each variable changed, subscripts and all."""
    if isinstance(node, Variable):
        return change(node)
    return with_children(node, lambda child: with_variables(child, change))


def parts_of(root: Node) -> Iterator[Node]:
    """`root` and every node inside it, in the order written."""
    stack = [root]
    while stack:
        part = stack.pop()
        yield part
        stack += reversed(children_of(part))


def equals(variable: Variable, value: Value) -> Comparison:
    """The event `variable = value`."""
    return Comparison(variable, "==", Constant(value))


def is_event(formula: Formula) -> bool:
    """Whether the formula is true or false, so that its mean is a probability."""
    return isinstance(formula, Comparison | Logical | Not)


def variables_in(root: Node) -> tuple[str, ...]:
    """The names of the variables that `root` reads, in order of first use."""
    return tuple(dict.fromkeys(p.name for p in parts_of(root) if isinstance(p, Variable)))


def read_by(formulas: Iterable[Formula]) -> list[Variable]:
    """The variables of the formulas in order of first use, without those in their subscripts."""
    found, stack = [], list[Node](formulas)[::-1]
    while stack:
        if isinstance(part := stack.pop(), Variable):
            found.append(part)
        else:
            stack += reversed(children_of(part))
    return list(dict.fromkeys(found))
