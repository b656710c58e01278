"""The values of constant formulas, and the checks that they allow."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence

from causaldsl.ir.formulas import (
    Arithmetic,
    Call,
    Coefficient,
    Constant,
    Draw,
    Formula,
    Negative,
    Node,
    Power,
    Variable,
    children_of,
    parts_of,
)
from causaldsl.ir.functions import DISTRIBUTIONS, FUNCTIONS, Range
from causaldsl.language.scope import Scope
from causaldsl.language.text import Place, Text

_TOLERANCE = 1e-6
_OPERATORS: Mapping[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
_RANGES: Mapping[Range, tuple[Callable[[float], bool], str]] = {
    "real": (math.isfinite, "a number"),
    "positive": (lambda x: x > 0, "above 0"),
    "not negative": (lambda x: x >= 0, "at least 0"),
    "probability": (lambda x: 0 <= x <= 1, "between 0 and 1"),
    "count": (lambda x: x >= 0 and x.is_integer(), "a whole number, at least 0"),
}


def value_of(scope: Scope, formula: Formula) -> float | None:
    """The formula's value if it is constant. Reports each constant part that has none."""
    values: dict[int, float | None] = {}
    for part in reversed(list(parts_of(formula))):
        inner = [values[id(child)] for child in children_of(part)]
        value = None
        try:
            value = _value(scope, part, inner)
        except OverflowError:
            scope.text.error(part, "this number is too large", "numbers go up to about 1e308")
        except ZeroDivisionError:
            scope.text.error(part, "this divides by zero")
        except ValueError:
            scope.text.error(part, "this has no value among the real numbers")
        values[id(part)] = value
        if isinstance(part, Draw):
            _check_draw(scope.text, part, inner)
    return values[id(formula)]


def value_at(scope: Scope, formula: Formula, number: float) -> float | None:
    """The formula's value with the number for each variable, if arithmetic alone gives one."""
    values: dict[int, float | None] = {}
    for part in reversed(list(parts_of(formula))):
        inner = [values[id(child)] for child in children_of(part)]
        try:
            values[id(part)] = number if isinstance(part, Variable) else _value(scope, part, inner)
        except (ArithmeticError, ValueError):
            return None
    return values[id(formula)]


def _value(scope: Scope, part: Node, inner: list[float | None]) -> float | None:
    known = [value for value in inner if value is not None]
    match part:
        case Constant(int() | float() as number):
            return float(number)
        case Coefficient(name):
            fixed = scope.parameters[name].value
            return None if fixed is None else float(fixed)
        case Arithmetic(_, signs) if ("/", 0) in zip(signs, inner[1:], strict=True):
            raise ZeroDivisionError
        case _ if len(known) < len(inner):
            return None
        case Negative():
            return -known[0]
        case Power():
            return math.pow(*known)
        case Arithmetic(_, signs):
            return _chain(known, signs)
        case Call(function) if function in FUNCTIONS:
            return FUNCTIONS[function](*known)
    return None


def _chain(operands: Sequence[float], signs: Sequence[str]) -> float:
    total = operands[0]
    for sign, operand in zip(signs, operands[1:], strict=True):
        total = _OPERATORS[sign](total, operand)
    if not math.isfinite(total):
        raise OverflowError
    return total


def _check_draw(text: Text, draw: Draw, values: list[float | None]) -> None:
    name = draw.distribution
    slots = list(DISTRIBUTIONS[name].items()) * (len(values) if name == "Categorical" else 1)
    for (slot, allowed), argument, value in zip(slots, draw.arguments, values, strict=True):
        holds, wanted = _RANGES[allowed]
        if value is not None and not holds(value):
            text.error(argument, f"the {slot} of {name} must be {wanted}, but is {value:.12g}")
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return
    if name == "Uniform" and known[0] >= known[1]:
        text.error(draw, "the low of Uniform must be below its high")
    if name == "Categorical":
        check_total(text, draw, known)


def check_total(text: Text, place: Place, probabilities: Sequence[float]) -> None:
    """Report probabilities that do not sum to 1."""
    total = sum(probabilities)
    if abs(total - 1) > _TOLERANCE:
        hint = "fractions such as 1/3 are allowed" if abs(total - 1) < 0.02 else None
        text.error(place, f"these probabilities sum to {total:.12g}, not to 1", hint)
