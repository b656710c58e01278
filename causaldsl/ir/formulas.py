"""Formulas: the right sides of equations, and what queries ask about."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, Literal, TypeAlias, TypeVar, cast

from causaldsl.errors import Span

Value: TypeAlias = int | float | str
"""What a variable can equal: a number, or the label of a level."""
Relation: TypeAlias = Literal["==", "!=", "<", "<=", ">", ">="]

T = TypeVar("T")
Recursion: TypeAlias = Generator[Any, Any, T]
"""A recursive call for `run`. It yields the calls that it would make, and is sent their results."""


def run(call: Recursion[T]) -> T:
    """The result of a recursion, on a stack of our own, so that a formula may nest to any depth."""
    stack, result = [call], None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as done:
            stack.pop()
            result = done.value
    return cast(T, result)


def has_labels(levels: Iterable[Value]) -> bool:
    """Whether some level is no number."""
    return any(isinstance(level, str) for level in levels)


@dataclass(frozen=True)
class Node:
    """A part of the IR. It knows where it was written, but equality ignores that."""

    span: Span | None = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True, eq=False)
class Formula(Node):
    """An expression with a value. It may nest deeply: walk it with `parts_of` or `run`."""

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


def transform(root: Any, replacement: Callable[[Any], Node | None]) -> Any:
    """The tree with parts replaced, from the top down. It may nest to any depth.

    `replacement` gives the node to put in a part's place, which is not searched further, or None
    to go on to the part's children. Parts in which nothing changes are kept, not copied.
    """

    def visit(part: Node) -> Recursion[Node]:
        if (replaced := replacement(part)) is not None:
            return replaced
        old, new = children_of(part), []
        for child in old:
            new.append((yield visit(child)))
        if all(a is b for a, b in zip(old, new, strict=True)):
            return part
        in_turn = iter(new)
        return cast(Node, with_children(part, lambda _: next(in_turn)))

    return run(visit(root))


def with_variables(root: Any, change: Callable[[Variable], Formula]) -> Any:
    """The tree with each variable changed, subscripts and all."""
    return transform(root, lambda part: change(part) if isinstance(part, Variable) else None)


def renamed(root: Any, new_name: Callable[[str], str]) -> Any:
    """A formula or a query's part, with other names in its variables and actions."""

    def changed(part: Node) -> Node | None:
        if isinstance(part, Variable):
            under = tuple(renamed(action, new_name) for action in part.under)
            return replace(part, name=new_name(part.name), under=under)
        if isinstance(part, Action):
            value = part.value and renamed(part.value, new_name)
            return replace(part, variable=new_name(part.variable), value=value)
        return None

    return transform(root, changed)


def with_params(root: Any, formulas: Mapping[str, Formula]) -> Any:
    """The tree with these formulas in place of the params that they are named after."""
    return transform(root, lambda p: formulas.get(p.name) if isinstance(p, Coefficient) else None)


def parts_of(root: Node) -> Iterator[Node]:
    """`root` and every node inside it, in the order written."""
    stack = [root]
    while stack:
        part = stack.pop()
        yield part
        stack += reversed(children_of(part))


def branches_of(formula: Formula) -> Iterator[Formula]:
    """The parts whose value the formula may take as it is: the ends of its nested `if`s."""
    pending = [formula]
    while pending:
        if isinstance(part := pending.pop(), Conditional):
            pending += [part.alternative, part.consequent]
        else:
            yield part


def equals(variable: Variable, value: Value) -> Comparison:
    """The event `variable = value`."""
    return Comparison(variable, "==", Constant(value))


def is_event(formula: Formula) -> bool:
    """Whether the formula is true or false, so that its mean is a probability."""
    return isinstance(formula, Comparison | Logical | Not)


def variables_in(root: Node) -> tuple[str, ...]:
    """The names of the variables that `root` reads, in order of first use."""
    return tuple(dict.fromkeys(p.name for p in parts_of(root) if isinstance(p, Variable)))


def params_in(root: Node | None) -> list[str]:
    """The params that a formula or mechanism uses, in order of first use."""
    parts = () if root is None else parts_of(root)
    return list(dict.fromkeys(part.name for part in parts if isinstance(part, Coefficient)))


def read_by(formulas: Iterable[Formula]) -> list[Variable]:
    """The variables of the formulas in order of first use, without those in their subscripts."""
    found, stack = [], list[Node](formulas)[::-1]
    while stack:
        if isinstance(part := stack.pop(), Variable):
            found.append(part)
        else:
            stack += reversed(children_of(part))
    return list(dict.fromkeys(found))
