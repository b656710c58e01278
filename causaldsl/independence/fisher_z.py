"""Fisher's z test of zero partial correlation."""

import math
from collections.abc import Sequence

import numpy as np

from causaldsl.data.table import Covariance, Table
from causaldsl.errors import DataError
from causaldsl.independence.base import (
    DataTest,
    Measurement,
    Variables,
    refuse_constants,
)
from causaldsl.independence.columns import SortedColumns
from causaldsl.independence.correlation import (
    EFFECT_NAME,
    FEWEST_ROWS,
    NAME,
    collinearity_error,
    fisher_z,
    partial_correlation,
)
from causaldsl.independence.interface import PADDING, Batch, BatchResults, empty_results, z_from_p
from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.kernels.complete_rows import complete_partial_correlation, partial_correlations
from causaldsl.kernels.partial_correlation import PLANES, least_correlations
from causaldsl.kernels.standardise import measure_columns, rescale, standardise
from causaldsl.kernels.tolerances import DETERMINED
from causaldsl.runtime.threads import Workers

_CELLS_PER_TEST, _TESTS_PER_SET = 4, 100  # Workers size their tasks in tests.


class FisherZ(DataTest):
    """Tests whether atanh(r) √(rows − |given| − 3) is standard normal (Fisher 1924).

    Complete columns share one correlation matrix. A test with a column that has missing values
    computes its own. `CudaFisherZ` overrides the methods that touch the shared matrix, and
    `RankFisherZ` those that prepare the columns.
    """

    name = NAME
    effect_name = EFFECT_NAME
    _row_cost = 13  # Nanoseconds per row, in a test with missing values.

    def __init__(self, data: Table | Covariance, workers: Workers, seed: int = 0) -> None:
        if data.rows < FEWEST_ROWS:
            raise DataError(
                f"Fisher's z needs at least {FEWEST_ROWS} rows, and the table has {data.rows}"
            )
        self.names = tuple(sorted(data.names))
        self.largest_set = data.rows - FEWEST_ROWS
        self.rows = data.rows
        self._workers = workers
        self._incomplete = np.zeros(len(self.names), bool)
        order = data.places_of(self.names)
        if isinstance(data, Covariance):
            self._store_correlation(_unit_diagonal(data.matrix[np.ix_(order, order)]))
        else:
            values = data.numbers()
            if data.has_missing:
                self._columns = SortedColumns(data, values)
                self._incomplete = ~self._columns.complete
                # Filler, so that the matrix has a row for every column. No test reads those rows.
                values = np.where(np.isnan(values), np.fmin.reduce(values), values)
            self._compute_correlation(_centred(self._transform(values), order, self.names, workers))
        self._incomplete_variables = set(np.flatnonzero(self._incomplete).tolist())
        self.cost = 12_000 + self._row_cost * data.rows if self._incomplete.any() else 3

    @property
    def shared_correlation(self) -> Floats | None:
        """The matrix that answers every test, unless a column has gaps."""
        return None if self._incomplete_variables else self._correlation

    def _store_correlation(self, correlation: Floats) -> None:
        self._correlation = correlation

    def _compute_correlation(self, centred: Floats) -> None:
        self._store_correlation(_unit_diagonal(centred.T @ centred))

    def _correlations_at(self, rows: Indices, columns: Indices) -> Floats:
        return self._correlation[rows, columns]

    def _transform(self, values: Floats) -> Floats:
        return values

    def _gathered(self, variables: Variables) -> tuple[Floats, int]:
        """As `SortedColumns.gathered`, with the complete rows transformed."""
        return self._columns.gathered(variables)

    def measure(self, x: int, y: int, given: Variables) -> Measurement:
        variables, fewest = [x, y, *given], len(given) + FEWEST_ROWS
        incomplete = not self._incomplete_variables.isdisjoint(variables)
        if incomplete:
            columns, rows = self._gathered((x, y, *given))
            r = complete_partial_correlation(columns, rows, np.empty((len(variables),) * 2))
            if rows >= fewest and not math.isnan(r):
                return fisher_z(r, rows, len(variables))
            # What follows drops constant conditions, and names what else is degenerate.
            values = self._columns.testable_rows(self, x, y, given, fewest)
            varying = np.flatnonzero(np.ptp(values, axis=0))
            names = [self.names[variables[j]] for j in varying]
            rows = len(values)
            matrix = correlations(self._transform(values), varying, names, Workers())
        else:
            names = [self.names[v] for v in variables]
            rows, matrix = self.rows, self._correlations_at(*np.ix_(variables, variables))
            if rows < fewest:
                reason = f"{self.name} needs {fewest} rows, and there are {rows}"
                raise self.untestable(x, y, given, reason)
        return fisher_z(partial_correlation(matrix, names), rows, len(names))

    def dependent(self, alpha: float) -> Flags:
        """The symmetric matrix of the pairs that are correlated at level `alpha`."""
        if self._incomplete.any():
            return super().dependent(alpha)
        return self._exceeds(math.tanh(z_from_p(alpha) / math.sqrt(self.rows - 3)))

    def _exceeds(self, bound: float) -> Flags:
        """The pairs whose correlation exceeds the bound in absolute value."""
        dependent, count = np.empty(self._correlation.shape, bool), len(self.names)

        def task(first: int, last: int) -> None:
            rows = self._correlation[first:last]
            np.logical_or(rows > bound, rows < -bound, out=dependent[first:last])

        self._workers.run(task, np.full(count, float(count)))
        np.fill_diagonal(dependent, False)
        return dependent

    def max_p(self, batch: Batch, size: int, enough: float = -1.0) -> BatchResults:
        if size == 0:
            return self._marginal(batch)
        results, shared = empty_results(len(batch.members), size), batch.questions > 0
        slow = np.zeros(len(shared), bool)
        if self._incomplete.any():
            gaps = np.diff(
                np.searchsorted(np.flatnonzero(self._incomplete[batch.members]), batch.starts)
            )
            slow = shared & (self._incomplete[batch.centres] | (gaps > 0))
        self._least_correlations(batch, np.where(shared & ~slow, batch.choices, 0), *results)
        tested = np.flatnonzero(results.scores < np.inf)
        results.scores[tested] = _z_scores(results.scores[tested], self.rows - size - 3)
        for group in np.flatnonzero(slow):
            self._test_group(batch, int(group), enough, results)
        return results

    def scores_of_each(self, variables: Indices, starts: Indices) -> Floats | None:
        """The |z| of each run of conditions and then a pair; None if one needs a closer look."""
        sizes = np.diff(starts)
        if (matrix := self.shared_correlation) is None or sizes.max() - 2 > self.largest_set:
            return None
        r = np.empty(len(sizes))
        partial_correlations(matrix, variables, starts, np.empty((sizes.max(),) * 2), r)
        return None if np.isnan(r).any() else _z_scores(r**2, 1) * np.sqrt(self.rows - 1 - sizes)

    def _marginal(self, batch: Batch) -> BatchResults:
        owners, members = batch.owners, batch.members
        scores = _z_scores(self._correlations_at(owners, members) ** 2, self.rows - 3)
        if self._incomplete.any():
            for j in np.flatnonzero(
                batch.wanted & (self._incomplete[owners] | self._incomplete[members])
            ):
                scores[j] = self._score(int(owners[j]), int(members[j]), ())
        return BatchResults(scores, np.empty((len(members), 0), np.int64))

    def _least_correlations(
        self, batch: Batch, choices: Indices, least: Floats, sets: Indices
    ) -> None:
        """Write each wanted member's least squared partial correlation, and the set that gives it.

        A group whose `choices` are 0 is skipped.
        """
        size = sets.shape[1]

        def task(first: int, last: int) -> None:
            scratch = np.empty((PLANES, size + 1, batch.sizes[first:last].max(initial=1)))
            path = np.empty(size, np.int64)
            groups = batch.centres[first:last], batch.starts[first:], choices[first:], batch.members
            determined = least_correlations(
                self._correlation, *groups, batch.wanted, batch.pinned, least, sets, scratch, path
            )
            if determined != PADDING:
                given = path[path != PADDING].tolist()
                raise collinearity_error(self._correlation, self.names, determined, given)

        counts = batch.costs(size) / np.maximum(batch.questions, 1)
        self._workers.run(task, counts * (batch.sizes + _TESTS_PER_SET))


