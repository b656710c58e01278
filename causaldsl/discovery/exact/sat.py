"""The graphs that violate the least weight of tests, by implicit hitting sets.

A SAT solver finds cores, which are sets of tests that no graph satisfies together. The lightest set
that meets every core bounds the cost from below (Hyttinen, Saikko and Järvisalo 2017). A test is
encoded only once some graph that the solver proposes violates it.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.exact.encoding import GraphFormulas
from causaldsl.discovery.exact.optima import first_optima, shared_result
from causaldsl.discovery.exact.weighing import (
    UNITS_PER_NAT,
    WeightedTests,
    as_flags,
    members_of_sets,
    weigh,
)
from causaldsl.discovery.result import Discovery
from causaldsl.errors import UsageError
from causaldsl.independence.registry import IndependenceTestLike
from causaldsl.kernels.bcause import ALL, COST, SOME, Optima, offer
from causaldsl.kernels.separations import connections, toggle
from causaldsl.runtime.progress import ProgressMonitor

_ENCODED_AT_ONCE, _CONFLICTS_AT_ONCE, _CONFLICTS_TO_SHRINK = 8, 5_000, 300
_SECONDS_TO_HIT = 1.0


def sat(
    context: SearchContext,
    *,
    test: IndependenceTestLike | None,
    alpha: float | None,
    depth: int | None,
    graph_class: str,
) -> Discovery:
    """The optimum of Hyttinen, Eberhardt and Järvisalo (2014), with PySAT's Glucose and HiGHS."""
    try:
        from pysat.solvers import Solver
    except ImportError:
        raise UsageError(
            "sat needs PySAT: install causaldsl[sat], or use bcause, which finds the same graphs"
        ) from None
    tests = weigh(context, test, alpha, depth, graph_class)
    optima = first_optima(context, tests)
    context.monitor.begin("cores", 0)
    with Solver("glucose4") as solver, suppress(_StoppedError):
        _search(_LazySolver(solver, tests, optima, context.monitor), optima, context.monitor)
    return shared_result(context, tests, optima, graph_class)


class _StoppedError(Exception):
    """The time is up."""


class _LazySolver:
    """Says whether some graph satisfies a set of numbered tests. It offers each that it sees."""

    def __init__(
        self, solver: Any, tests: WeightedTests, optima: Optima, monitor: ProgressMonitor
    ) -> None:
        self._solver, self._tests, self._optima, self._monitor = solver, tests, optima, monitor
        problem, count = tests.constraints, tests.required.shape[1]
        self.formulas = GraphFormulas(solver, problem.edges, tests.required)
        self._places = np.nonzero(as_flags(problem.independent | problem.dependent))
        self.weights = problem.weights[self._places]
        self._is_dependence = as_flags(problem.dependent)[self._places]
        self._members, self._literals = members_of_sets(count), dict[int, int]()
        for a, b in np.argwhere(as_flags(problem.unreachable)).tolist():
            solver.add_clause([-self.formulas.ancestor(a, b)])

    def core(self, kept: Collection[int], assumed: Sequence[int] = ()) -> list[int] | None:
        """Some of the tests that no graph satisfies together, or None if one satisfies all."""
        while True:
            encoded = [each for each in self._literals if each in kept]
            while (outcome := self._solve(encoded, assumed, _CONFLICTS_AT_ONCE)) is None:
                pass
            if not outcome:
                return self._in_core(encoded)
            if not (wrong := [each for each in self._violated() if each in kept]):
                return None
            for each in sorted(wrong, key=lambda k: -self.weights[k])[:_ENCODED_AT_ONCE]:
                self._encode(each)

    def shrunk(self, core: list[int], free: Collection[int]) -> list[int]:
        """The core without those `free` tests that it plainly does not need, lightest first."""
        for each in sorted((k for k in core if k in free), key=lambda k: self.weights[k]):
            rest = [k for k in self._literals if k not in free or (k in core and k != each)]
            if each in core and self._solve(rest, (), _CONFLICTS_TO_SHRINK) is False:
                core = self._in_core(rest)
        return core

    def _solve(self, encoded: Sequence[int], assumed: Sequence[int], conflicts: int) -> bool | None:
        self._monitor.advance(0)
        if self._monitor.must_stop():
            raise _StoppedError
        self._solver.conf_budget(conflicts)
        literals = [*assumed, *(self._literals[each] for each in encoded)]
        outcome: bool | None = self._solver.solve_limited(literals)
        return outcome

    def _in_core(self, encoded: Sequence[int]) -> list[int]:
        failed = set(self._solver.get_core() or ())
        return [each for each in encoded if self._literals[each] in failed]

    def _violated(self) -> list[int]:
        problem, optima, graph = self._tests.constraints, self._optima, self._tests.required.copy()
        model = self._solver.get_model()
        for edge, literal in enumerate(self.formulas.edge_literals):
            if literal <= len(model) and model[literal - 1] > 0:
                toggle(graph, problem.edges, edge)
        offer(problem, optima, graph)
        connections(problem, graph, optima.arrivals, optima.pattern)
        wrong = as_flags(optima.pattern)[self._places] != self._is_dependence
        return [*np.flatnonzero(wrong).tolist()]

    def _encode(self, test: int) -> None:
        x, word, y, bit = (int(axis[test]) for axis in self._places)
        given = np.flatnonzero(self._members[x, 64 * word + bit]).tolist()
        connected = self.formulas.connected(x, y, given)
        # A literal of its own, since two tests may come to one formula.
        self._literals[test] = own = next(self.formulas.variables)
        self._solver.add_clause([-own, connected if self._is_dependence[test] else -connected])


