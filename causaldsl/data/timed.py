"""The table of a model with `time`, in the form in which all else reads it."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from causaldsl.data.cells import Cells
from causaldsl.data.series import Series, read_series
from causaldsl.data.stationarity import drift_of, rows_per_block
from causaldsl.data.table import Column, Table
from causaldsl.data.waves import by_unit
from causaldsl.errors import DataError, did_you_mean
from causaldsl.ir.indices import deepest_lag, indexed, series_of
from causaldsl.ir.model import Kind, Model
from causaldsl.ir.names import listing
from causaldsl.kernels.arrays import Indices

BLOCK = "block of rows"
"""The column of a window's table that gives blocks of consecutive rows, to count as clusters."""
_AMPLE_UNITS, _FEWEST_ROWS = 20, 20


def timed_table(
    cells: Cells, model: Model, wanted: Collection[str], kinds: Collection[Kind]
) -> Cells | Table:
    """For waves a row for each unit, and for a window a row for each time with its lags."""
    assert model.time is not None
    by_series = {series_of(k.variable): replace(k, variable=series_of(k.variable)) for k in kinds}
    if model.time.waves:
        return by_unit(cells, model, wanted, by_series)
    header = cells.options.kept(cells.names)
    needed = {series_of(name) for name in model.graph.observed if name not in model.indicators}
    if absent := sorted(needed.intersection(map(series_of, wanted)).difference(header)):
        hint = did_you_mean(absent[0], header) or f"its columns are {listing(header)}"
        raise DataError(f"the table has no column for the series {listing(absent)}; {hint}")
    names = sorted(name for name in wanted if series_of(name) in header)
    series = read_series(cells, by_series, {*map(series_of, names)})
    changing = sorted({series_of(name) for name in names if indexed(name)})
    moving = replace(series, table=series.table.select(changing))
    require_stationary(moving)
    table, rows = series.lagged(names)
    if table.rows < _FEWEST_ROWS:
        raise DataError(
            f"{table.rows} of the {series.table.rows:,} rows have {deepest_lag(names)} earlier "
            f"ones in a run, and a series needs {_FEWEST_ROWS}"
        )
    if BLOCK not in wanted:
        return table
    blocks = blocks_of(moving, rows, deepest_lag(names))
    column = Column(BLOCK, "discrete", tuple(range(int(blocks[-1]) + 1)), declared=True)
    return replace(
        table, columns=(*table.columns, column), values=np.column_stack([table.values, blocks])
    )


def blocks_of(series: Series, rows: Indices, depth: int) -> Indices:
    """The block of each of these rows: its unit if there are many, else a stretch of a unit."""
    units = np.unique(series.units[rows], return_inverse=True)[1]
    if series.unit_count >= _AMPLE_UNITS:
        return units
    sizes, firsts = np.bincount(units), np.searchsorted(units, units)
    counts = np.maximum(sizes // rows_per_block(series, depth), 1)
    within = (np.arange(len(rows)) - firsts) * counts[units] // sizes[units]
    return np.asarray((counts.cumsum() - counts)[units] + within)


def require_stationary(series: Series) -> None:
    """Refuse series that the model's `time t` cannot describe."""
    drift = drift_of(series)
    if drift.wander:
        fault = f"{listing(drift.wander)} cannot be told from a random walk in these rows"
        remedy = "model the changes from one step to the next, or give a longer series"
    elif drift.trend:
        fault, remedy = f"there is a trend in {listing(drift.trend)}", "subtract it first"
    elif drift.shift:
        fault = f"the level of {listing(drift.shift)} shifts after {drift.shifts[0]:,} steps"
        remedy = "take the rows on one side of that, or subtract each side's mean"
    elif drift.season[1:]:
        fault = f"{listing(drift.season)} share a season of {drift.periods[0]:.4g} steps"
        remedy = "subtract each season's mean first"
    else:
        return
    raise DataError(f"`time t` says that the process is stationary, and {fault}; {remedy}")
