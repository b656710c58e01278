"""A query as arithmetic on its leaves, the P(…) and E[…], and each leaf as one concrete mean."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from causaldsl.graphs.graph import Nodes
from causaldsl.identification.terms import Slot
from causaldsl.ir.formulas import (
    Action,
    Arithmetic,
    Comparison,
    Constant,
    Formula,
    Logical,
    Value,
    Variable,
    parts_of,
    variables_in,
    with_children,
)
from causaldsl.ir.model import Model
from causaldsl.ir.queries import MeanOf, ProbabilityOf, Quantity, QueryName

Cell: TypeAlias = Mapping[Slot, Value]
"""A value for each free symbol of a query."""


def in_leaves(model: Model, formula: Formula) -> Any:
    """The query with named queries written out and means of sums split, as `identify` does."""
    match formula:
        case QueryName(name):
            return in_leaves(model, model.query_named[name].formula)
        case MeanOf(Arithmetic(operands, operators)) if operators[0] in "+-":
            means = (in_leaves(model, replace(formula, formula=each)) for each in operands)
            return Arithmetic(tuple(means), operators)
        case MeanOf(inner) if not variables_in(inner):
            return inner
        case Quantity():
            return formula
    return with_children(formula, lambda part: in_leaves(model, part))


def leaves_of(formula: Formula) -> tuple[Quantity, ...]:
    """The distinct P(…) and E[…] of a formula, in the order written."""
    return tuple(dict.fromkeys(part for part in parts_of(formula) if isinstance(part, Quantity)))


def event_symbols(leaf: Quantity, selection: Nodes) -> dict[Variable, Slot]:
    """The symbol of each event without a value. A variable's events take its symbols in turn."""
    events = (*(leaf.events if isinstance(leaf, ProbabilityOf) else ()), *leaf.given)
    used, symbols = Counter[str](), dict[Variable, Slot]()
    for event in events:
        if isinstance(event, Variable) and event.name not in selection and event not in symbols:
            symbols[event] = (event.name, used[event.name])
            used[event.name] += 1
    return symbols


def free_symbols(leaf: Quantity, selection: Nodes) -> set[Slot]:
    """The symbols of the leaf's events, and of its actions without a value."""
    actions = (part for part in parts_of(leaf) if isinstance(part, Action) and part.value is None)
    return {*event_symbols(leaf, selection).values(), *((each.variable, 0) for each in actions)}


def concrete_mean(leaf: Quantity, cell: Cell, selection: Nodes) -> MeanOf:
    """The leaf at the cell's values, with a probability as the mean of its event."""
    symbols = event_symbols(leaf, selection)

    def acted(part: Any) -> Any:
        if isinstance(part, Action) and part.value is None:
            return Action(part.variable, Constant(cell[part.variable, 0]))
        return with_children(part, acted)

    def settled(event: Formula) -> Any:
        if not isinstance(event, Variable):
            return acted(event)
        value = 1 if event.name in selection else cell[symbols[event]]
        return Comparison(acted(event), "==", Constant(value))

    if isinstance(leaf, ProbabilityOf):
        events = tuple(map(settled, leaf.events))
        outcome = Logical("and", events) if len(events) > 1 else events[0]
    else:
        assert isinstance(leaf, MeanOf)
        outcome = acted(leaf.formula)
    given, do = tuple(map(settled, leaf.given)), tuple(map(acted, leaf.do))
    return MeanOf(outcome, given=given, do=do, policies=leaf.policies)
