"""Fisher's z test of zero partial correlation."""

import math

import numpy as np

from causaldsl.discovery.independence import NOBODY, Batch, Outcomes, score_of
from causaldsl.discovery.workers import Workers
from causaldsl.errors import DataError
from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.kernels.partial_correlation import DETERMINED, PLANES, least_correlations
from causaldsl.kernels.standardise import measure_columns, rescale, standardise
from causaldsl.tables.table import Table, listing

_FEWEST_ROWS = 4
_ROUNDING = 4 * np.finfo(np.float64).eps


class FisherZ:
    """Tests whether atanh(r) √(rows − |given| − 3) is standard normal (Fisher 1924)."""

    def __init__(self, table: Table, workers: Workers) -> None:
        if table.rows < _FEWEST_ROWS:
            raise DataError(
                f"Fisher's z needs at least {_FEWEST_ROWS} rows, and the table has {table.rows}"
            )
        self.names = tuple(sorted(table.names))
        self.largest_set = table.rows - _FEWEST_ROWS
        self._rows = table.rows
        self._workers = workers
        self._correlation = correlations(table, self.names)

    def dependent(self, alpha: float) -> Flags:
        """The symmetric matrix of the pairs that are correlated at level `alpha`."""
        bound = math.tanh(score_of(alpha) / math.sqrt(self._rows - 3))
        dependent = self._correlation > bound
        dependent |= self._correlation < -bound
        np.fill_diagonal(dependent, False)
        return dependent

    def weakest(self, batch: Batch, size: int) -> Outcomes:
        """For each member, its test with the largest p-value among the sets of `size`."""
        sets = np.full((len(batch.members), size), NOBODY)
        if size == 0:
            squares = self._correlation[batch.owners, batch.members] ** 2
        else:
            squares = self._least_correlations(batch, sets)
        tested = np.flatnonzero(squares < np.inf)
        z = np.arctanh(np.sqrt(np.minimum(squares[tested], 1 - DETERMINED)))
        squares[tested] = z * math.sqrt(max(self._rows - size - 3, 0))
        return Outcomes(squares, sets)

    def _least_correlations(self, batch: Batch, sets: Indices) -> Floats:
        size = sets.shape[1]
        least = np.full(len(sets), np.inf)

        def task(first: int, last: int) -> None:
            scratch = np.empty((PLANES, size + 1, batch.sizes[first:last].max(initial=1)))
            path = np.empty(size, np.int64)
            groups = batch.centres[first:last], batch.starts[first:], batch.choices[first:]
            determined = least_correlations(
                self._correlation, *groups, batch.members, least, sets, scratch, path
            )
            if determined != NOBODY:
                raise self._dependence(determined, path[path != NOBODY].tolist())

        list(self._workers.map(task, batch.costs(size)))
        return least

    def _dependence(self, determined: int, given: list[int]) -> DataError:
        among = self._correlation[np.ix_(given, given)]
        weights = np.linalg.lstsq(among, self._correlation[given, determined])[0]
        needed = [self.names[v] for v, w in zip(given, weights, strict=True) if w * w > DETERMINED]
        return DataError(
            f"column {self.names[determined]!r} is an exact linear function of {listing(needed)}, "
            "so tests that involve them have no answer; leave one of these columns out"
        )


def correlations(table: Table, names: tuple[str, ...]) -> Floats:
    """The correlation matrix of the named columns, whatever their units and origins."""
    values, order = np.ascontiguousarray(table.values), table.places_of(names)
    mean, spread = np.zeros((2, values.shape[1]))
    with np.errstate(all="ignore"):  # The columns that would warn are refused below.
        measure_columns(values, mean, spread)
    mean, spread, origin = mean[order], spread[order], np.abs(values[0, order])
    faults = {
        "no test can use a constant column": spread <= np.maximum(origin * _ROUNDING, 1e-300),
        "values are too far apart to compute with in": spread > 1e300,
    }
    for fault, columns in faults.items():
        if columns.any():
            raise DataError(f"{fault}: {listing([names[j] for j in np.flatnonzero(columns)])}")
    centred = np.empty((table.rows, len(names)))
    standardise(values, order, mean, 1 / spread, centred)
    gram: Floats = centred.T @ centred
    scale = 1 / np.sqrt(gram.diagonal())
    rescale(gram, scale)
    return gram
