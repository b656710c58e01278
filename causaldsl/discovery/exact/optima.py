"""What the graphs of least cost share, and the search for them by branch and bound."""

from itertools import combinations

import numpy as np

from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.cyclic.marks import AncestralMarks
from causaldsl.discovery.exact.weighing import (
    UNITS_PER_NAT,
    WeightedTests,
    as_graph,
    weigh,
)
from causaldsl.discovery.result import Discovery, Doubt
from causaldsl.graphs.mag import mag_of
from causaldsl.independence.registry import IndependenceTestLike
from causaldsl.kernels.arrays import Indices
from causaldsl.kernels.bcause import (
    ALL,
    COST,
    DEPTH,
    GREATEST,
    NODES,
    SOME,
    Optima,
    anneal,
    branch,
    offer,
)
from causaldsl.kernels.separations import ILLEGAL, connections, toggle

_NODES_AT_ONCE, _NODES_WITH_ANNEALING, _NODES_WHEN_CUT = 2_000, 100_000, 10_000
_STEPS_PER_EDGE, _FIRST_RUNS, _HOTTEST, _COLDEST = 300, 4, 0.5, 0.01
_IF_CUT = "this is the best graph's class, and it is not proved to be the best of all"


def bcause(
    context: SearchContext,
    *,
    test: IndependenceTestLike | None,
    alpha: float | None,
    depth: int | None,
    graph_class: str,
) -> Discovery:
    """The graphs that violate the least weight of tests, by `kernels.bcause`."""
    tests = weigh(context, test, alpha, depth, graph_class)
    optima, stack = first_optima(context, tests), _root(tests)
    context.monitor.begin("branch and bound", 0)
    while optima.counts[DEPTH] and not context.monitor.must_stop():
        branch(tests.constraints, optima, stack, tests.pairs, _NODES_AT_ONCE)
        if optima.counts[DEPTH] and optima.counts[NODES] < _NODES_WITH_ANNEALING:
            _anneal(tests, optima)  # A lower cost prunes far more than a run takes.
        context.monitor.advance(0)
    return shared_result(context, tests, optima, graph_class)


def first_optima(context: SearchContext, tests: WeightedTests) -> Optima:
    """The best that a few runs of annealing find."""
    optima = _optima_from(tests, tests.required)
    for _ in range(_FIRST_RUNS):
        _anneal(tests, optima)
        if context.monitor.must_stop():
            break
    return optima


def _anneal(tests: WeightedTests, optima: Optima) -> None:
    """Its temperatures are shares of the best cost so far, which has the scale of the weights."""
    problem, cost = tests.constraints, max(float(optima.counts[COST]), UNITS_PER_NAT)
    steps = _STEPS_PER_EDGE * len(problem.edges)
    anneal(problem, optima, tests.required.copy(), steps, _HOTTEST * cost, _COLDEST * cost)


def _optima_from(tests: WeightedTests, graph: Indices) -> Optima:
    count, shape = graph.shape[1], tests.constraints.holds.shape
    walks = 2, *shape[:2], 2, count
    shapes = (3, count), (2, *shape), (2, count), count, walks, (2, count), shape
    counts = np.array([ILLEGAL // 2, 1, 0, 1])
    optima = Optima(counts, *(np.zeros(each, np.int64) for each in shapes))
    offer(tests.constraints, optima, graph)
    return optima


def _root(tests: WeightedTests) -> Indices:
    """A stack whose one node has all graphs. A pair leaves a node to wait for each edge."""
    edges = tests.constraints.edges
    stack = np.zeros((2 * len(edges) + 2, 2, *tests.required.shape), np.int64)
    stack[0] = tests.required
    for edge in range(len(edges)):
        toggle(stack[0, GREATEST], edges, edge)
    return stack


def shared_result(
    context: SearchContext, tests: WeightedTests, optima: Optima, graph_class: str
) -> Discovery:
    """The class of the one best pattern of separations or, with loops or a tie, a CPAG."""
    is_proved = not context.monitor.cut
    figures = {"violated weight": int(optima.counts[COST]) / UNITS_PER_NAT, "proved": is_proved}
    is_tied = is_proved and (optima.connected[SOME] != optima.connected[ALL]).any()
    if "cyclic" not in graph_class and not is_tied:
        best = as_graph(context, optima.best)
        member = mag_of(best) if graph_class == "admg" else best
        return context.class_result(member, figures, if_cut=_IF_CUT)
    shows_marks = is_proved
    if not is_proved:
        optima = _class_of(tests, optima.best)
        shows_marks = not optima.counts[DEPTH]
    problem, names = tests.constraints, context.names
    tested = problem.independent | problem.dependent
    may_join = (optima.connected[SOME] == tested).all(axis=1) & tested.any(axis=1)
    pairs = [(a, b) for a, b in combinations(range(len(names)), 2) if may_join[a, b]]
    marks = AncestralMarks(
        context.knowledge, (pair for pair in pairs if optima.adjacent[pair[0]] >> pair[1] & 1)
    )
    for a, b in marks.ends if shows_marks else ():
        if (is_ancestor := optima.reached[ALL, a] >> b & 1) == optima.reached[SOME, a] >> b & 1:
            marks.claim(a, b, bool(is_ancestor))
    doubts = (
        Doubt(names[a], names[b], "some of the best graphs join them, and some do not")
        for a, b in pairs
        if (a, b) not in marks.ends
    )
    return context.result(marks.graph(context.nodes), figures, _IF_CUT, unsupported=tuple(doubts))


def _class_of(tests: WeightedTests, graph: Indices) -> Optima:
    """What the graphs with this one's separations share, if a short search settles it."""
    problem, optima = tests.constraints, _optima_from(tests, graph)
    connections(problem, graph, optima.arrivals, own := np.empty_like(optima.pattern))
    apart = (problem.independent | problem.dependent) & ~own
    tests = tests._replace(constraints=problem._replace(independent=apart, dependent=own))
    optima = _optima_from(tests, graph)
    branch(tests.constraints, optima, _root(tests), tests.pairs, _NODES_WHEN_CUT)
    return optima
