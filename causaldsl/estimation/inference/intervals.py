"""Intervals for any smooth function of some estimates: Wald's, or the bootstrap's percentiles."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import ndtri, stdtrit

from causaldsl.data.sample import Sample
from causaldsl.errors import DataError
from causaldsl.estimation.inference.sampling import (
    fewest_clusters,
    over_all_rows,
    small_sample_inflation,
    unit_totals,
)
from causaldsl.estimation.task import MeanEstimates
from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.stats.least_squares import row_blocks

Combine: TypeAlias = Callable[[Floats], Floats]
"""From (…, targets) values to (…, results) ones."""

STRONG_F = 104.7
"""From this F statistic of its denominator up, the delta method's 95% interval for a ratio keeps
its level (Lee, McCrary, Moreira and Porter 2022)."""
_MOST_UNDEFINED_DRAWS = 0.01
_STEP = 1e-5  # Of a numerical derivative, in standard errors.
_AMPLE_DOF, _LEAST_DOF = 100, 4


class Intervals(NamedTuple):
    """Estimates, their standard errors and the ends of their intervals, each (results,)."""

    values: Floats
    errors: Floats
    lower: Floats
    upper: Floats

    @property
    def distance_from_zero(self) -> Floats:
        """How far each interval is from 0; negative if it holds 0."""
        return np.maximum(self.lower, -self.upper)

    def spanning(self, other: "Intervals") -> "Intervals":
        """These estimates, with the least intervals that hold both."""
        return Intervals(
            self.values,
            np.maximum(self.errors, other.errors),
            np.minimum(self.lower, other.lower),
            np.maximum(self.upper, other.upper),
        )


def intervals(
    estimates: MeanEstimates, combine: Combine, samples: Sequence[Sample], level: float
) -> Intervals:
    """By the delta method from influence values, or by the percentiles of replicates."""
    estimates = over_all_rows(estimates)
    inflation = small_sample_inflation(fewest_clusters(samples, ()), level)
    values = finite_values(combine(estimates.values))
    if estimates.replicates is not None:
        draws = inflated(estimates.replicates, estimates.values, inflation)
        return percentile_intervals(values, combine(draws), inflation, level)
    error = LinearisedError(estimates)
    errors, dof = error.of(jacobian(combine, estimates.values, error.of_targets))
    margins = errors * ndtri((1 + level) / 2) * np.maximum(inflation, student_inflation(dof, level))
    return Intervals(values, errors, values - margins, values + margins)


def finite_values(values: Floats) -> Floats:
    """The values of a query, unless one of them is none."""
    if not np.isfinite(values).all():
        raise DataError(
            "the query has no finite value in these data: it divides by 0, or takes a root or "
            "logarithm of a number that is too small; if an arm has no events, ask for a "
            "difference or for each mean, whose intervals allow for that"
        )
    return values


def inflated(replicates: Floats, values: Floats, inflation: float) -> Floats:
    """The replicates, so many times as far from the values."""
    return replicates if inflation == 1 else values + (replicates - values) * inflation


def percentile_intervals(
    values: Floats, draws: Floats, inflation: float, level: float
) -> Intervals:
    """From (draws, results) values, whose spread was inflated for the interval's sake alone."""
    defined = np.isfinite(draws).all(axis=1)
    if (undefined := 1 - defined.mean()) > _MOST_UNDEFINED_DRAWS:
        raise DataError(f"the query is undefined in {undefined:.0%} of the bootstrap draws")
    lower, upper = np.quantile(draws[defined], [(1 - level) / 2, (1 + level) / 2], axis=0)
    errors = (draws[defined] - values).std(axis=0, ddof=1) / inflation
    return Intervals(values, errors, lower, upper)


