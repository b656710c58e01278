"""A search on a table in which some columns follow from others, or are dummies of one category."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import combinations, product
from typing import TypeAlias

import numpy as np

from causaldsl.data.table import Column, Table
from causaldsl.discovery.context import data_used
from causaldsl.discovery.knowledge.editing import with_required, without_variables
from causaldsl.discovery.registry import METHODS, SCORES
from causaldsl.discovery.result import Discovery
from causaldsl.graphs.graph import Edge, Graph, GraphKind, Link
from causaldsl.graphs.legality import find_flaw
from causaldsl.ir.model import Model

Search: TypeAlias = Callable[[Table, Model | None], Discovery]
"""A method with its options, on a table and knowledge."""

_WITH_KNOWLEDGE: dict[GraphKind, GraphKind] = {"cpdag": "pdag", "pag": "pmg"}
_MOST_CELLS = 2**10


def takes_derived(method: str, options: Mapping[str, object], table: Table) -> bool:
    """Whether the derived columns can stay in the search, where they may be causes.

    A score can leave their own families as they are. Tests given their sources have no answer.
    """
    entry = SCORES.get(str(options.get("score")))
    is_tested = options.get("test") or (METHODS[method].uses_test and method != "fcit")
    if not (entry and METHODS[method].uses_score) or is_tested:
        return False
    levels = {column.name: len(column.levels) for column in table.columns}
    cells = (math.prod(levels[v] for v in (name, *own)) for name, own in table.derived)
    return not entry.counts or all(0 < each <= min(_MOST_CELLS, table.rows / 2) for each in cells)


def arrows_into_derived(table: Table) -> list[tuple[str, str]]:
    """From each source to the column that follows from it."""
    return [(source, name) for name, own in table.derived for source in own]


def search_without_derived(search: Search, table: Table, knowledge: Model | None) -> Discovery:
    """The result on the other columns, with each derived one as the child of its sources.

    It is a parent of whatever all of those point to, since that may be their only way there.
    """
    sources = dict(table.derived)
    required = knowledge.graph.edges if knowledge else ()
    passed_on = [
        (source, effect)
        for cause, _, effect in required
        for source in sources.get(cause, ())
        if sources.keys().isdisjoint((source, effect))
    ]
    known = with_required(without_variables(knowledge, sources), passed_on)
    found = search(replace(table.without(sources), derived=()), known)
    inward: list[Edge] = [(a, "->", b) for a, b in arrows_into_derived(table)]
    outward: list[Edge] = [
        (name, "->", effect)
        for name, own in sources.items()
        if sources.keys().isdisjoint(own)
        for effect in set.intersection(*({*found.graph.linked(v, "->", "o->")} for v in own))
    ]

    def extended(graph: Graph) -> Graph:
        return _on_all_columns(table, graph, [*graph.edges, *inward, *outward])

    models = (replace(each, graph=extended(each.graph)) for each in found.models)
    return replace(
        _of_table(found, table),
        graph=extended(found.graph),
        # Equations in the sources alone would deny the arrows out of a derived column.
        model=None
        if outward or not found.model
        else replace(found.model, graph=extended(found.model.graph)),
        models=() if outward else tuple(models),
    )


def search_with_merged_dummies(search: Search, table: Table, knowledge: Model | None) -> Discovery:
    """The result with each set of dummies as one category, whose edges they then all have."""
    members = {names[0]: names for names in table.dummies}
    merged = table.without(name for names in table.dummies for name in names[1:])
    columns, values = [*merged.columns], merged.values.copy(order="F")
    for j, names in zip(merged.places_of([*members]), table.dummies, strict=True):
        values[:, j] = table.values[:, table.places_of(names)] @ np.arange(1, len(names) + 1)
        columns[j] = Column(names[0], "discrete", tuple(range(len(names) + 1)), is_unordered=True)
    found = search(replace(merged, columns=tuple(columns), values=values, dummies=()), knowledge)
    open_link: Link = "o-o" if any(METHODS[found.method].allows(found.options)) else "--"
    edges: list[Edge] = [
        (a, open_link, b) for own in table.dummies for a, b in combinations(own, 2)
    ]
    for first, link, second in found.graph.edges:
        ends = product(members.get(first, [first]), members.get(second, [second]))
        edges += [(a, link, b) for a, b in ends]
    graph = _on_all_columns(table, found.graph, edges)
    return replace(_of_table(found, table), graph=graph, _find_evidence=None)


def _on_all_columns(table: Table, graph: Graph, edges: Iterable[Edge]) -> Graph:
    nodes = dict.fromkeys([*table.names, *graph.nodes])
    return as_legal_kind(Graph(graph.kind, nodes, edges, graph.latent, graph.selection))


def as_legal_kind(graph: Graph) -> Graph:
    """The graph, as a PDAG or PMG if it says more than a CPDAG or PAG can."""
    if graph.kind in _WITH_KNOWLEDGE and find_flaw(graph):
        return Graph(_WITH_KNOWLEDGE[graph.kind], graph.nodes, graph.edges)
    return graph


def _of_table(found: Discovery, table: Table) -> Discovery:
    data = found.data._replace(kinds=data_used(table).kinds, reading=table.summary)
    return replace(found, data=data)
