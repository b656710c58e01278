"""`event y`: once it is 1 it stays 1, and nothing is measured afterwards.

So the event at one wave is a cause of every series at the next: it decides whether there is a value
at all. This is the usual diagram of survival in discrete time (Hernán and Robins 2020, chapter 17).
With several events, each ends the others (Young, Stensrud, Tchetgen Tchetgen and Hernán 2020).
"""

from dataclasses import replace
from itertools import product

from causaldsl.graphs.graph import Edge, Graph
from causaldsl.ir.formulas import (
    Conditional,
    Constant,
    Formula,
    Logical,
    Value,
    Variable,
    equals,
)
from causaldsl.ir.indices import Indexed, indexed, series_of
from causaldsl.ir.mechanisms import Equation, Linear, Mechanism, ProbabilityTable
from causaldsl.ir.model import Model


def events_before(model: Model, name: str) -> list[str]:
    """The events at the wave before the variable's. It is measured only where all are 0."""
    if model.time is None or (own := indexed(name)) is None or name in model.graph.latent:
        return []
    earlier = (Indexed(event, own.time - 1).name for event in sorted(model.time.events))
    return [event for event in earlier if event in model.graph]


def with_events(model: Model) -> Model:
    """The model with the arrows and the equations that its events imply. Doing it twice is safe."""
    if model.time is None or not model.time.events:
        return model
    graph = model.graph
    arrows: list[Edge] = [
        (e, "->", node) for node in graph.nodes for e in events_before(model, node)
    ]
    return replace(
        model,
        graph=Graph.diagram(graph.nodes, [*graph.edges, *arrows], graph.latent, graph.selection),
        mechanisms=tuple(_ended(model, each) for each in model.mechanisms),
    )


def _ended(model: Model, mechanism: Mechanism) -> Mechanism:
    """After an event the events keep their values, and any other series has a placeholder."""
    name = mechanism.variable
    if not (events := events_before(model, name)):
        return mechanism
    own = next((event for event in events if series_of(event) == series_of(name)), None)
    added = tuple(event for event in events if event not in mechanism.parents)
    if isinstance(mechanism, Linear):
        return replace(mechanism, parents=(*mechanism.parents, *added))
    if isinstance(mechanism, ProbabilityTable):
        return _ended_table(mechanism, added, events, own)
    tests = tuple(equals(Variable(event), 1) for event in events)
    has_ended: Formula = Logical("or", tests) if tests[1:] else tests[0]
    if isinstance(formula := mechanism.formula, Conditional) and formula.condition == has_ended:
        return mechanism
    kept = Variable(own) if own else Constant(next(iter(model.levels_of(name)), 0))
    return Equation(name, Conditional(has_ended, kept, formula), span=mechanism.span)


def _ended_table(
    table: ProbabilityTable, added: tuple[str, ...], events: list[str], own: str | None
) -> ProbabilityTable:
    parents, rows = (*table.parents, *added), []
    for (setting, chances), further in product(table.rows, product((0, 1), repeat=len(added))):
        values: dict[str, Value] = dict(zip(parents, (*setting, *further), strict=True))
        if any(values[event] == 1 for event in events):
            kept = values[own] if own else 0
            chances = tuple(float(level == kept) for level in range(len(chances)))
        rows.append((tuple(values.values()), chances))
    return replace(table, parents=parents, rows=tuple(rows))
