"""The maximum of the likelihood, and which weights it determines."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from causaldsl.estimation.fitting.likelihood import Likelihood
from causaldsl.estimation.fitting.starts import starts
from causaldsl.kernels.arrays import Flags, Floats

_STEPS = 500
_STARTS = 5
_FLAT = 1e-11  # An eigenvalue of the information, once that has a unit diagonal.
_EXACT, _CLOSE = 1e-16, 1e-10  # Of the squared distance to the maximum, in one row's errors.


class Climb(NamedTuple):
    """Where a search ended."""

    theta: Floats
    discrepancy: float
    converged: bool


class Curvature:
    """The information's spectrum, apart from the directions in which the likelihood is flat."""

    def __init__(self, information: Floats) -> None:
        diagonal = information.diagonal()
        self.units = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
        sizes, vectors = np.linalg.eigh(information * np.outer(self.units, self.units))
        vectors = vectors * self.units[:, None]
        steep = sizes > _FLAT
        self.sizes, self.steep, self.flat = sizes[steep], vectors[:, steep], vectors[:, ~steep]

    def determines(self, gradients: Floats) -> Flags:
        """Whether each function of the parameters stays put in every flat direction."""
        drift = np.linalg.norm(gradients @ self.flat, axis=1)
        still: Flags = drift <= 1e-5 * np.linalg.norm(gradients * self.units, axis=1)
        return still

    def variances(self, gradients: Floats) -> Floats:
        """One row's sampling variance of each function that is determined."""
        variances: Floats = (gradients @ self.steep) ** 2 @ (1 / self.sizes)
        return variances


def maximise(model: Likelihood) -> Climb:
    """The best end of several searches. One is enough for regressions, or if it fits exactly."""
    regressions = model.is_alone.all() and len(model.nodes) == len(model.observed)
    regressions &= (model.is_noise == model.is_variance).all()
    best, *others = islice(starts(model), 1 if regressions else _STARTS)
    found = _climb(model, best)
    for start in others:
        if found.converged and found.discrepancy < _CLOSE:
            break
        other = _climb(model, start)
        margin = -1e-8 if other.converged and not found.converged else 1e-8
        if other.discrepancy < found.discrepancy - margin:
            found = other
    return found


def generic_point(model: Likelihood) -> Floats:
    """Random parameters, at which the information's rank is the model's dimension."""
    theta = next(islice(starts(model), 1, None))
    units = Curvature(model.derivatives(theta)[1]).units
    nudge = 0.1 * units * np.random.default_rng(0).normal(size=len(theta))
    while np.isinf(model.discrepancy(theta + nudge)):
        nudge /= 2
    point: Floats = theta + nudge
    return point


def _climb(model: Likelihood, theta: Floats) -> Climb:
    """Fisher scoring, damped as by Levenberg and Marquardt."""
    value, damping, distance = model.discrepancy(theta), 1e-3, np.inf
    for _ in range(_STEPS):
        score, information = model.derivatives(theta)
        curvature = Curvature(information)
        pull = score @ curvature.steep
        distance = pull**2 @ (1 / curvature.sizes)
        while distance > _EXACT and damping < 1e6:
            trial = theta + curvature.steep @ (pull / (curvature.sizes + damping))
            if (lower := model.discrepancy(trial)) < value:
                theta, value, damping = trial, lower, max(damping / 10, _FLAT / 100)
                break
            damping *= 10
        else:
            break
    return Climb(theta, value, bool(distance < _CLOSE))
