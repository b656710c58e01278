"""VAR-LiNGAM (Hyvärinen, Zhang, Shimizu and Hoyer 2010).

In x[t] = B₀ x[t] + Σₖ Bₖ x[t−k] + e[t], the residuals of the regression on the past alone are
(I − B₀)⁻¹ e[t]. They are a LiNGAM, so noise that is not normal directs the edges within a step.
"""

from dataclasses import replace

import numpy as np

from causaldsl.data.serial import linear_residuals
from causaldsl.data.table import Table
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.dispatch import run_method
from causaldsl.discovery.functional.equations import (
    NOISE_FAMILY_NOTE,
    NORMAL,
    fit_equations,
    nearest_families,
)
from causaldsl.discovery.functional.fallback import doubts_in
from causaldsl.discovery.knowledge.editing import without_variables
from causaldsl.discovery.moments import moments_of, refuse_singular, refuse_unordered
from causaldsl.discovery.result import Discovery
from causaldsl.graphs.graph import Graph
from causaldsl.ir.indices import lag_of
from causaldsl.ir.model import Forbidden


def var_lingam(context: SearchContext, *, penalty: float, full_dag: bool) -> Discovery:
    """DirectLiNGAM directs what the noise supports, and an order search then selects all edges."""
    table, known = context.data, context.knowledge.model
    assert isinstance(table, Table)
    assert known is not None
    refuse_unordered(context, table)
    refuse_singular(context, moments := moments_of(context))
    running = context.seed, context.workers, context.monitor
    past = [name for name in context.names if lag_of(name)]
    now = table.without(past)
    residuals = linear_residuals(now.numbers(), table.select(past).numbers())
    news = Table(
        tuple(each._replace(scale="continuous", levels=()) for each in now.columns),
        residuals,
        False,
    )
    within = run_method(
        "direct-lingam", news, {"full_dag": True}, without_variables(known, past), *running
    )
    doubted = set() if full_dag else {frozenset(doubt[:2]) for doubt in within.unsupported}
    against = (Forbidden(b, "->", a) for a, _, b in within.graph.edges if {a, b} not in doubted)
    known = replace(known, forbidden=(*known.forbidden, *against))
    options = {"score": "gaussian-bic", "penalty": penalty, "restarts": 0}
    graph = run_method("boss", table, options, known, *running).graph
    if full_dag:
        order = {name: k for k, name in enumerate([*past, *within.figures["order"]])}  # type: ignore[misc]
        arrows = (
            (a, b) if link == "->" else sorted((a, b), key=order.__getitem__)
            for a, link, b in graph.edges
        )
        graph = Graph("pdag", graph.nodes, [(a, "->", b) for a, b in arrows])
    doubts = doubts_in(graph, within.unsupported)
    if any(link != "->" for _, link, _ in graph.edges):
        return context.result(graph, {}, unsupported=doubts)
    dag = Graph("dag", graph.nodes, graph.edges)
    noises = [
        linear_residuals(table.select([name]).numbers(), table.select(dag.parents(name)).numbers())
        for name in now.names
    ]
    families = dict(zip(now.names, nearest_families(np.hstack(noises).T), strict=True))
    model, weights = fit_equations(
        dag, context.names, moments, [families.get(n, NORMAL) for n in context.names]
    )
    context.notes.append(NOISE_FAMILY_NOTE)
    return context.result(dag, {}, model=model, weights=weights, unsupported=doubts)
