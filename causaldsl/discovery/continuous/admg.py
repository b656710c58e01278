"""The method notears-admg: linear equations whose errors hidden causes may correlate."""

import math
import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.continuous.admg_search import (
    H_TOLERANCE,
    canonical_correlation,
    exact_bic,
    minimise_approximate_bic,
    tabu_search,
)
from causaldsl.discovery.continuous.admg_space import AdmgSpace, edges_of
from causaldsl.discovery.functional.equations import rounded_constant, write_equations
from causaldsl.discovery.moments import SampleMoments, moments_of, refuse_singular
from causaldsl.discovery.result import Discovery
from causaldsl.errors import DataError
from causaldsl.graphs.graph import Graph
from causaldsl.ir.mechanisms import NoiseCovariance
from causaldsl.kernels.admg_constraints import ANCESTRAL, ARID, BOW_FREE
from causaldsl.kernels.admg_ricf import PARENT, SPOUSE, new_ricf_state
from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.limits import current_limits, limit_error
from causaldsl.stats.ricf import ricf

CLASSES = {"ancestral": ANCESTRAL, "arid": ARID, "bow-free": BOW_FREE}

_ONE_OF_SEVERAL = (
    "this graph is one of several that may fit equally well: the data need not settle each "
    "edge's direction or kind, and the weights hold only if this is the true one"
)


class _Restart(NamedTuple):
    marks: Indices
    bic: float
    """Divided by n."""
    h: float
    """Where the continuous search ended."""


def notears_admg(
    context: SearchContext,
    *,
    graph_class: str,
    penalty: float,
    threshold: float,
    restarts: int,
    polish: bool,
) -> Discovery:
    """Differentiable causal discovery (Bhattacharya, Nagarajan, Malinsky and Shpitser 2021).

    Each restart minimises an approximate BIC under the class's differentiable constraint, rounds
    the weights to a graph of the class and, with `polish`, goes on by tabu search on the exact BIC.
    The best graph is refitted. A MAG is returned as its PAG, and an ADMG with its equations.
    """
    _refuse_size(len(context.names), graph_class, restarts)
    moments, monitor = moments_of(context), context.monitor
    refuse_singular(context, moments)
    correlation, n = canonical_correlation(moments), moments.rows
    edge_cost = penalty * math.log(n) / n

    def run(restart: int) -> _Restart | None:
        if restart and monitor.must_stop():
            return None
        space, fitter = (
            AdmgSpace(context, CLASSES[graph_class]),
            new_ricf_state(correlation, 1e-3 / n),
        )
        rng = np.random.default_rng([context.seed, restart])
        order = space.random_order(rng)
        sizes, h = minimise_approximate_bic(correlation, n, edge_cost, space, order, monitor)
        marks = space.round(sizes, threshold)
        if polish:
            marks = tabu_search(marks, fitter, edge_cost, space, rng, monitor)
        monitor.advance(1)
        return _Restart(marks, exact_bic(marks, fitter, edge_cost), h)

    monitor.begin("restarts", restarts)
    finished = [each for each in context.workers.each(run, range(restarts)) if each]
    lowest = min(each.bic for each in finished)
    tied = [each for each in finished if each.bic <= lowest + 0.01 / n]
    best = next((each for each in tied if each.h <= H_TOLERANCE), tied[0])

    edges, spouses = edges_of(best.marks, context.names), best.marks == SPOUSE
    fit = ricf(moments.correlation, best.marks == PARENT, spouses, tolerance=1e-7)
    if not fit.converged:
        context.notes.append("RICF had not converged, so the numbers are short of the best fit")
    figures = {
        "h": best.h,
        "converged": best.h <= H_TOLERANCE and fit.converged,
        "restarts_at_best": len(tied),
        "bic": _deviance(fit.slopes, fit.noise, moments) + penalty * math.log(n) * len(edges),
    }
    if graph_class == "ancestral":
        return context.class_result(Graph("mag", context.nodes, edges), figures)
    admg = Graph("admg", context.nodes, edges)
    model, weights = write_equations(admg, context.names, moments, fit.slopes, fit.noise.diagonal())
    model = replace(model, covariances=_covariances(context.names, fit.noise, spouses, moments.sd))
    context.notes.append(_ONE_OF_SEVERAL)
    return context.result(admg, figures, model=model, weights=weights)


def _refuse_size(p: int, graph_class: str, restarts: int) -> None:
    limits = current_limits()
    if graph_class == "arid" and p > limits.arid_variables:
        raise limit_error(
            "arid_variables",
            f"notears-admg searches arid graphs of at most {limits.arid_variables} columns, and "
            f"there are {p}; fci allows for hidden causes among many more",
        )
    if restarts > limits.admg_restarts:
        raise limit_error(
            "admg_restarts",
            f"notears-admg makes at most {limits.admg_restarts:,} restarts, not {restarts:,}",
        )


def _deviance(coefficients: Floats, omega: Floats, moments: SampleMoments) -> float:
    """n [log det Ω + tr(Ω⁻¹ (I − B) R (I − B)ᵀ) − p], which is 0 for the graph without edges."""
    unmixing = np.eye(len(omega)) - coefficients
    trace = np.trace(np.linalg.solve(omega, unmixing @ moments.correlation @ unmixing.T))
    return float(moments.rows * (np.linalg.slogdet(omega)[1] + trace - len(omega)))


def _covariances(
    names: tuple[str, ...], omega: Floats, spouses: Flags, sd: Floats
) -> tuple[NoiseCovariance, ...]:
    """The errors' covariance across each bidirected edge, in the data's units."""
    covariances = []
    for a, b in np.argwhere(np.triu(spouses)).tolist():
        value = float(omega[a, b]) * float(sd[a]) * float(sd[b])
        if omega[a, b] and not sys.float_info.min <= abs(value) < math.inf:
            raise DataError(
                f"the covariance of {names[a]!r} and {names[b]!r} is beyond what a number holds; "
                "give them in other units"
            )
        covariances.append(NoiseCovariance((names[a], names[b]), rounded_constant(value)))
    return tuple(covariances)
