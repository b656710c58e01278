"""Which of a model's `data` statements a table is, and the graph that its rows obey."""

import os
from itertools import combinations
from pathlib import Path

from causaldsl.errors import UsageError
from causaldsl.graphs.graph import STRUCTURAL_KINDS, Edge, Graph
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing
from causaldsl.ir.sources import Source


def source_of(model: Model, data: object) -> Source:
    """The statement that names this file, or else the only one, or the only one of all columns."""
    folder = model.path.parent if model.path else Path()
    path = Path(data).resolve() if isinstance(data, str | os.PathLike) else None
    named = [s for s in model.data if s.file and (folder / s.file).resolve() == path]
    whole = [s for s in model.data if s.variables | s.given | s.do >= set(model.graph.observed)]
    for candidates in (named, model.data, whole):
        if len(candidates) == 1:
            return candidates[0]
    raise UsageError(
        "the model has several data statements, and the table could be more than one of them; "
        'end the right one with from "FILE", and give that file'
    )


def graph_of(model: Model, source: Source) -> Graph:
    """The graph of the source's rows. Its actions may have been assigned together."""
    graph = model.graph
    if conditions := sorted(source.given - graph.selection):
        raise UsageError(
            f"the data are declared only given {listing(conditions)}, and a joint is needed; "
            "draw how the rows were chosen with a selection node"
        )
    hidden = set(graph.nodes) - source.variables - source.do - source.given
    if not source.do and hidden == graph.latent:
        return graph
    if graph.kind not in STRUCTURAL_KINDS:
        raise UsageError(f"a {graph.kind.upper()} needs observational data on all its variables")
    edges: list[Edge] = [
        (a, link, b)
        for a, link, b in graph.edges
        if b not in source.do and (link == "->" or a not in source.do)
    ]
    edges += [(a, "<->", b) for a, b in combinations(sorted(source.do), 2)]
    if graph.kind == "cyclic":
        return Graph(graph.kind, graph.nodes, edges, hidden, source.given)
    return Graph.diagram(graph.nodes, edges, hidden, source.given)
