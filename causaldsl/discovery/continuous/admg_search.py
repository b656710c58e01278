"""The two searches of one restart among mixed graphs: a continuous one, and then a discrete one.

The model is x = B x + e with Cov(e) = Ω, on standardised variables. Scores are divided by n, so an
edge costs `edge_cost` = penalty · log n / n beside the deviance of one observation.
"""

import math

import numpy as np

from causaldsl.discovery.continuous.admg_space import AdmgSpace, with_mark
from causaldsl.discovery.moments import SampleMoments
from causaldsl.kernels.admg_ricf import SPOUSE, RicfState, deviance, try_marks
from causaldsl.kernels.admg_score import evaluate, new_objective
from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.kernels.lbfgs import EVALUATE, advance, new_lbfgs_state
from causaldsl.runtime.progress import ProgressMonitor

H_TOLERANCE = 1e-8
"""The continuous search has converged once h is this small."""
_DUAL_STEPS, _EVALUATIONS = 16, 300
# tanh is flat on large weights, and would leave a dense start dense. So the first problems make it
# all but straight, which is an L1 penalty, and these many times as strong.
_L1_SHARPNESS, _L1_STRENGTHS = 0.1, (4, 2)

_MARK_COSTS = np.array([0, 1, 1, 1.002])
"""In edges, by mark. Of graphs that fit equally, one with fewer bidirected edges wins."""
_RANKING_TOLERANCE = 0.1
"""In edges: the tolerance of the fits that only rank moves."""
_PATIENCE = 5
"""The moves, for each variable, that may pass without a better graph."""


def canonical_correlation(moments: SampleMoments) -> Floats:
    """The correlations without a trace of the columns' signs or of rounding in their units.

    A descent can amplify either into another graph. So they are rounded, far below sampling error,
    and the signs are chosen to make the correlations along a spanning forest positive.
    """
    least_eigenvalue = np.linalg.eigvalsh(moments.correlation)[0]
    safe = max(least_eigenvalue / math.sqrt(moments.rows) / 1000, 1e-16)
    resolution = 2.0 ** round(math.log2(safe))
    rounded = np.round(moments.correlation / resolution) * resolution
    signs = np.zeros(len(rounded))
    while not signs.all():
        signed, unsigned = np.nonzero(rounded * np.outer(signs, signs == 0))
        if len(signed):
            a, b = signed[0], unsigned[0]
            signs[b] = signs[a] * np.sign(rounded[a, b])
        else:
            signs[np.argmin(abs(signs))] = 1
    canonical: Floats = np.ascontiguousarray(rounded * np.outer(signs, signs))
    return canonical


def minimise_approximate_bic(
    correlation: Floats,
    n: int,
    edge_cost: float,
    space: AdmgSpace,
    order: Indices,
    monitor: ProgressMonitor,
) -> tuple[Floats, float]:
    """The continuous search of Bhattacharya, Nagarajan, Malinsky and Shpitser (2021).

    From the complete DAG in `order`, an augmented Lagrangian minimises

        deviance(B, Ω) + `edge_cost` · Σ_θ tanh(|θ| log n)  subject to  h(B, Ω) = 0,

    where θ runs over B and the lower triangle of Ω. Returns the sizes (2, p, p) of the coefficients
    and of the errors' correlations, and h.
    """
    edges = np.stack([space.directed, np.tril(space.bidirected)])
    l1 = (edge_cost / 2 * math.log(n) * edges * ~space.required).ravel()  # The slope at θ = 0.
    upper = np.where(edges, np.inf, 0.0)
    lower = -upper
    np.fill_diagonal(upper[1], np.inf)
    parameters = np.clip(_complete_dag(correlation, order), lower, upper)
    x, alpha, rho = parameters.reshape(-1), 0.0, 1.0
    for step in range(_DUAL_STEPS):
        is_l1 = step < len(_L1_STRENGTHS)
        sharpness, strength = (_L1_SHARPNESS, _L1_STRENGTHS[step]) if is_l1 else (math.log(n), 1)
        heights = l1 * strength / sharpness
        objective = new_objective(correlation, space.graph_class, heights, sharpness)
        search = new_lbfgs_state(lower.ravel(), upper.ravel(), l1 * strength)
        for _ in range(_EVALUATIONS):
            value, h = evaluate(objective, x, alpha, rho)
            gradient, curvature = objective.gradient, objective.curvature
            status = advance(search, x, value, gradient, curvature, edge_cost * 1e-4)
            if status != EVALUATE or monitor.must_stop():
                break
        if status == EVALUATE:  # Then x is a trial point, and not the best.
            x[:] = search.point
        h = evaluate(objective, x, alpha, rho)[1]
        if (h <= H_TOLERANCE and not is_l1) or monitor.must_stop():
            break
        alpha, rho = alpha + rho * h, rho * 10
    coefficients, omega = parameters
    sd = np.sqrt(omega.diagonal())
    return abs(np.stack([coefficients, omega / np.outer(sd, sd)])), h


