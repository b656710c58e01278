"""The maximum of the likelihood, by Fisher scoring from several starting values.

No starting value or step depends on the columns' units.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf
from scipy.sparse.csgraph import connected_components

from causaldsl.errors import UsageError
from causaldsl.fitting.information import NULL_EIGENVALUE, InformationSpectrum, parameter_scales
from causaldsl.fitting.likelihood import NormalLikelihood
from causaldsl.fitting.ram import Ram
from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.stats.covariance import standardise
from causaldsl.stats.incomplete import (
    whitening_matrix,
)
from causaldsl.stats.ricf import ricf

_STEPS = 500
_STARTS = 5
_LIGHT_DAMPING, _CLEAR_EIGENVALUE = (
    1e-3,
    1e-6,
)  # A damping, and an eigenvalue, beside a unit diagonal.
# Thresholds for the squared Newton decrement s′I⁻¹s, which measures the distance to the maximum.
_EXACT, _CLOSE, _NEAR = 1e-16, 1e-10, 1e-2


class LocalOptimum(NamedTuple):
    """Where a search ended."""

    theta: Floats
    discrepancy: float
    converged: bool

    def beats(self, other: "LocalOptimum") -> bool:
        """Whether this end is better by more than rounding, or as good and the only maximum."""
        margin = -1e-8 if self.converged and not other.converged else 1e-8
        return self.discrepancy < other.discrepancy - margin


def maximise(model: NormalLikelihood) -> LocalOptimum:
    """The best end of several searches. One is enough for regressions, or if it fits exactly."""
    ram = model.ram
    regressions = ram.is_alone.all() and len(ram.nodes) == len(ram.observed)
    regressions &= ram.is_recursive and (ram.is_noise == ram.is_variance).all()
    points = islice(starting_values(model), 1 if regressions else _STARTS)
    found = fisher_scoring(model, next(points))
    for start in points:
        if found.converged and found.discrepancy < _CLOSE:
            break
        if (other := fisher_scoring(model, start, found)).beats(found):
            found = other
    return found


def maximise_incomplete(model: NormalLikelihood, completed: NormalLikelihood) -> LocalOptimum:
    """As `maximise`, for rows with gaps.

    The starts are tried on `completed`, the likelihood at EM's moments, which costs far less.
    """
    found = fisher_scoring(model, maximise(completed).theta)
    for start in islice(starting_values(completed), _STARTS):
        if found.converged:
            break
        if (other := fisher_scoring(model, start)).beats(found):
            found = other
    return found


def generic_point(model: NormalLikelihood) -> Floats:
    """Random parameters, at which the information's rank is the model's dimension."""
    theta = next(islice(starting_values(model), 1, None))
    units = parameter_scales(model.expected_information(model.derivatives(theta)))
    nudge = 0.1 * units * np.random.default_rng(0).normal(size=len(theta))
    while np.isinf(model.discrepancy(theta + nudge)):
        nudge /= 2
    point: Floats = theta + nudge
    return point


def fisher_scoring(
    model: NormalLikelihood, theta: Floats, known: LocalOptimum | None = None
) -> LocalOptimum:
    """Steps θ += I⁻¹s, with s the score and I the expected information.

    Near the maximum I is the observed information, as in Newton's method. With gaps it always is,
    since scoring would be as slow as EM. A step that fails, or whose I is nearly singular, is
    damped as by Levenberg and Marquardt. The search ends early on coming near the `known` optimum.
    """
    value, damping, distance = model.discrepancy(theta), _LIGHT_DAMPING, np.inf
    for _ in range(_STEPS):
        at = model.derivatives(theta)
        score, expected = at.score() @ model.ram.design, model.expected_information(at)
        if known and known.converged and value > known.discrepancy:
            apart = theta - known.theta
            if apart @ expected @ apart < _NEAR:
                return known
        is_newton = distance < _NEAR or not model.is_complete
        observed = model.observed_information(at) if is_newton else None
        if (
            damping <= _LIGHT_DAMPING
            and (step := _full_step(score, expected, observed)) is not None
        ):
            if (distance := float(score @ step)) < (_CLOSE if is_newton else _EXACT):
                return LocalOptimum(theta + step, model.discrepancy(theta + step), True)
            if (lower := model.discrepancy(theta + step)) < value:
                theta, value = theta + step, lower
                continue
        spectrum = InformationSpectrum.of(expected)
        spectrum = spectrum if observed is None else spectrum.refined(observed)
        gradient, sizes = (
            score @ spectrum.range_basis,
            np.maximum(abs(spectrum.eigenvalues), NULL_EIGENVALUE),
        )
        distance = float(gradient**2 @ (1 / sizes))
        while distance > _EXACT and damping < 1e6:
            trial = theta + spectrum.range_basis @ (gradient / (sizes + damping))
            if (lower := model.discrepancy(trial)) < value:
                theta, value, damping = trial, lower, max(damping / 10, NULL_EIGENVALUE / 100)
                break
            damping *= 10
        else:
            break
    return LocalOptimum(theta, value, bool(distance < _CLOSE))


def _full_step(score: Floats, expected: Floats, observed: Floats | None) -> Floats | None:
    """The undamped step, if the information is clearly positive definite.

    Cholesky factors tell that, at a small share of the cost of a spectrum.
    """
    units = parameter_scales(expected)
    scale = np.outer(units, units)
    if not len(score) or dpotrf(expected * scale - _CLEAR_EIGENVALUE * np.eye(len(score)))[1]:
        return None
    _, step, failed = dposv((expected if observed is None else observed) * scale, score * units)
    return None if failed else step * units


def starting_values(model: NormalLikelihood) -> Iterator[Floats]:
    """RICF's solution, with a score in each latent's place, and then seeded changes to it."""
    ram = model.ram
    count, left, right = len(ram.nodes), ram.left, ram.right
    parents, spouses = np.zeros((2, count, count), bool)
    parents[left[ram.is_slope], right[ram.is_slope]] = True
    linked = ram.is_noise & ~ram.is_variance
    spouses[left[linked], right[linked]] = spouses[right[linked], left[linked]] = True
    slopes, noise, _ = ricf(
        _with_latent_scores(ram, model.sample.covariance), parents, spouses, sweeps=50
    )
    values = np.select([ram.is_slope, ram.is_noise], [slopes[left, right], noise[left, right]])
    theta = _nearest(ram, values)
    if (first := _feasible(model, theta)) is None:
        theta = _with_positive_variances(ram, theta, values)
    if first is None and (first := _feasible(model, theta)) is None:
        raise UsageError(
            "the equations make an observed variable an exact function of others, or fix variances "
            "or covariances that no noises can have; give each observed variable a Normal noise"
        )
    yield _with_means(ram, first)
    random = np.random.default_rng(0)
    while True:
        other = _feasible(model, theta * random.uniform(0.3, 1.7, len(theta)))
        yield _with_means(ram, first if other is None else other)


def _nearest(ram: Ram, weights: Floats) -> Floats:
    """The theta whose slopes and noises are nearest to these, by least squares."""
    design = ram.design[np.flatnonzero(~ram.is_intercept)]
    normal, target = design.T @ design, (weights - ram.offset)[~ram.is_intercept] @ design
    squares = normal.diagonal()
    theta: Floats = target / np.where(squares > 0, squares, 1)
    groups = connected_components(normal, directed=False)[1]
    for group in np.flatnonzero(np.bincount(groups) > 1):
        tied = np.flatnonzero(groups == group)
        theta[tied] = np.linalg.lstsq(normal[tied][:, tied].toarray(), target[tied])[0]
    return theta


def _with_latent_scores(ram: Ram, observed: Floats) -> Floats:
    """A covariance of all variables: a latent is a noisy principal component of its children."""
    count = len(ram.nodes)
    covariance = np.zeros((count, count))
    covariance[np.ix_(ram.observed, ram.observed)] = observed
    latents = sorted(set(range(count)).difference(ram.observed.tolist()))
    waiting = {v: np.flatnonzero(ram.is_slope & (ram.right == v)) for v in latents}
    while waiting:
        ready = (v for v in waiting if waiting.keys().isdisjoint(ram.left[waiting[v]]))
        latent = next(ready, min(waiting))  # In a loop, its other children must do.
        loadings = waiting.pop(latent)
        loadings = loadings[~np.isin(ram.left[loadings], [*waiting])]
        children, row = ram.left[loadings], np.zeros(count)
        if len(children):
            block, sd = standardise(covariance[np.ix_(children, children)])
            sizes, vectors = np.linalg.eigh(block)
            component = vectors[:, -1] * np.copysign(1, vectors[0, -1]) / sd
            row = 0.85 * component @ covariance[children] / np.sqrt(sizes[-1])
        latent_sd = _latent_sd(ram, latent, loadings, row[children])
        covariance[latent] = covariance[:, latent] = latent_sd * row
        covariance[latent, latent] = latent_sd**2
    return covariance


def _latent_sd(ram: Ram, latent: int, loadings: Indices, covariances: Floats) -> float:
    """The latent's sd: from a fixed loading, a constraint on its loadings, or its variance."""
    offset, is_free = ram.offset[loadings], ram.is_free[loadings]
    if (markers := np.flatnonzero(~is_free & (offset != 0) & (covariances != 0))).size:
        return float(covariances[markers[0]] / offset[markers[0]])
    if offset.any():
        design = ram.design[loadings].toarray()
        fixed = offset - design @ np.linalg.lstsq(design, offset)[0]
        if fixed @ fixed > 1e-12 * (offset @ offset) and fixed @ covariances:
            return float(fixed @ covariances / (fixed @ fixed))
    own = ram.is_variance & (ram.right == latent) & ~ram.is_free
    return float(np.sqrt(abs(ram.offset[own].sum()) or 1))


