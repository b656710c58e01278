"""Nonparametric tests, in time and memory that are linear in the rows."""

import math
from functools import lru_cache

import numpy as np

from causaldsl.discovery.ci.base import DataTest, Finding, Variables
from causaldsl.discovery.ci.distributions import chi_square_score, normal_scores
from causaldsl.discovery.ci.features import (
    condition_features,
    generator,
    level_features,
    smooth_features,
)
from causaldsl.discovery.ci.sample import Sample
from causaldsl.discovery.workers import Workers
from causaldsl.errors import UsageError
from causaldsl.kernels.arrays import Floats
from causaldsl.tables.table import Table

_FEWEST_ROWS = 20
_ROWS_PER_CONDITION = 20
_RIDGE = 1e-6
_DETERMINED = 1e-7


class Kernel(DataTest):
    """Tests whether features of x and y covary once features of the conditions are regressed out.

    This is RCoT (Strobl, Zhang and Visweswaran 2019) on normal scores, with Nyström features for
    single columns and random Fourier features for the conditions together.
    """

    name = "kernel"
    effect_name = "kernel correlation"
    _width = 5

    def __init__(self, table: Table, workers: Workers, seed: int = 0) -> None:
        self._sample = Sample(table, table.values)
        self._sample.refuse_identifiers()
        self.names = self._sample.names
        self.largest_set = max(table.rows // _ROWS_PER_CONDITION - 1, 0)
        self.cost = 500_000 + 1_500 * table.rows
        self._seed = seed
        self._features = lru_cache(16)(self._features_of)
        self._conditions = lru_cache(1)(self._span_of)

    def measure(self, x: int, y: int, given: Variables) -> Finding:
        """Test x against y given a set, on the rows where none of them is missing."""
        fewest = _FEWEST_ROWS + _ROWS_PER_CONDITION * len(given)
        rows = len(self._sample.question(self, x, y, given, fewest))
        gaps = self._sample.gaps(x, y, *given)
        basis, room = self._conditions(given, gaps)
        residuals = []
        for v in x, y:
            features = self._features(v, gaps)
            residuals.append(features - basis @ (basis.T @ features))
            if np.sum(residuals[-1] ** 2) < _DETERMINED * np.sum(features**2):
                raise self.untestable(x, y, given, f"these determine {self.names[v]!r}")
        left, right = residuals
        norm = float(np.sum((left.T @ right) ** 2))
        effect = math.sqrt(norm / (np.linalg.norm(left.T @ left) * np.linalg.norm(right.T @ right)))
        statistic, degrees = _match_chi_square(norm, *self._cumulants(left, right, room))
        return Finding(chi_square_score(statistic, degrees), statistic, degrees, effect, rows)

    def _cumulants(self, left: Floats, right: Floats, room: Floats) -> Floats:
        """The sums of the first three powers of the weights of the null's chi-squares."""
        if room.min() == room.max():  # Nothing was regressed out, so the covariance factorises.
            return _traces(left.T @ left) * _traces(right.T @ right / (len(left) - 1))
        products = (left[:, :, None] * (right / np.sqrt(room)[:, None])[:, None, :]).reshape(
            len(left), -1
        )
        return _traces(products.T @ products)

    def _features_of(self, variable: int, gaps: Variables) -> Floats:
        column = self._sample.take((variable,), gaps)[:, 0]
        if self._sample.categorical[variable]:
            rng = generator(self._seed, self.names[variable])
            features = level_features(column, 2 * self._width, rng)
        else:
            features = smooth_features(normal_scores(column), self._width)
        centred: Floats = features - features.mean(axis=0)
        return centred

    def _span_of(self, given: Variables, gaps: Variables) -> tuple[Floats, Floats]:
        """A basis of smooth functions of the conditions, and one minus each row's leverage."""
        values = self._sample.take(given, gaps)
        rows = len(values)
        if not given:
            return np.empty((rows, 0)), np.ones(rows)
        rngs = [generator(self._seed, self.names[v]) for v in given]
        design = condition_features(values, self._sample.categorical[list(given)], rngs)
        gram = design.T @ design
        gram += _RIDGE * np.eye(len(gram))
        basis = design @ np.linalg.inv(np.linalg.cholesky(gram)).T
        return basis, np.maximum(1 - np.einsum("ij,ij->i", basis, basis), _RIDGE)


class Hsic(Kernel):
    """The Hilbert-Schmidt independence criterion (Gretton et al. 2008), with Nyström features."""

    name = "hsic"
    _width = 10

    def __init__(self, table: Table, workers: Workers, seed: int = 0) -> None:
        super().__init__(table, workers, seed)
        self.largest_set = len(self.names)  # So that a search is refused, and not silently cut.

    def measure(self, x: int, y: int, given: Variables) -> Finding:
        """Test x against y, on the rows where neither is missing."""
        if given:
            raise UsageError("hsic takes no conditions; the test 'kernel' is its conditional form")
        return super().measure(x, y, given)


def _traces(matrix: Floats) -> Floats:
    return np.array([matrix.trace(), np.vdot(matrix, matrix), np.vdot(matrix, matrix @ matrix)])


def _match_chi_square(
    value: float, first: float, second: float, third: float
) -> tuple[float, float]:
    """The statistic and degrees of a χ² that shares three cumulants (Buckley and Eagleson 1988)."""
    degrees = float(second**3 / third**2)
    return max(float(degrees + (value - first) * second / third), 0.0), degrees