def _complete_dag(correlation: Floats, order: Indices) -> Floats:
    """B and Ω (2, p, p) from the regression of each variable on all earlier ones."""
    ordered, parameters = np.ix_(order, order), np.zeros((2, *correlation.shape))
    factor = np.linalg.cholesky(correlation[ordered])
    parameters[0][ordered] = -np.tril(np.linalg.inv(factor / factor.diagonal()), -1)
    parameters[1][order, order] = factor.diagonal() ** 2
    return parameters


def exact_bic(marks: Indices, fitter: RicfState, edge_cost: float) -> float:
    """The deviance at RICF's estimate, plus `edge_cost` for each edge."""
    return deviance(fitter, marks, -1, -1) + edge_cost * float(_MARK_COSTS[marks].sum()) / 2


def tabu_search(
    marks: Indices,
    fitter: RicfState,
    edge_cost: float,
    space: AdmgSpace,
    rng: np.random.Generator,
    monitor: ProgressMonitor,
) -> Indices:
    """The graph of least `exact_bic` on a walk that changes one pair's edge at a time.

    The walk takes the best move to a graph that it has not visited, even a worse one. Ties are
    broken at random, which is how it crosses a class of equivalent graphs. The likelihood has a
    factor for each district, so a move's score is kept until one of its districts changes.
    """
    p, tolerance = len(marks), edge_cost * 1e-3
    ranking_fitter = fitter._replace(tolerance=edge_cost * _RANKING_TOLERANCE)
    deviances, is_stale = np.zeros((p, p, 4)), np.ones((p, p, 4), bool)  # [a, b, mark]
    best, best_bic = marks, exact_bic(marks, fitter, edge_cost)
    visited, moves_since_best = {marks.tobytes()}, 0
    while moves_since_best < _PATIENCE * p:
        candidates = space.candidate_marks(marks)
        to_refit = candidates & is_stale
        for a in np.flatnonzero(to_refit.any(axis=(1, 2))).tolist():
            if monitor.must_stop():
                return best
            try_marks(ranking_fitter, marks, a, to_refit[a], deviances[a])
        changes = _bic_changes(marks, deviances, edge_cost)
        moves = np.argwhere(candidates & np.isfinite(changes))
        ranking = np.argsort(changes[*moves.T] + tolerance * rng.random(len(moves)))
        for a, b, mark in moves[ranking].tolist():
            trial = with_mark(marks, a, b, mark)
            if trial.tobytes() not in visited and space.contains(trial):
                break
        else:
            break
        visited.add(trial.tobytes())
        affected = _districts(marks, a, b)
        is_stale = is_stale & ~to_refit | (affected | affected[:, None])[:, :, None]
        marks, moves_since_best = trial, moves_since_best + 1
        if (bic := exact_bic(marks, fitter, edge_cost)) < best_bic - tolerance:
            best, best_bic, moves_since_best = marks, bic, 0
    return best


def _bic_changes(marks: Indices, deviances: Floats, edge_cost: float) -> Floats:
    """`[a, b, mark]`: the change in BIC with that mark. It is not finite if a fit failed."""
    bics = deviances + edge_cost * _MARK_COSTS
    with np.errstate(invalid="ignore"):
        changes: Floats = bics - np.take_along_axis(bics, marks[:, :, None], axis=2)
    return changes


def _districts(marks: Indices, a: int, b: int) -> Flags:
    """(p,): the variables in the districts of a and b."""
    members, spouses = np.zeros(len(marks), bool), marks == SPOUSE
    members[[a, b]] = True
    while (new := spouses[members].any(axis=0) & ~members).any():
        members |= new
    return members
