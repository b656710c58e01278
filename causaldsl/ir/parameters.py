"""Params that are functions of others: their order, their linear forms, and linear constraints."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from graphlib import TopologicalSorter
from typing import Any, TypeAlias, TypeVar

from causaldsl.errors import LimitError
from causaldsl.ir.formulas import (
    Arithmetic,
    Call,
    Coefficient,
    Constant,
    Formula,
    Negative,
    Node,
    Power,
    Variable,
    children_of,
    parts_of,
)
from causaldsl.ir.functions import FUNCTIONS
from causaldsl.ir.mechanisms import Parameter

Affine: TypeAlias = dict[str | None, float]
"""c₀ + Σ cᵢ·paramᵢ over free params. The key None holds c₀, and no entry is 0."""
Forms: TypeAlias = Mapping[str, Affine | None]
"""Each param in terms of the free ones; None where that is not linear."""
Terms: TypeAlias = dict[str | None, Affine]
"""A formula that is linear in variables: the weight of each, and under None the rest."""

MAX_STEPS = 10_000_000
_CANCELLED = 1e-12  # What rounding can leave of a sum that is 0, as a share of its terms.

K = TypeVar("K", bound=Hashable)
N = TypeVar("N", bound=Node)


class ContradictionError(ValueError):
    """The equation at `index` cannot hold together with the others."""

    def __init__(self, index: int) -> None:
        self.index = index


def params_in(node: Node | None) -> list[str]:
    """The params that a formula or mechanism uses, in order of first use."""
    parts = () if node is None else parts_of(node)
    return list(dict.fromkeys(part.name for part in parts if isinstance(part, Coefficient)))


def in_order(parameters: Iterable[Parameter]) -> list[Parameter]:
    """Each param after those that define it. Raises graphlib's `CycleError` on a circle."""
    named = {each.name: each for each in parameters}
    uses = {name: params_in(each.definition) for name, each in named.items()}
    return [named[name] for name in TopologicalSorter(uses).static_order()]


def forms_of(parameters: Iterable[Parameter]) -> Forms:
    """The linear form of each param."""
    forms: dict[str, Affine | None] = {}
    for each in in_order(parameters):
        if each.value is not None:
            forms[each.name] = {None: float(each.value)} if each.value else {}
        elif each.definition is not None:
            forms[each.name] = affine_of(each.definition, forms)
        else:
            forms[each.name] = {each.name: 1.0}
    return forms


def number_of(form: Affine) -> float | None:
    """The form's value, if it has no free param."""
    return form.get(None, 0.0) if form.keys() <= {None} else None


def add_multiple(total: dict[K, float], factor: float, form: Mapping[K, float]) -> None:
    """total += factor · form, without the entries that cancel."""
    for key, value in form.items():
        total[key] = total.get(key, 0.0) + factor * value
        if abs(total[key]) <= _CANCELLED * abs(factor * value) < math.inf:
            del total[key]


def affine_of(formula: Formula, forms: Forms) -> Affine | None:
    """A formula of numbers and params, if it is linear in the free ones."""
    terms = terms_of(formula, forms)
    return terms.get(None, {}) if terms is not None and terms.keys() <= {None} else None


def terms_of(formula: Formula, forms: Forms) -> Terms | None:
    """The formula multiplied out, if it is linear in the variables and in the free params."""
    steps = [(formula, _operands(formula))]
    for _, operands in steps:  # The list grows as it is read, so that depth needs no recursion.
        steps += [(operand, _operands(operand)) for _, operand in operands]
    found: dict[int, Terms] = {}
    for part, operands in reversed(steps):
        try:
            terms = _terms(part, [(sign, found[id(each)]) for sign, each in operands], forms)
        except (ArithmeticError, ValueError):
            return None
        if terms is None:
            return None
        found[id(part)] = terms
    whole = found[id(formula)]
    return whole if all(math.isfinite(c) for f in whole.values() for c in f.values()) else None


def _operands(part: Node) -> list[tuple[str, Any]]:
    """The children, each with its operator. A product is flattened, so that x/(k/b) is x/k*b."""
    match part:
        case Arithmetic(operands, ("+" | "-", *_) as signs):
            return list(zip(("+", *signs), operands, strict=True))
        case Arithmetic() | Negative():
            factors, stack = [], list[tuple[str, Any]]([("*", part)])
            while stack:
                match stack.pop():
                    case sign, Negative(operand):
                        stack += [(sign, operand), ("*", Constant(-1))]
                    case sign, Arithmetic(operands, ("*" | "/", *_) as signs):
                        inner = ("*" if each == sign else "/" for each in ("*", *signs))
                        stack += reversed(list(zip(inner, operands, strict=True)))
                    case factor:
                        factors.append(factor)
            return factors
    return [("", child) for child in children_of(part)]