def _search(solver: _LazySolver, optima: Optima, monitor: ProgressMonitor) -> None:
    """Try hitting sets in order of weight, until the lightest is above the best graph's cost."""
    weights, everything = solver.weights, set(range(len(solver.weights)))
    cores, tried = list[list[int]](), list[set[int]]()
    given_up: set[int] | None = set()
    while given_up is not None and weights[[*given_up]].sum() <= optima.counts[COST]:
        if (core := solver.core(everything - given_up)) is None:
            _settle_ancestors(solver, optima, everything - given_up)
            tried.append(given_up)
        while core is not None:
            # No optimum gives up a test that weighs more than the best graph costs.
            free = {*np.flatnonzero(weights <= optima.counts[COST]).tolist()}
            if not (core := [each for each in solver.shrunk(core, free) if each in free]):
                return
            cores.append(core)
            given_up = given_up | {min(core, key=lambda k: weights[k])}
            core = solver.core(everything - given_up)
        given_up = _hitting_set(weights, cores, tried, monitor)


def _settle_ancestors(solver: _LazySolver, optima: Optima, kept: Collection[int]) -> None:
    """Look for a graph that satisfies these tests against each mark that still stands."""
    for a, b in np.argwhere(as_flags(optima.adjacent)).tolist():
        if (is_ancestor := optima.reached[ALL, a] >> b & 1) == optima.reached[SOME, a] >> b & 1:
            solver.core(kept, [solver.formulas.ancestor(a, b) * (-1 if is_ancestor else 1)])


def _hitting_set(
    weights: np.ndarray, cores: list[list[int]], tried: list[set[int]], monitor: ProgressMonitor
) -> set[int] | None:
    """The lightest set that meets every core, and holds none of those `tried`."""
    named = sorted({each for own in (*cores, *tried) for each in own})
    if not named or set() in tried:
        return None
    matrix = np.array([np.isin(named, [*own]) for own in (*cores, *tried)], np.float64)
    least = [*[1] * len(cores), *[0] * len(tried)]
    most = [*[np.inf] * len(cores), *(len(own) - 1 for own in tried)]
    seconds = _SECONDS_TO_HIT
    while not monitor.must_stop():
        found = milp(
            weights[named] / UNITS_PER_NAT,
            integrality=np.ones(len(named), np.int64),
            bounds=Bounds(0, 1),
            constraints=LinearConstraint(matrix, least, most),
            options={"mip_rel_gap": 0, "time_limit": seconds},
        )
        if found.status != 1:
            return {named[k] for k in np.flatnonzero(found.x > 0.5)} if found.success else None
        seconds *= 4
    raise _StoppedError
