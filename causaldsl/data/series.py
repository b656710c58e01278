"""A long table: a row for each time, of one series or of each unit of a panel."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from causaldsl.data.cells import Cells
from causaldsl.data.kinds import typed_table
from causaldsl.data.options import option_text
from causaldsl.data.ordering import ROW_NUMBER, like_times, numbered, time_and_unit
from causaldsl.data.table import Table
from causaldsl.data.times import steps_of
from causaldsl.errors import DataError
from causaldsl.ir.indices import lag_of, series_of, shown_name
from causaldsl.ir.model import Kind
from causaldsl.ir.names import shown
from causaldsl.kernels.arrays import Indices

_STEP, _OWNER = "\0step", "\0unit"  # No file's column has such a name.


@dataclass(frozen=True, eq=False)
class Series:
    """Typed rows, in order of unit and time.

    Attributes:
        steps, units: (rows,) whole numbers from 0.
        time, unit: The columns that they came from, if any.
    """

    table: Table
    steps: Indices
    units: Indices
    time: str | None = None
    unit: str | None = None

    @property
    def unit_count(self) -> int:
        """The number of units."""
        return int(self.units[-1]) + 1

    @cached_property
    def _keys(self) -> Indices:
        return np.asarray(self.units * (2 * self.steps.max() + 2) + self.steps)

    def rows_before(self, lag: int) -> Indices:
        """(rows,) the row of the same unit so many steps earlier; −1 where there is none."""
        rows = np.searchsorted(self._keys, self._keys - lag)
        return np.where((self._keys[rows] == self._keys - lag) & (self.steps >= lag), rows, -1)

    def lagged(self, names: Iterable[str], *, keeps_gaps: bool = False) -> tuple[Table, Indices]:
        """Columns such as `x[t-2]`, and the rows that are at t in them.

        Those are the rows that have a row at each lag or, with `keeps_gaps`, all that come late
        enough in their unit. A name without an index is read at t.
        """
        names = list(names)
        before = {lag: self.rows_before(lag) for lag in {*map(lag_of, names)}}
        firsts = self.steps[np.searchsorted(self.units, self.units)]
        is_kept = self.steps - firsts >= max(before)
        for rows in () if keeps_gaps else before.values():
            is_kept &= rows >= 0
        kept, source = np.flatnonzero(is_kept), np.asfortranarray(self.table.values)
        places = self.table.places_of([*map(series_of, names)]).tolist()
        before = {lag: rows[kept] for lag, rows in before.items()}
        values = np.empty((len(kept), len(names)), order="F")
        for column, name, place in zip(values.T, names, places, strict=True):
            source[:, place].take(rows := before[lag_of(name)], out=column, mode="clip")
            if keeps_gaps:
                column[rows < 0] = np.nan
        columns = (
            self.table.columns[j]._replace(name=n) for j, n in zip(places, names, strict=True)
        )
        has_gaps = (self.table.has_missing or keeps_gaps) and bool(np.isnan(values).any())
        found = replace(self.table, columns=tuple(columns), values=values, has_missing=has_gaps)
        return replace(found, groups=(), dummies=(), derived=()), kept


def read_series(
    cells: Cells,
    kinds: Mapping[str, Kind],
    only: Collection[str] | None = None,
    needed: Collection[str] | None = None,
    numbering: Callable[[Cells, str], Indices] = steps_of,
) -> Series:
    """The columns `only`, or all but those of time and unit. `needed` is as for `typed_table`.

    The options name those two columns, or else their names and contents do. Without a column of
    times, each unit's rows are consecutive. `numbering` gives the steps of a column of times.
    """
    cells = cells.take(rows) if len(rows := _filled_rows(cells)) < len(cells.values) else cells
    spare = [name for name in cells.names if name not in (only or ())]
    time, unit = time_and_unit(cells, spare)
    units = numbered(cells, unit)
    if time is None:
        order = np.argsort(units, kind="stable")
        steps = np.empty(len(units), np.int64)
        steps[order] = np.arange(len(units)) - np.searchsorted(units[order], units[order])
    else:
        order = np.lexsort((steps := numbering(cells, time), units))
        _refuse_repeats(
            cells, order, (np.diff(steps[order]) == 0) & (np.diff(units[order]) == 0), unit
        )
    kept = cells.options.kept(cells.names)
    names = [n for n in kept if (n not in (time, unit, ROW_NUMBER) if only is None else n in only)]
    if not names:
        raise DataError("the table has no column besides its times and units")
    chosen = cells.select(names)
    # Typing drops blank rows, so each row carries its place along.
    placed = replace(
        chosen,
        names=[*names, _STEP, _OWNER],
        values=np.column_stack([chosen.values, steps + 0.5, units + 0.5]),
        is_scratch=True,
    )
    places = {name: Kind(name, "continuous") for name in (_STEP, _OWNER)}
    is_sorted = bool((np.diff(order) > 0).all())
    table = typed_table(placed if is_sorted else placed.take(order), {**kinds, **places}, needed)
    steps, units = table.values[:, -2:].T.astype(np.int64)
    order_text = f"by {shown_name(time)}" if time and time != ROW_NUMBER else "as the rows stand"
    order_text += f", within each {shown_name(unit)}" if unit else ""
    return Series(replace(table.without(places), order=order_text), steps, units, time, unit)


def _filled_rows(cells: Cells) -> Indices:
    is_filled = np.asarray(~np.isnan(cells.values).all(axis=1))
    for strays in cells.strays.values():
        is_filled[strays.rows] = True
    return np.flatnonzero(
        is_filled | (cells.options.time is None and not like_times(cells, cells.names))
    )


def _refuse_repeats(cells: Cells, order: Indices, is_repeat: np.ndarray, unit: str | None) -> None:
    if is_repeat.any():
        first, second = (cells.locate(int(order[is_repeat.argmax() + k])) for k in (0, 1))
        advice = (
            f"they have the same {shown(unit)} too, so keep one of them"
            if unit
            else f"if their units differ, name that column, as in {option_text('unit', 'id')}"
        )
        raise DataError(f"{first} and {second} have the same time; {advice}")
