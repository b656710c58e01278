"""What a model with `time` must satisfy, and the form in which a process is kept."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from causaldsl.graphs.graph import Graph, canonical
from causaldsl.ir.events import with_events
from causaldsl.ir.indices import indexed, lag_of, lagged, series_of, shifted, time_of
from causaldsl.ir.model import Appearance, Kind, Model, Time
from causaldsl.ir.names import print_name, shown
from causaldsl.ir.windows import series_in, template_nodes
from causaldsl.language.scope import SymbolTable
from causaldsl.language.structure import Edges
from causaldsl.language.text import Text
from causaldsl.language.time import Statements, Unrolling

_Declared = TypeVar("_Declared", Kind, Appearance)


def introduce_series(scope: SymbolTable, unrolling: Unrolling) -> None:
    """Make each time of each series a variable."""
    for words in unrolling.series.values():
        for word in words.values():
            scope.introduce(word)


def reach_back(scope: SymbolTable, unrolling: Unrolling) -> None:
    """Let a query about a process name any earlier time of its series."""
    for series, words in unrolling.series.items():
        for name in words if lagged(series) in scope.variables else ():
            scope.extend(name, lagged(series))


def ending_now(scope: SymbolTable, edges: Edges) -> Edges:
    """A process's edges, each moved in time until its later end is at t."""
    moved: Edges = {}
    for (a, link, b), place in edges.items():
        steps = min((lag_of(end) for end in (a, b) if indexed(end)), default=0)
        ends = [shifted(end, steps) for end in (a, b)]
        for name, old in zip(ends, (a, b), strict=True):
            scope.extend(name, old)
        moved.setdefault(canonical(ends[0], link, ends[1]), place)
    return moved


def check_direction(text: Text, time: Time, edges: Edges) -> None:
    """Report arrows that point back in time."""
    for (cause, link, effect), place in edges.items():
        start, end = time_of(cause), time_of(effect)
        if link != "->" or start is None:
            continue
        if end is not None and end < start:
            text.error(place, f"{shown(cause)} comes after {shown(effect)}, so it cannot cause it")
        elif end is None and not time.waves:
            hint = f"make it a series: {print_name(effect)}[t]"
            text.error(place, f"{shown(effect)} never changes, so a series cannot cause it", hint)


def check_statements(text: Text, time: Time, statements: Statements) -> None:
    """Report the statements that have no meaning over time."""
    for statement in statements["graph"] if time.events else ():
        text.error(statement, "a model with an event is one causal diagram", "remove this line")
    if time.waves:
        return
    selection = [each for each in statements["role"] if each.children[0] == "selection"]
    for statement in (*selection, *statements["domain"], *statements["group"]):
        word = statement.children[0] if statement.data == "role" else statement.data
        message = f"a process without waves takes no '{word}' statement"
        text.error(statement, message, "give it waves: time t in 1..3")


def with_time(text: Text, model: Model, time: Time) -> Model:
    """The model with its time, and with what that implies."""
    if time.waves:
        for name in sorted(model.graph.latent):
            if series_of(name) in time.events:
                text.error(model.kind_of[name], f"{shown(name)} is an event, so it is observed")
        return with_events(replace(model, time=time))
    for source in model.sources:
        if source.given or source.do or source.variables != set(model.graph.observed):
            text.error(source, "a process is observed whole", 'write data P(*) from "file"')
    return _as_process(model, time)


def _as_process(model: Model, time: Time) -> Model:
    """Only the times that edges name stay, and the values at the start are kept apart."""

    def is_start(name: str) -> bool:
        return (own := indexed(name)) is not None and not own.is_relative

    graph = model.graph
    edges = [edge for edge in graph.edges if not is_start(edge[2])]
    fixed = [name for name in graph.nodes if not indexed(name)]
    nodes = dict.fromkeys([*fixed, *template_nodes(series_in(model), edges)])
    latent = graph.latent.intersection(nodes)
    template = (
        Graph.diagram(nodes, edges, latent) if graph.is_diagram else Graph(graph.kind, nodes, edges)
    )

    def at_t(declared: Iterable[_Declared]) -> tuple[_Declared, ...]:
        return tuple(e for e in declared if e.variable in nodes and not lag_of(e.variable))

    starts = [each for each in model.mechanisms if is_start(each.variable)]
    return replace(
        model,
        graph=template,
        time=replace(time, starts=tuple(sorted(starts, key=lambda each: each.variable))),
        kinds=tuple(kind for kind in model.kinds if kind.variable in nodes),
        appearances=at_t(model.appearances),
        mechanisms=tuple(each for each in model.mechanisms if not is_start(each.variable)),
        missing=tuple(m for m in model.missing if m.variable in nodes and not lag_of(m.variable)),
        sources=tuple(replace(s, variables=frozenset(template.observed)) for s in model.sources),
    )
