"""The rows and moments that a fit reads."""

import numpy as np

from causaldsl.errors import DataError
from causaldsl.estimation.fitting.likelihood import Moments
from causaldsl.estimation.fitting.specification import Specification
from causaldsl.kernels.arrays import Floats
from causaldsl.tables.table import Covariance, Table, listing


def complete_rows(table: Table) -> Table:
    """The rows in which nothing is missing."""
    if not table.has_missing:
        return table
    values = table.values[~np.isnan(table.values).any(axis=1)]
    if not len(values):
        gappy = [table.names[j] for j in np.flatnonzero(np.isnan(table.values).any(axis=0))]
        raise DataError(f"every row lacks a value in one of {listing(gappy)}")
    return Table(table.columns, values, False, table.rows_dropped + table.rows - len(values))


def moments_of(data: Table | Covariance, specification: Specification) -> Moments:
    """Those of the observed linear variables and the regressors. A matrix has divisor rows − 1."""
    linear = {slot[0] for slot in specification.weights}.intersection(data.names)
    names, rows = sorted(linear | specification.regressors.keys()), data.rows
    if rows <= len(names):
        raise DataError(f"{len(names)} variables need more than {rows} complete rows")
    if isinstance(data, Covariance):
        moments = Moments(names, None, data.select(names).matrix * (rows - 1) / rows, rows)
    else:
        values = np.array([_column(data, specification, name) for name in names])
        if constant := [names[j] for j in np.flatnonzero(np.ptp(values, axis=1) == 0)]:
            raise DataError(f"cannot fit a constant column: {listing(constant)}")
        with np.errstate(all="ignore"):
            covariance = np.atleast_2d(np.cov(values, bias=True))
            moments = Moments(names, values.mean(axis=1), covariance, rows)
    _check_regular(moments)
    return moments


def _column(table: Table, specification: Specification, name: str) -> Floats:
    variable, level = specification.regressors.get(name, (name, None))
    one = table.select([variable])
    if level is None:
        return one.numbers()[:, 0]
    indicator: Floats = (one.values[:, 0] == one.columns[0].levels.index(level)).astype(np.float64)
    return indicator


def _check_regular(moments: Moments) -> None:
    names, spread = moments.names, np.sqrt(moments.covariance.diagonal())
    if extreme := [names[j] for j in np.flatnonzero(~((spread > 1e-30) & (spread < 1e30)))]:
        raise DataError(f"values are too large or small to compute with in {listing(extreme)}")
    sizes, vectors = np.linalg.eigh(moments.covariance / np.outer(spread, spread))
    if sizes[0] < 1e-9:
        chief = [names[j] for j in np.flatnonzero(abs(vectors[:, 0]) > 1e-3)]
        raise DataError(f"one of {listing(chief)} is a linear function of the others")