class LinearisedError:
    """The error of some estimates, as a sum of independent parts: one for each row or cluster.

    Each allowance for extrapolation or misfit is one more part.

    Attributes:
        of_targets: (targets,) standard errors.
    """

    def __init__(self, estimates: MeanEstimates) -> None:
        assert estimates.influence is not None
        self._parts = [(unit_totals(s, own), s.rows) for s, own in estimates.influence.items()]
        self._allowances = np.zeros(len(estimates.values))
        for further in (estimates.extrapolation, estimates.misfit):
            if further is not None:
                self._allowances = np.hypot(self._allowances, further)
        squares = (np.vecdot(totals.T, totals.T) / rows**2 for totals, rows in self._parts)
        self.of_targets: Floats = np.sqrt(sum(squares, self._allowances**2))

    def of(self, jacobian: Floats) -> tuple[Floats, Floats]:
        """The standard errors of (targets, results) linear combinations, and their dof.

        With parts aᵢ, the variance is Σ aᵢ², and Satterthwaite's degrees of freedom are twice its
        square over its own variance. The parts are combined before they are squared: a covariance
        matrix would lose a precise difference between imprecise means to rounding.
        """
        scales = abs(jacobian).T @ self.of_targets
        scales[scales == 0] = 1  # In these units, fourth powers neither overflow nor vanish.
        jacobian = jacobian / scales
        variances, uncertainty = self._allowances**2 @ jacobian**2, np.zeros(len(scales))
        for totals, rows in self._parts:
            second, fourth = np.zeros((2, len(scales)))
            for block in row_blocks(len(totals)):
                squares = np.square(jacobian.T / rows @ totals[block].T)
                second += squares.sum(axis=1)
                fourth += np.vecdot(squares, squares)
            variances += second
            uncertainty += fourth - second**2 / len(totals)
        if not np.isfinite(variances).all():
            raise DataError("the query has no finite standard error in these data")
        dof = 2 * variances**2 / np.maximum(uncertainty, 1e-12 * variances**2 + 1e-300)
        return scales * np.sqrt(variances), np.where(variances > 0, dof, np.inf)

    def covariances(self, places: Indices) -> Floats:
        """(cells, leaves, leaves), of the targets with these (cells, leaves) numbers."""
        found = (places[:, :, None] == places[:, None]) * self._allowances[places][:, None] ** 2
        for totals, rows in self._parts:
            for cell, own in enumerate(places):
                parts = totals[:, own] / rows
                found[cell] += parts.T @ parts
        return np.asarray(found)


def student_inflation(dof: Floats, level: float) -> Floats:
    """t_ν √(1 + 1/ν) over the normal quantile, where a few rows make most of the variance.

    It fades out as ν reaches 100, so that an ordinary large sample has the textbook interval.
    """
    reciprocal = np.clip(1 / dof - 1 / _AMPLE_DOF, 0, 1 / _LEAST_DOF)
    tail = (1 + level) / 2
    quantiles = stdtrit(1 / np.maximum(reciprocal, 1e-9), tail) * np.sqrt(1 + reciprocal)
    return np.where(reciprocal > 0, quantiles / ndtri(tail), 1.0)


def jacobian(combine: Combine, values: Floats, errors: Floats) -> Floats:
    """(targets, results), by central differences; 0 for a target that has no error."""
    # A step that is small beside the error is blind to the units and the origin of the data.
    steps = np.maximum(_STEP * errors, 1e-10 * abs(values))
    steps[steps == 0] = 1
    above, below = values + np.diag(steps), values - np.diag(steps)
    with np.errstate(all="ignore"):
        slopes = (combine(above) - combine(below)) / (above - below).diagonal()[:, None]
    slopes[errors == 0] = 0
    return np.asarray(slopes)


def without_bias_of_ties(found: Intervals, replicates: Floats) -> Intervals:
    """The intervals, also spanning those moved by the bias of a maximum of terms that tie.

    That bias is proportional to the sampling error. Bootstrap draws have √2 times that error about
    the truth, so their mean passes the estimate by √2 − 1 times the bias. Without ties it is 0.
    """
    finite = replicates[np.isfinite(replicates).all(axis=1)]
    drift = finite.mean(axis=0) - found.values
    shift = drift + drift / (np.sqrt(2) - 1)
    return found.spanning(found._replace(lower=found.lower - shift, upper=found.upper - shift))
