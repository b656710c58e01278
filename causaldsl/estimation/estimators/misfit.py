"""What an interval must allow for confounding that the learners have not wholly found.

A doubly robust estimate keeps the bias E[(ω̂ − ω)(m − m̂)], for weights ω and a regression m. It
is negligible only if one of the two is learnt well. Where treatment and outcome follow the same
rough function, such as a guideline's, both are blurred in the same places, and the bias is several
standard errors. It shows in one of two ways, and the allowance is the sum of both:

- The function is found in part. Then the regression's curves and products move the estimate by
  some Δ, and a share of their variance changes from fold to fold. That share of Δ is unknown too.
- It is not found. Then rows whose neighbours have high residuals are also weighted too much, or
  too little. This is the second-order influence function of Robins, Li, Tchetgen and van der Vaart
  (2008), on a kernel of nearest neighbours.

Neither is a bound, and none exists without assumptions on smoothness (Robins and Ritov 1997). The
constants were set by simulation, for a coverage near the level under rules, counts, rings and
waves in 200 to 8,000 rows.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from causaldsl.data.sample import Sample
from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.stats.cross_fitting import HeldOut
from causaldsl.stats.features import Features
from causaldsl.stats.learners import Learner
from causaldsl.stats.least_squares import WeightedLeastSquares, cluster_totals
from causaldsl.stats.strata import stratum_means, thinned

# Neighbours share less of what is missed the further apart they are. Their residuals are multiplied
# by 1 + this times their distance over that of any two rows.
_ATTENUATION = 14.0
_PROJECTED_ROWS, _SWEEPS = 1_500, 3
# In more rows, one of the two models finds whatever neighbours would show.
_MOST_NEIGHBOURED_ROWS, _NEIGHBOURS = 2_000, 6
_CLEAR_LIKENESS = 2.0  # In standard errors.


class ReadRegression(NamedTuple):
    """A regression, and three (rows,) sets of weights that each add up to 1.

    Attributes:
        own: On the rows that it learns from, as they were sampled.
        weighted: On the same rows, as the estimate weights them.
        read: On the rows at which it is read.
    """

    fit: HeldOut
    own: Floats
    weighted: Floats
    read: Floats


def is_adaptive(learner: Learner) -> bool:
    """Whether we chose the learner's shape. A user who states a model answers for its fit."""
    return learner in ("splines", "forest", "boosting")


class Misfit:
    """The allowances of the regressions of one outcome on the same features.

    Args:
        fitted, residuals: (rows,) out of fold, each row's from the regression of its own arm.
        is_fitted: The rows that have those.
    """

    def __init__(
        self,
        sample: Sample,
        features: Features,
        fitted: Floats,
        residuals: Floats,
        is_fitted: Flags,
    ) -> None:
        self._sample, self._features = sample, features
        self._fitted, self._residuals, self._is_fitted = fitted, residuals, is_fitted

    def allowance(self, regression: ReadRegression) -> float:
        """A further standard error of the regression's mean where it is read."""
        if not self._features.values.shape[1]:
            return 0.0
        return self._unsteady_part(regression) + self._neighbours_part(regression)

    def _unsteady_part(self, regression: ReadRegression) -> float:
        """|Δ| min(1, jackknife variance / Var h), where h is m̂ less a plane and levels' effects."""
        fit, own, _, read = regression
        parts = [thinned(np.flatnonzero(each), _PROJECTED_ROWS) for each in (read, own)]
        shares = [
            each[rows] / each[rows].sum() for each, rows in zip((read, own), parts, strict=True)
        ]
        rows, weights = np.concatenate(parts), np.concatenate(shares) / 2
        curved = self._beyond_a_plane(rows, fit.means[rows], weights)
        moved = np.concatenate([shares[0], -shares[1]]) @ curved
        probed = (read + own)[fit.probes]
        if not (moved and probed.any()):
            return 0.0
        unsteady = np.average(fit.variances, weights=probed)
        return float(abs(moved) * min(1, unsteady / (weights @ curved**2)))

    def _beyond_a_plane(self, rows: Indices, values: Floats, weights: Floats) -> Floats:
        """By backfitting. Slopes and fixed effects are noisy in few rows, but not biased."""
        x = self._features.take(rows)
        factors = self._features.expansion(curved=True).factors
        strata = [levels.places(x[:, levels.column]) for levels in factors]
        for _ in range(_SWEEPS if strata else 1):
            values = values - WeightedLeastSquares(x, values, weights).predict(x)
            for codes in strata:
                values -= stratum_means(codes, values, weights)[codes]
        return values

    def _neighbours_part(self, regression: ReadRegression) -> float:
        """The imbalance left in the neighbours' mean residual, beyond its standard error."""
        if (around := self._residuals_around) is None:
            return 0.0
        parts = (regression.weighted - regression.read) * (around - regression.read @ around)
        totals = cluster_totals(parts[:, None], self._sample.clusters)
        return float(np.sqrt(max(0, totals.sum() ** 2 - np.sum(totals**2))))

    @cached_property
    def _residuals_around(self) -> Floats | None:
        """(rows,) the mean residual of each row's neighbours, if the rows allow it.

        It counts in full once it is clearly like the rows' own residuals, and not at all if unlike.
        """
        donors, rows = np.flatnonzero(self._is_fitted), len(self._is_fitted)
        if rows > _MOST_NEIGHBOURED_ROWS or len(donors) <= 2 * _NEIGHBOURS:
            return None
        points = self._points(donors)
        distances = np.vecdot(points[donors], points[donors]) - 2 * points @ points[donors].T
        units = np.arange(rows) if self._sample.clusters is None else self._sample.clusters
        distances[units[:, None] == units[donors]] = np.inf
        nearest = np.argpartition(distances, _NEIGHBOURS)[:, :_NEIGHBOURS]
        residuals = self._residuals[donors] - self._residuals[donors].mean()
        around = residuals[nearest].mean(axis=1)
        products = residuals * around[donors]
        likeness = products.sum() / (np.linalg.norm(products) + 1e-300)
        gaps = np.square(points[:, None] - points[donors[nearest]]).sum(axis=2)
        remoteness = np.sqrt(gaps.mean() / (2 * points.var(axis=0).sum() + 1e-30))
        trust = np.clip(likeness / _CLEAR_LIKENESS, 0, 1)
        return np.asarray(around * trust * (1 + _ATTENUATION * remoteness))

    def _points(self, donors: Indices) -> Floats:
        """(rows, columns) ranks, stretched by how much the regression follows each, up or out."""
        x, fitted = self._features.values, self._fitted[donors] - self._fitted[donors].mean()
        ranks = np.empty(x.shape)
        for column, values in zip(ranks.T, x.T, strict=True):
            ordered = np.sort(values[donors])
            column[:] = ordered.searchsorted(values) + ordered.searchsorted(values, "right")
        ranks = ranks / len(donors) - 1
        relevance = np.zeros(x.shape[1])
        for shape in (ranks[donors], abs(ranks[donors])):
            centred = shape - shape.mean(axis=0)
            relevance += (fitted @ centred) ** 2 / (np.vecdot(centred.T, centred.T) + 1e-9)
        # Every column keeps some length, since the regression may have missed it altogether.
        stretch = (relevance / (relevance.max() + 1e-300) + 0.05) ** 0.25
        return np.asarray(ranks * stretch, np.float32)
