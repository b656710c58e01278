"""A long table: a row for each time, of one series or of each unit of a panel."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from causaldsl.data.cells import Cells
from causaldsl.data.kinds import looks_like_dates, names_identifier, typed_table
from causaldsl.data.options import option_text
from causaldsl.data.table import Table
from causaldsl.data.times import steps_of
from causaldsl.errors import DataError, UsageError
from causaldsl.ir.indices import lag_of, series_of
from causaldsl.ir.model import Kind
from causaldsl.ir.names import listing, shown
from causaldsl.kernels.arrays import Floats, Indices

_TIME = re.compile(
    r"t|time|date|datetime|timestamp|step|period|wave|visit|round|year|quarter|month|week|day|hour",
    re.IGNORECASE,
)
_UNIT = re.compile(r"unit|subject|person|patient|participant|individual", re.IGNORECASE)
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
    unit = cells.options.unit or _unit_column(cells)
    time = cells.options.time or _time_column(cells, spare, unit)
    if time is not None and time == unit:
        raise UsageError(f"{shown(time)} cannot hold both the times and the units")
    units = _numbered(cells, unit)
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
    names = [n for n in kept if (n not in (time, unit) if only is None else n in only)]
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
    return Series(table.without(places), steps, units, time, unit)


def _filled_rows(cells: Cells) -> Indices:
    is_filled = np.asarray(~np.isnan(cells.values).all(axis=1))
    for strays in cells.strays.values():
        is_filled[strays.rows] = True
    return np.flatnonzero(
        is_filled | (cells.options.time is None and not _candidates(cells, cells.names))
    )


def _column(cells: Cells, name: str) -> Floats:
    return cells.values[:, cells.names.index(name)]


def _numbered(cells: Cells, unit: str | None) -> Indices:
    """Each row's unit. Those with words for names come after those with numbers."""
    if unit is None:
        return np.zeros(len(cells.values), np.int64)
    values = _column(cells, unit).copy()
    if strays := cells.strays.get(unit):
        values[strays.rows] = np.nan_to_num(values).max() + 1 + strays.codes
    if np.isnan(values).any():
        raise DataError(f"{cells.locate(int(np.isnan(values).argmax()))}: {shown(unit)} is blank")
    return np.unique(values, return_inverse=True)[1]


def _unit_column(cells: Cells) -> str | None:
    """The one column that is named like an identifier, and whose values repeat."""
    named = [name for name in cells.names if _UNIT.fullmatch(name) or names_identifier(name)]
    found = [name for name in named if 1 < len(np.unique(_column(cells, name))) < len(cells.values)]
    if found[1:]:
        raise DataError(
            f"{listing(found)} may each name the units; give {option_text('unit', found[0])}"
        )
    return found[0] if found else None


def _candidates(cells: Cells, names: Iterable[str]) -> list[str]:
    return [
        name
        for name in names
        if _TIME.fullmatch(name)
        or (name in cells.labels and looks_like_dates(cells.labels[name].texts))
    ]


def _time_column(cells: Cells, spare: Iterable[str], unit: str | None) -> str | None:
    """A column of dates, or one that is named like a time. `T` may well be a temperature."""

    def may_count(name: str) -> bool:
        values = _column(cells, name)
        steps = np.diff(values)
        is_ordered = (steps >= 0).mean() > 0.9 or (steps <= 0).mean() > 0.9
        return len(name) > 1 or bool(is_ordered or (values == values.round()).all())

    found = [name for name in _candidates(cells, spare) if name != unit and may_count(name)]
    if len(found) < 2:
        return found[0] if found else None
    units = _numbered(cells, unit)
    telling = [
        name
        for name in found
        if len(np.unique(np.column_stack([units, _column(cells, name)]), axis=0)) == len(units)
    ]
    if not telling:
        raise DataError(
            f"{listing(found)} look like parts of a time; join them in one column, and give "
            f"{option_text('time', 'date')}"
        )
    # Of a visit's number and its date, the number is the one that units share.
    return min(
        telling, key=lambda name: (len(np.unique(_column(cells, name))), name not in cells.labels)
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
