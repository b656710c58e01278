"""Whether an equation rises or falls with a parent, by differentiation in interval arithmetic.

A sign is given only if it holds at all values that the parents can take.
"""

from collections.abc import Mapping
from functools import reduce
from math import inf
from typing import NamedTuple

from causaldsl.ir import formulas as ir
from causaldsl.ir.indices import series_of
from causaldsl.ir.linear import constant_value
from causaldsl.ir.mechanisms import Equation
from causaldsl.ir.model import Model


class _Interval(NamedTuple):
    low: float
    high: float

    def plus(self, other: "_Interval") -> "_Interval":
        return _Interval(self.low + other.low, self.high + other.high)

    def minus(self, other: "_Interval") -> "_Interval":
        return _Interval(self.low - other.high, self.high - other.low)

    def times(self, other: "_Interval") -> "_Interval":
        products = [a * b if a and b else 0.0 for a in self for b in other]
        return _Interval(min(products), max(products))

    def hull(self, other: "_Interval") -> "_Interval":
        return _Interval(min(self.low, other.low), max(self.high, other.high))

    def inverse(self) -> "_Interval":
        if self.low < 0 <= self.high or not self.high:
            return _ANY
        return _Interval(1 / self.high, 1 / self.low if self.low else inf)


_ANY, _NOT_NEGATIVE = _Interval(-inf, inf), _Interval(0, inf)
_ZERO, _ONE, _UNIT = _Interval(0, 0), _Interval(1, 1), _Interval(0, 1)
_RISING = {
    **dict.fromkeys(("exp", "sqrt", "Poisson", "Binomial"), _NOT_NEGATIVE),
    **dict.fromkeys(("logistic", "Bernoulli"), _UNIT),
    "log": _ANY,
    "tanh": _Interval(-1, 1),
}
"""The range of each function that rises with its arguments, or draw that does so in law."""
_LOCATION_FIRST = ("Normal", "Laplace")


class _Dual(NamedTuple):
    """Where a formula's value lies, and where its derivative does."""

    value: _Interval
    slope: _Interval = _ZERO


def signs_of(model: Model) -> dict[tuple[str, str], int]:
    """+1 or −1 for each (parent, child) where the child's equation or `monotone` tells."""
    equations = [each for each in model.mechanisms if isinstance(each, Equation)]
    ranges = {
        series_of(kind.variable): _Interval(float(min(kind.levels)), float(max(kind.levels)))
        for kind in model.kinds
        if kind.levels and not ir.has_labels(kind.levels)
    }
    for each in equations * 2:  # One range may rest on another.
        found = ir.run(_dual(model, ranges, each.formula, None)).value
        known = ranges.get(series_of(each.variable), _ANY)
        ranges[series_of(each.variable)] = _Interval(
            max(found.low, known.low), min(found.high, known.high)
        )
    signs = {(each.cause, each.effect): 1 for each in model.monotone}
    for each in equations:
        for parent in each.parents:
            low, high = ir.run(_dual(model, ranges, each.formula, parent)).slope
            if sign := (low >= 0) - (high <= 0):
                signs[parent, each.variable] = sign
    return signs


def _dual(
    model: Model, ranges: Mapping[str, _Interval], formula: ir.Node, by: str | None
) -> ir.Recursion[_Dual]:
    if isinstance(formula, ir.Variable):
        return _Dual(
            ranges.get(series_of(formula.name), _ANY), _ONE if formula.name == by else _ZERO
        )
    if isinstance(formula, ir.Constant | ir.Coefficient):
        number = constant_value(model, formula)
        return _Dual(_ANY if number is None else _Interval(number, number))
    parts = []
    for operand in ir.children_of(formula):
        parts.append((yield _dual(model, ranges, operand, by)))
    return _combined(formula, parts)


def _combined(formula: ir.Node, parts: list[_Dual]) -> _Dual:
    values, slopes = [each.value for each in parts], [each.slope for each in parts]
    any_slope = reduce(_Interval.hull, slopes, _ZERO)
    match formula:
        case ir.Arithmetic(_, operators):
            total = parts[0]
            for operator, part in zip(operators, parts[1:], strict=True):
                total = _arithmetic(total, operator, part)
            return total
        case ir.Negative() | ir.Not():
            return _arithmetic(_Dual(_ONE if isinstance(formula, ir.Not) else _ZERO), "-", parts[0])
        case ir.Comparison(_, relation, _) if relation not in ("==", "!="):
            larger, smaller = slopes if ">" in relation else slopes[::-1]
            return _Dual(_UNIT, larger.minus(smaller).times(_NOT_NEGATIVE))
        case ir.Logical():
            return _Dual(_UNIT, any_slope)
        case ir.Conditional():
            jump = slopes[0].times(values[1].minus(values[2]))
            return _Dual(values[1].hull(values[2]), jump.plus(slopes[1].hull(slopes[2])))
        case ir.Power() if values[0].low >= 0 and slopes[1] == _ZERO:
            return _Dual(_NOT_NEGATIVE, values[1].times(slopes[0]).times(_NOT_NEGATIVE))
        case ir.Call("min" | "max" as name):
            ends = (max(own) if name == "max" else min(own) for own in zip(*values, strict=True))
            return _Dual(_Interval(*ends), reduce(_Interval.hull, slopes))
        case ir.Call(name) | ir.Draw(name) if name in _RISING:
            return _Dual(_RISING[name], any_slope.times(_NOT_NEGATIVE))
        case ir.Draw(name) if name in _LOCATION_FIRST and slopes[1] == _ZERO:
            return _Dual(_ANY, slopes[0])
    return _Dual(_ANY, any_slope.times(_ANY))


def _arithmetic(left: _Dual, operator: str, right: _Dual) -> _Dual:
    if operator == "+":
        return _Dual(left.value.plus(right.value), left.slope.plus(right.slope))
    if operator == "-":
        return _Dual(left.value.minus(right.value), left.slope.minus(right.slope))
    if operator == "/":
        inverse = right.value.inverse()
        right = _Dual(inverse, _ZERO.minus(right.slope.times(inverse).times(inverse)))
    slope = left.slope.times(right.value).plus(left.value.times(right.slope))
    return _Dual(left.value.times(right.value), slope)
