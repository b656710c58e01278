"""The value of a formula, and the distribution of a mechanism, at given levels of its variables."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any, TypeAlias

from causaldsl.errors import LimitError, UsageError
from causaldsl.ir.formulas import (
    Arithmetic,
    Call,
    Coefficient,
    Comparison,
    Conditional,
    Constant,
    Draw,
    Formula,
    Logical,
    Negative,
    Node,
    Not,
    Power,
    Value,
    Variable,
    children_of,
    read_by,
)
from causaldsl.ir.functions import FUNCTIONS, RELATIONS
from causaldsl.ir.mechanisms import Equation, Mechanism, ProbabilityTable
from causaldsl.ir.model import Model
from causaldsl.ir.queries import Quantity

MOST_OUTCOMES = 1_000
Distribution: TypeAlias = dict[Value, float]
"""The probability of each of finitely many values."""

_OPERATORS: Mapping[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


class UndefinedError(UsageError):
    """A formula has no value at these levels, or no finite distribution."""


def value_at(model: Model, formula: Formula, leaves: Mapping[Any, Value]) -> Value:
    """The formula's value, with true as 1, given those of its `Variable`s and `Quantity`s."""
    match formula:
        case Variable() | Quantity():
            return leaves[formula]
        case Conditional(condition, consequent, alternative):
            chosen = consequent if value_at(model, condition, leaves) else alternative
            return value_at(model, chosen, leaves)
        case Logical(word, operands):
            truths = (value_at(model, operand, leaves) for operand in operands)
            return int(all(truths) if word == "and" else any(truths))
    children: Sequence[Any] = children_of(formula)
    return _operate(model, formula, [value_at(model, child, leaves) for child in children])


def number_at(model: Model, formula: Formula, leaves: Mapping[Any, Value]) -> float:
    """The same, where it must be a finite number."""
    value = value_at(model, formula, leaves)
    if isinstance(value, str) or not math.isfinite(value):
        raise UndefinedError(f"the formula gives {value}, which is no finite number")
    return float(value)


def distribution_at(
    model: Model, mechanism: Mechanism, parents: Mapping[str, Value]
) -> Distribution:
    """P(variable | parents) under a table, or an equation whose draws have few outcomes."""
    kind = model.kind_of.get(mechanism.variable)
    levels = kind.levels if kind else ()
    if isinstance(mechanism, ProbabilityTable):
        row = dict(mechanism.rows).get(tuple(parents[name] for name in mechanism.parents), ())
        return dict(zip(levels or range(len(row)), row, strict=False))
    if not isinstance(mechanism, Equation):
        raise UndefinedError(f"the intervention on '{mechanism.variable}' has free coefficients")
    masses = defaultdict[Value, float](float)
    for value, mass in _distribution(model, mechanism.formula, parents, levels).items():
        # In floating point, 0.1 + 0.2 is not the level 0.3.
        is_computed = isinstance(value, float) and value not in levels
        masses[float(f"{value:.15g}") if is_computed else value] += mass
    return dict(masses)


def _distribution(
    model: Model, part: Node, parents: Mapping[str, Value], levels: Sequence[Value]
) -> Distribution:
    """Each call of a distribution is an independent draw, so the children's outcomes multiply."""
    if isinstance(part, Variable):
        return {parents[part.name]: 1.0}
    children = [_distribution(model, child, parents, levels) for child in children_of(part)]
    if math.prod(map(len, children)) > MOST_OUTCOMES:
        raise LimitError(f"a formula of the intervention has over {MOST_OUTCOMES:,} outcomes")
    found = defaultdict[Value, float](float)
    for choice in product(*(child.items() for child in children)):
        values = [value for value, _ in choice]
        if isinstance(part, Draw):
            masses = _masses(part.distribution, values)
            is_labelled = part.distribution == "Categorical" and len(levels) == len(masses)
            outcomes = dict(zip(levels if is_labelled else range(len(masses)), masses, strict=True))
        else:
            outcomes = {_operate(model, part, values): 1.0}
        for value, probability in outcomes.items():
            found[value] += probability * math.prod(p for _, p in choice)
    return dict(found)


def _masses(distribution: str, arguments: list[Any]) -> list[float]:
    match distribution, arguments:
        case "Bernoulli", [p] if 0 <= p <= 1:
            return [1 - p, p]
        case "Binomial", [n, p] if 0 <= p <= 1 and n in range(MOST_OUTCOMES):
            return [math.comb(int(n), k) * p**k * (1 - p) ** (n - k) for k in range(int(n) + 1)]
        case "Categorical", _ if min(arguments) >= 0 and abs(sum(arguments) - 1) < 1e-6:
            return arguments
    call = f"{distribution}({', '.join(f'{each:g}' for each in arguments)})"
    raise UndefinedError(f"the intervention draws from {call}, which is no law on a few levels")


def _operate(model: Model, part: Node, values: list[Any]) -> Value:
    """One node of a formula, on the values of its children."""
    match part:
        case Constant(value):
            return value
        case Coefficient(name):
            return _coefficient(model, name)
        case Comparison(_, relation, _):
            return int(RELATIONS[relation](*_ranked(model, part, values)))
        case Conditional():
            chosen: Value = values[1] if values[0] else values[2]
            return chosen
    if labels := [value for value in values if isinstance(value, str)]:
        raise UndefinedError(f"the level '{labels[0]}' is used as a number")
    try:
        return _arithmetic(part, values)
    except (ArithmeticError, ValueError):
        shown = ", ".join(f"{value:g}" for value in values)
        raise UndefinedError(f"a formula has no value at {shown}") from None


def _arithmetic(part: Node, numbers: list[float]) -> float:
    match part:
        case Arithmetic(_, signs):
            total = numbers[0]
            for sign, number in zip(signs, numbers[1:], strict=True):
                total = _OPERATORS[sign](total, number)
            return total
        case Logical(word):
            return int((all if word == "and" else any)(numbers))
        case Not():
            return int(not numbers[0])
        case Negative():
            return -numbers[0]
        case Power():
            return math.pow(*numbers)
        case Call(function) if function in FUNCTIONS:
            return FUNCTIONS[function](*numbers)
    raise UndefinedError("an unknown function has no value")


def _coefficient(model: Model, name: str) -> float:
    value = next(each.value for each in model.parameters if each.name == name)
    if value is None:
        raise UndefinedError(f"the parameter '{name}' needs a value: write `param {name} = …`")
    return value


def _ranked(model: Model, comparison: Comparison, values: list[Value]) -> Sequence[Value]:
    """Labels are in the order of their ordinal declaration, not of the alphabet."""
    if comparison.relation in ("==", "!=") or not any(isinstance(v, str) for v in values):
        return values
    kinds = (model.kind_of.get(variable.name) for variable in read_by([comparison]))
    orders = {kind.levels if kind and kind.scale != "discrete" else () for kind in kinds}
    if len(orders) != 1 or not set(values) <= set(order := orders.pop()):
        raise UndefinedError(f"the levels {values[0]} and {values[1]} have no order")
    return [order.index(value) for value in values]