def correlations(values: Floats, order: Indices, names: Sequence[str], workers: Workers) -> Floats:
    """The correlation matrix of the columns in `order`, whatever their units and origins."""
    centred = _centred(values, order, names, workers)
    return _unit_diagonal(centred.T @ centred)


def _centred(values: Floats, order: Indices, names: Sequence[str], workers: Workers) -> Floats:
    """The columns in `order`, centred, and scaled by their largest distance from the first row."""
    values = np.ascontiguousarray(values).view()
    values.flags.writeable = False  # One array type, so one compilation.
    mean, radius = np.zeros((2, values.shape[1]))
    with np.errstate(all="ignore"):  # The columns that would warn are refused below.
        measure_columns(values, mean, radius)
        mean, radius, origin = mean[order], radius[order], values[0, order]
        refuse_constants(origin, origin + radius, names)
    centred = np.empty((len(values), len(order)))

    def task(first: int, last: int) -> None:
        standardise(values[first:last], order, origin, mean, 1 / radius, centred[first:last])

    workers.run(task, np.full(len(values), len(order) / _CELLS_PER_TEST))
    return centred


def _unit_diagonal(gram: Floats) -> Floats:
    rescale(gram, 1 / np.sqrt(gram.diagonal()))
    return gram


def _z_scores(squares: Floats, dof: int) -> Floats:
    z: Floats = np.arctanh(np.sqrt(np.minimum(squares, 1 - DETERMINED)))
    return z * math.sqrt(max(dof, 0))