def _terms(part: Node, inner: list[tuple[str, Terms]], forms: Forms) -> Terms | None:
    match part:
        case Constant(int() | float() as number):
            return _constant(number)
        case Variable(name):
            return {name: {None: 1.0}}
        case Coefficient(name):
            return None if (form := forms[name]) is None else {None: form}
        case Arithmetic(_, ("+" | "-", *_)):
            return sum_of((-1.0 if sign == "-" else 1.0, terms) for sign, terms in inner)
        case Arithmetic() | Negative():
            product: Terms | None = _constant(1)
            for sign, factor in inner:
                product = product and _product(product, sign, factor)
            return product
    numbers = [known for _, terms in inner if (known := _number(terms)) is not None]
    if len(numbers) < len(inner):
        return None
    if isinstance(part, Call) and part.function in FUNCTIONS:
        return _constant(FUNCTIONS[part.function](*numbers))
    return _constant(math.pow(*numbers)) if isinstance(part, Power) else None


def _constant(number: float) -> Terms:
    return {None: {None: float(number)} if number else {}}


def _number(terms: Terms) -> float | None:
    return number_of(terms[None]) if terms.keys() == {None} else None


def sum_of(summands: Iterable[tuple[float, Terms]]) -> Terms:
    """Σ factor · terms. A variable stays even if its weight is 0."""
    total: Terms = {}
    for factor, terms in summands:
        for variable, form in terms.items():
            add_multiple(total.setdefault(variable, {}), factor, form)
    return total


def _product(left: Terms, sign: str, right: Terms) -> Terms | None:
    if sign == "/":
        if not (divisor := _number(right)):
            return None
        return {v: {name: c / divisor for name, c in form.items()} for v, form in left.items()}
    if left.keys() != {None}:
        left, right = right, left
    if left.keys() != {None}:
        return None
    if (number := number_of(left[None])) is not None:
        return sum_of([(number, right)])
    numbers = {variable: number_of(form) for variable, form in right.items()}
    if None in numbers.values():
        return None
    return sum_of((number or 0.0, {variable: left[None]}) for variable, number in numbers.items())


def formula_of(form: Affine) -> Formula:
    """The form as it would be written: `1 - a + 2 * b`."""
    operands: list[Formula] = []
    signs: list[Any] = []
    for name in sorted(form, key=lambda name: name or ""):
        number = float(f"{form[name]:.15g}")
        if operands:
            signs.append("-" if number < 0 else "+")
            number = abs(number)
        size = Constant(int(number) if number.is_integer() and abs(number) < 1e15 else number)
        if name is None:
            operands.append(size)
        elif abs(number) == 1:
            operands.append(Coefficient(name) if number > 0 else Negative(Coefficient(name)))
        else:
            operands.append(Arithmetic((size, Coefficient(name)), ("*",)))
    return Arithmetic(tuple(operands), tuple(signs)) if signs else next(iter(operands), Constant(0))


def solved(
    equations: Sequence[Mapping[K | None, float]], rank: Callable[[K], Any]
) -> dict[K, dict[K | None, float]]:
    """Solve `form = 0` for the unknowns of least rank, in terms of the others.

    That is the reduced row echelon form, which the order of the equations does not change.
    """
    pivots: dict[K, dict[K | None, float]] = {}
    steps = 0

    def eliminate(row: dict[K | None, float], unknown: K) -> None:
        nonlocal steps
        if (steps := steps + len(row) + len(pivots[unknown])) > MAX_STEPS:
            raise LimitError(f"solving the constraints takes over {MAX_STEPS:,} steps")
        add_multiple(row, row.pop(unknown), pivots[unknown])

    def leading(row: Mapping[K | None, float]) -> K | None:
        return min((key for key in row if key is not None), key=rank, default=None)

    # From the last unknowns back, so that many equalities with one name take a step each.
    ranks = [sorted(rank(key) for key in row if key is not None) for row in equations]
    for index in sorted(range(len(equations)), key=ranks.__getitem__, reverse=True):
        row = dict(equations[index])
        while (unknown := leading(row)) is not None and unknown in pivots:
            eliminate(row, unknown)
        if unknown is not None:
            factor = -row.pop(unknown)
            pivots[unknown] = {key: value / factor for key, value in row.items()}
        elif row:
            raise ContradictionError(index)
    for unknown in sorted(pivots, key=rank, reverse=True):
        for other in [key for key in pivots[unknown] if key is not None and key in pivots]:
            eliminate(pivots[unknown], other)
    return pivots


def substituted(root: N, formulas: Mapping[str, Formula]) -> N:
    """`root` with these formulas in place of the params that they are named after."""
    changed: dict[int, Any] = {}

    def updated(value: object) -> object:
        if isinstance(value, tuple):
            return tuple(changed.get(id(each), each) for each in value)
        return changed.get(id(value), value)

    for part in reversed(list(parts_of(root))):
        if isinstance(part, Coefficient) and part.name in formulas:
            changed[id(part)] = formulas[part.name]
        elif any(id(child) in changed for child in children_of(part)):
            inside: Any = {slot.name: updated(getattr(part, slot.name)) for slot in fields(part)}
            changed[id(part)] = replace(part, **inside)
    result: N = changed.get(id(root), root)
    return result