def _with_positive_variances(ram: Ram, theta: Floats, weights: Floats) -> Floats:
    """Under constraints, give each variance the largest share of its value that all can have."""
    from scipy.optimize import linprog  # It is slow to import, and seldom needed.

    rows = np.flatnonzero(ram.is_variance & ram.is_free)
    design = ram.design[rows].toarray() / weights[rows, None]
    tied = np.flatnonzero(design.any(axis=0))
    units = abs(design[:, tied]).max(axis=0, initial=0)
    found = linprog(
        np.append(np.zeros(len(tied)), -1),
        np.column_stack([-design[:, tied] / units, np.ones(len(rows))]),
        ram.offset[rows] / weights[rows],
        bounds=[*[(None, None)] * len(tied), (0, 1)],
    )
    moved = theta.copy()
    if found.x is not None:
        moved[tied] = found.x[:-1] / units
    return moved


def _feasible(model: NormalLikelihood, theta: Floats) -> Floats | None:
    """The start, with its free variances raised until it is a distribution."""
    ram = model.ram
    is_variance = ram.is_variance @ abs(ram.design) > 0
    for power in range(60):
        if np.isfinite(model.discrepancy(trial := np.where(is_variance, 2.0**power, 1) * theta)):
            return trial
    return None


def _with_means(ram: Ram, theta: Floats) -> Floats:
    """The start with the intercepts that fit the sample's means best, by weighted least squares."""
    implied, intercepts = ram.implied(theta), np.flatnonzero(ram.is_intercept)
    means, covariance = ram.observed_moments(implied)
    if not means.any():
        return theta
    own = np.flatnonzero(~ram.is_intercept @ abs(ram.design) == 0)
    reach = implied.effects[ram.observed][:, ram.left[intercepts]] @ ram.design[intercepts][:, own]
    whitener, moved = whitening_matrix(covariance), theta.copy()
    design = whitener @ reach
    units = np.linalg.norm(design, axis=0)
    units[units == 0] = 1
    moved[own] -= np.linalg.lstsq(design / units, whitener @ means)[0] / units
    return moved
