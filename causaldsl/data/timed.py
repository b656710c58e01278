"""The table of a model with `time`, in the form in which all else reads it."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from causaldsl.data.cells import Cells
from causaldsl.data.letter_case import variables_in
from causaldsl.data.panels import lasting_differences
from causaldsl.data.series import Series, read_series
from causaldsl.data.stationarity import drift_of, rows_per_block, without_calendar
from causaldsl.data.table import Column, Table
from causaldsl.data.waves import by_unit
from causaldsl.errors import DataError, did_you_mean
from causaldsl.ir.indices import deepest_lag, indexed, lagged, series_of, shown_name
from causaldsl.ir.model import Kind, Model
from causaldsl.ir.names import listing, print_name
from causaldsl.ir.windows import longest_lag, series_in
from causaldsl.kernels.arrays import Indices

BLOCK = "block of rows"
"""The column of a window's table that gives blocks of consecutive rows, to count as clusters."""
_AMPLE_UNITS, _FEWEST_ROWS = 20, 20
_NOTABLE = 0.08  # A weaker partial correlation may come from a curve in a large panel.


def timed_table(
    cells: Cells, model: Model, wanted: Collection[str], kinds: Collection[Kind]
) -> Cells | Table:
    """For waves a row for each unit, and for a window a row for each time with its lags."""
    assert model.time is not None
    by_series = {series_of(k.variable): replace(k, variable=series_of(k.variable)) for k in kinds}
    if model.time.waves:
        return by_unit(cells, model, wanted, by_series)
    cells = cells.renamed(variables_in(cells.names, model, wanted))
    header = cells.options.kept(cells.names)
    needed = {series_of(name) for name in model.graph.observed if name not in model.indicators}
    if absent := sorted(needed.intersection(map(series_of, wanted)).difference(header)):
        hint = did_you_mean(absent[0], header) or f"its columns are {listing(header)}"
        raise DataError(f"the table has no column for the series {listing(absent)}; {hint}")
    names = sorted(name for name in wanted if series_of(name) in header)
    series = read_series(cells, by_series, needed.intersection(header).union(map(series_of, names)))
    changing = sorted({series_of(name) for name in names if indexed(name)})
    moving = replace(series, table=series.table.select(changing))
    require_stationary(series, model, changing)
    table, rows = series.lagged(names)
    if table.rows < _FEWEST_ROWS:
        raise DataError(
            f"{table.rows} of the {series.table.rows:,} rows have {deepest_lag(names)} earlier "
            f"ones in a run, and a series needs {_FEWEST_ROWS}"
        )
    if BLOCK not in wanted:
        return table
    blocks = blocks_of(moving, rows, deepest_lag(names), whole_units=series.unit not in model.graph)
    column = Column(BLOCK, "discrete", tuple(range(int(blocks[-1]) + 1)), declared=True)
    return replace(
        table, columns=(*table.columns, column), values=np.column_stack([table.values, blocks])
    )


def blocks_of(series: Series, rows: Indices, depth: int, *, whole_units: bool) -> Indices:
    """The block of each row: its unit, if that may be and there are many, else a stretch."""
    units = np.unique(series.units[rows], return_inverse=True)[1]
    if whole_units and series.unit_count >= _AMPLE_UNITS:
        return units
    sizes, firsts = np.bincount(units), np.searchsorted(units, units)
    counts = np.maximum(sizes // rows_per_block(series, depth), 1)
    within = (np.arange(len(rows)) - firsts) * counts[units] // sizes[units]
    return np.asarray((counts.cumsum() - counts)[units] + within)


def require_stationary(series: Series, model: Model, read: Collection[str]) -> None:
    """Refuse series that the model's `time t` cannot describe, if they are among those `read`."""
    graph, table = model.graph, series.table
    changing = [name for name in series_in(model) if name in table.names]
    inputs = [s for s in changing if {*map(series_of, graph.parents(lagged(s)))} <= {s}]
    is_confounded = any(graph.linked(lagged(name), "<->") for name in changing)
    is_modelled = series.unit in graph or graph.latent or is_confounded
    if series.unit_count > 1 and not is_modelled:
        fixed = [name for name in graph.observed if name in table.names and not indexed(name)]
        own = replace(series, table=table.select([*changing, *fixed]))
        if lasting := lasting_differences(own, longest_lag(model), fixed, _NOTABLE):
            unit = print_name(str(series.unit))
            raise DataError(
                f"units differ for good in {listing(lasting)}, or the model lacks a lag, and that "
                f"would bias the answer; for an effect of each unit, write `discrete {unit}` and "
                f"`{unit} -> {', '.join(shown_name(lagged(name)) for name in lasting)}`"
            )
    drift = drift_of(without_calendar(replace(series, table=table.select(changing)), inputs))
    wander, trend, shift, season = (
        [name for name in own if name in read]
        for own in (drift.wander, drift.trend, drift.shift, drift.season)
    )
    remedy = (
        "give the table a column for that, such as a counter, a weekday, a month or a switch, and "
        "the model an arrow from it, as discover then does; or subtract it first"
    )
    if wander:
        fault = f"{listing(wander)} cannot be told from a random walk in these rows"
        remedy = "model the changes from one step to the next, or give a longer series"
    elif shift:
        fault = f"the level of {listing(shift)} shifts after {drift.shifts[0]:,} steps"
    elif trend:
        fault = f"there is a trend in {listing(trend)}"
    elif season[1:]:
        fault = f"{listing(season)} share a season of {drift.periods[0]:.4g} steps"
    else:
        return
    raise DataError(f"`time t` says that the process is stationary, and {fault}; {remedy}")
