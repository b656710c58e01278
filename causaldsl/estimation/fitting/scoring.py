"""The maximum of the likelihood."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from causaldsl.estimation.fitting.curvature import FLAT
from causaldsl.estimation.fitting.likelihood import Likelihood
from causaldsl.estimation.fitting.starts import starts
from causaldsl.kernels.arrays import Floats

_STEPS = 500
_STARTS = 5
# Of the squared distance to the maximum, in one row's errors.
_EXACT, _CLOSE, _NEAR = 1e-16, 1e-10, 1e-2


class Climb(NamedTuple):
    """Where a search ended."""

    theta: Floats
    discrepancy: float
    converged: bool

    def beats(self, other: "Climb") -> bool:
        """Whether this end is better by more than rounding, or as good and the only maximum."""
        margin = -1e-8 if self.converged and not other.converged else 1e-8
        return self.discrepancy < other.discrepancy - margin


def maximise(model: Likelihood) -> Climb:
    """The best end of several searches. One is enough for regressions, or if it fits exactly."""
    ram = model.ram
    regressions = ram.is_alone.all() and len(ram.nodes) == len(ram.observed)
    regressions &= (ram.is_noise == ram.is_variance).all()
    points = islice(starts(model), 1 if regressions else _STARTS)
    found = climb(model, next(points))
    for start in points:
        if found.converged and found.discrepancy < _CLOSE:
            break
        if (other := climb(model, start)).beats(found):
            found = other
    return found


def maximise_incomplete(model: Likelihood, completed: Likelihood) -> Climb:
    """The same for rows with gaps. The searches are made on `completed`, which costs far less."""
    found = climb(model, maximise(completed).theta)
    for start in islice(starts(completed), _STARTS):
        if found.converged:
            break
        if (other := climb(model, start)).beats(found):
            found = other
    return found


def generic_point(model: Likelihood) -> Floats:
    """Random parameters, at which the information's rank is the model's dimension."""
    theta = next(islice(starts(model), 1, None))
    diagonal = model.ram.in_theta(model.expansion(theta).expected_information()).diagonal()
    units = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    nudge = 0.1 * units * np.random.default_rng(0).normal(size=len(theta))
    while np.isinf(model.discrepancy(theta + nudge)):
        nudge /= 2
    point: Floats = theta + nudge
    return point


def climb(model: Likelihood, theta: Floats) -> Climb:
    """Fisher scoring and, near the maximum, Newton's method, with Levenberg-Marquardt damping."""
    value, damping, distance = model.discrepancy(theta), 1e-3, np.inf
    for _ in range(_STEPS):
        score, curvature = model.derivatives(theta, newton=distance < _NEAR)
        pull, sizes = score @ curvature.steep, np.maximum(abs(curvature.sizes), FLAT)
        distance = float(pull**2 @ (1 / sizes))
        while distance > _EXACT and damping < 1e6:
            trial = theta + curvature.steep @ (pull / (sizes + damping))
            if (lower := model.discrepancy(trial)) < value:
                theta, value, damping = trial, lower, max(damping / 10, FLAT / 100)
                break
            damping *= 10
        else:
            break
    return Climb(theta, value, bool(distance < _CLOSE))
