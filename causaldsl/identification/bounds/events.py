"""Events and formulas over variables with declared levels."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import TypeAlias

from causaldsl.identification.bounds.intervals import NoBoundsError
from causaldsl.ir import formulas as ir
from causaldsl.ir.evaluation import UndefinedError, number_at
from causaldsl.ir.formulas import (
    Comparison,
    Constant,
    Formula,
    Value,
    Variable,
    equals,
    read_by,
    with_variables,
)
from causaldsl.ir.model import Model

MAX_CELLS = 4096
Events: TypeAlias = tuple[Formula, ...]
Cell: TypeAlias = Mapping[Variable, Value]

_OPPOSITE: dict[ir.Relation, ir.Relation] = {
    "==": "!=",
    "<": ">=",
    ">": "<=",
    "!=": "==",
    ">=": "<",
    "<=": ">",
}


def levels_of(model: Model, name: str) -> tuple[Value, ...]:
    """The declared levels; none if they are not declared."""
    return model.kind_of[name].levels if name in model.kind_of else ()


def is_discrete(model: Model, name: str) -> bool:
    """Whether the variable is declared with a kind other than continuous."""
    return name in model.kind_of and model.kind_of[name].scale != "continuous"


def pinned(event: Formula) -> tuple[Variable, Constant | None] | None:
    """The variable that the event holds at one value, and that value unless it is a symbol."""
    match event:
        case Variable():
            return event, None
        case Comparison(Variable() as variable, "==", Constant() as value):
            return variable, value
    return None


def substitute(events: Events, change: Callable[[Variable], Variable]) -> Events:
    """The events with each variable changed."""
    return tuple(with_variables(event, change) for event in events)


def factual(events: Events) -> Events:
    """The events without their subscripts."""
    return substitute(events, lambda variable: Variable(variable.name))


def negation(model: Model, events: Events) -> Formula | None:
    """The opposite of a single comparison, as a comparison."""
    match events:
        case [Comparison(Variable(name) as variable, "==", Constant(value))] if (
            len(others := [level for level in levels_of(model, name) if level != value]) == 1
        ):
            return equals(variable, others[0])
        case [Comparison(left, relation, right)]:
            return Comparison(left, _OPPOSITE[relation], right)
    return None


def cells(model: Model, variables: Sequence[Variable]) -> Iterator[Cell]:
    """Every way to give the variables their levels."""
    levels = [levels_of(model, variable.name) for variable in variables]
    if not 0 < math.prod(map(len, levels)) <= MAX_CELLS:
        raise NoBoundsError
    return (dict(zip(variables, values, strict=True)) for values in product(*levels))


def value_in(model: Model, formula: Formula, cell: Cell) -> float:
    """The formula's value in the cell, which must be a finite number."""
    try:
        return number_at(model, formula, cell)
    except UndefinedError:
        raise NoBoundsError from None


def holds(model: Model, events: Events, cell: Cell) -> bool:
    """Whether all the events occur in the cell. A bare variable has no truth value."""
    if any(isinstance(event, Variable) for event in events):
        raise NoBoundsError
    return all(value_in(model, event, cell) for event in events)


def is_open(model: Model, events: Events) -> bool:
    """Whether the events are known to hold at some values and to fail at others."""
    match events:
        case [Variable(name)]:
            return len(levels_of(model, name)) != 1
        case [Comparison(Variable(name), _, Constant())] if not levels_of(model, name):
            return name in model.kind_of and not is_discrete(model, name)
    try:
        return len({holds(model, events, cell) for cell in cells(model, read_by(events))}) == 2
    except NoBoundsError:
        return False


def as_conjunction(model: Model, event: Formula) -> Events:
    """The event as one condition on each variable, where it comes to that.

    For a binary y, `y[x = 1] > y[x = 0]` is `y[x = 1] = 1, y[x = 0] = 0`.
    """
    variables = read_by([event])
    if pinned(event) or not all(levels_of(model, variable.name) for variable in variables):
        return (event,)
    support = [cell for cell in cells(model, variables) if holds(model, (event,), cell)]
    sides = {v: list(dict.fromkeys(cell[v] for cell in support)) for v in variables}
    is_product = len(support) == math.prod(map(len, sides.values()))
    if not support or not is_product or (len(variables) == 1 and len(support) > 1):
        return (event,)
    options = (tuple(equals(v, level) for level in levels) for v, levels in sides.items())
    return tuple(each[0] if len(each) == 1 else ir.Logical("or", each) for each in options)
