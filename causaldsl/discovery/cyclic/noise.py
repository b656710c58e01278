"""What a search that reads the noise may claim about loops."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np

from causaldsl.data.table import Table
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.cyclic.marks import AncestralMarks
from causaldsl.discovery.dispatch import run_method
from causaldsl.discovery.functional import noise_checks as checks
from causaldsl.discovery.functional.fallback import doubts_in
from causaldsl.discovery.knowledge.editing import with_required
from causaldsl.discovery.moments import SampleMoments, refuse_singular, standard_columns
from causaldsl.discovery.pairs import Pair
from causaldsl.discovery.preparation.survey import survey
from causaldsl.discovery.registry import SCORES
from causaldsl.discovery.result import Discovery, Doubt
from causaldsl.graphs.graph import Edge, Graph
from causaldsl.graphs.loops import components
from causaldsl.kernels.arrays import Floats

NO_SKEW = "their noise is not plainly skewed to the right, which the direction rests on"
_LOCAL_SHARE = 0.15


class NoiseData(NamedTuple):
    """Standardised `columns` (p, n), their moments, and the independent `rows` they are worth."""

    columns: Floats
    moments: SampleMoments
    rows: float

    @classmethod
    def of(cls, context: SearchContext) -> "NoiseData":
        """Those of a table on which the checks of the noise can be made."""
        columns, moments = standard_columns(context)
        checks.refuse_few_rows(context)
        refuse_singular(context, moments)
        assert isinstance(context.data, Table)
        worth = dict(context.data.rows_per_observation)
        typical = np.median([worth.get(name, 1.0) for name in context.names])
        return cls(columns, moments, max(moments.rows / float(typical), 10.0))

    def least_score(self, penalty: float) -> float:
        """The z² at which an arrow pays for itself in extended BIC (Chen and Chen 2008)."""
        return penalty * (math.log(self.rows) + 2 * math.log(max(len(self.columns) - 1, 1)))


def within_tiers(context: SearchContext, arrows: Iterable[Pair]) -> list[Pair]:
    """The required arrows and then these, less each that would lead a path to an earlier tier."""
    marks, required = AncestralMarks(context.knowledge), context.knowledge.required
    kept = (arrow for arrow in arrows if context.allowed[arrow] and marks.claim(*arrow, True))
    return sorted({*required, *kept})


def cyclic_graph(context: SearchContext, arrows: Iterable[Pair]) -> Graph:
    """The graph with these arrows between numbered variables."""
    return Graph("cyclic", context.nodes, context.dag(arrows).edges)


def supported_result(
    context: SearchContext,
    found: Discovery,
    undirected: Sequence[Doubt],
    misfits: Sequence[Doubt] = (),
    *,
    full_dag: bool,
) -> Discovery:
    """The result if no arrow is in doubt, and else a CPAG that claims no more than is supported.

    Where the noise says nothing, even the edges may be wrong, so tests find them given the other
    arrows. After `misfits`, which show that the equations are of another form, no arrow is trusted;
    but if they are among a few of many variables, only the arrows at those are not.
    """
    doubts = checks.merge_doubts([*undirected, *misfits])
    if not doubts or full_dag:
        return replace(found, unsupported=doubts)
    doubted = {frozenset(doubt[:2]) for doubt in doubts}
    ends = {name for doubt in misfits for name in doubt[:2]}
    if is_local := 0 < len(ends) <= _LOCAL_SHARE * len(context.names):
        doubted |= {frozenset(edge[::2]) for edge in found.graph.edges if ends & {*edge[::2]}}
    is_misfit = bool(misfits) and not is_local
    supported = [(a, b) for a, _, b in found.graph.edges if frozenset((a, b)) not in doubted]
    is_silent = any(doubt.reason in (checks.GAUSSIAN, NO_SKEW) for doubt in undirected)
    if context.monitor.must_stop() or not (is_misfit or is_silent):
        graph, source = _ancestry(context, found.graph, doubted), "of the others"
    else:
        assert isinstance(context.data, Table)
        table, score, _ = survey(context.data, context.monitor)
        method = "cyclic-fci" if is_misfit else "ccd"
        options = {"cautious": True, **({"test": SCORES[score].test} if is_misfit else {})}
        known = with_required(context.knowledge.model, () if is_misfit else supported)
        running = context.seed, context.workers, context.monitor
        tested = run_method(method, table, options, known, *running)
        graph, source = (
            tested.graph,
            f"of the tails that {method} finds with {tested.options['test']}",
        )
    context.notes.append(
        f"some arrows are in doubt, so this is the CPAG {source}; full_dag keeps them all"
    )
    return context.result(graph, {}, unsupported=doubts if misfits else doubts_in(graph, doubts))


def _ancestry(context: SearchContext, graph: Graph, doubted: Set[frozenset[str]]) -> Graph:
    """The CPAG of the graphs in which each `doubted` pair has an arrow either way, or both."""
    number, pairs = context.knowledge.number, [edge[::2] for edge in graph.edges]
    joined = [*pairs, *sorted(map(sorted, doubted))]
    marks = AncestralMarks(context.knowledge, ((number[a], number[b]) for a, b in joined))
    for a, b in pairs:
        if frozenset((a, b)) not in doubted:
            marks.claim(number[a], number[b], True)
    either: list[Edge] = [(a, "->", b) for pair in doubted for a, b in permutations(pair)]
    loop_of = components(Graph("cyclic", graph.nodes, [*graph.edges, *either]))
    for a, b in pairs:
        if b not in loop_of[a]:
            marks.claim(number[b], number[a], False)
    return marks.graph(context.nodes)


def doubts_about(context: SearchContext, reasons: Mapping[Pair, str]) -> list[Doubt]:
    """Those on the arrows that knowledge does not settle."""
    names, is_open = context.names, context.allowed.T & ~context.required
    return [Doubt(names[a], names[b], why) for (a, b), why in reasons.items() if is_open[a, b]]
