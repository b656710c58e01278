"""Which columns of a long table hold its times and its units."""

import re
from collections.abc import Iterable, Sequence
from itertools import permutations

import numpy as np

from causaldsl.data.cells import Cells
from causaldsl.data.kinds import looks_like_dates, names_identifier
from causaldsl.data.options import option_text
from causaldsl.data.times import PERIOD
from causaldsl.errors import DataError, UsageError
from causaldsl.ir.names import listing, shown
from causaldsl.kernels.arrays import Floats, Indices

ROW_NUMBER = "row number"
"""The column of a frame's plain index, if rows were taken out: the times, if no other has them."""
_TIME = re.compile(
    r"t|time|date|datetime|timestamp|step|period|wave|visit|round|year|quarter|month|week|day|hour",
    re.IGNORECASE,
)
_UNIT = re.compile(r"unit|subject|person|patient|participant|individual", re.IGNORECASE)
_FEWEST_ROWS, _MOST_COUNTERS = 20, 12


def time_and_unit(cells: Cells, spare: Sequence[str]) -> tuple[str | None, str | None]:
    """Those that the options name, or else that names and contents show among `spare` columns."""
    unit = cells.options.unit or _unit_column(cells)
    time = cells.options.time or _time_column(cells, spare, unit)
    if time is not None and time == unit:
        raise UsageError(f"{shown(time)} cannot hold both the times and the units")
    if time is None:
        _refuse_unnamed_order(cells, [name for name in spare if name != ROW_NUMBER], unit)
    return time or (ROW_NUMBER if ROW_NUMBER in cells.names and not unit else None), unit


def numbered(cells: Cells, unit: str | None) -> Indices:
    """Each row's unit. Those with words for names come after those with numbers."""
    if unit is None:
        return np.zeros(len(cells.values), np.int64)
    values = _column(cells, unit).copy()
    if strays := cells.strays.get(unit):
        values[strays.rows] = np.nan_to_num(values).max() + 1 + strays.codes
    if np.isnan(values).any():
        raise DataError(f"{cells.locate(int(np.isnan(values).argmax()))}: {shown(unit)} is blank")
    return np.unique(values, return_inverse=True)[1]


def like_times(cells: Cells, names: Iterable[str]) -> list[str]:
    """The columns that are named like a time, or hold dates or periods such as 2019Q3."""

    def holds_times(texts: Sequence[str]) -> bool:
        return looks_like_dates(texts) or all(PERIOD.fullmatch(each.strip()) for each in texts[:20])

    labels = cells.labels
    return [
        n for n in names if _TIME.fullmatch(n) or (n in labels and holds_times(labels[n].texts))
    ]


def _column(cells: Cells, name: str) -> Floats:
    return cells.values[:, cells.names.index(name)]


def _unit_column(cells: Cells) -> str | None:
    """The one column that is named like an identifier, and whose values repeat."""
    named = [name for name in cells.names if _UNIT.fullmatch(name) or names_identifier(name)]
    found = [name for name in named if 1 < len(np.unique(_column(cells, name))) < len(cells.values)]
    if found[1:]:
        raise DataError(
            f"{listing(found)} may each name the units; give {option_text('unit', found[0])}"
        )
    return found[0] if found else None


def _time_column(cells: Cells, spare: Iterable[str], unit: str | None) -> str | None:
    """A column of dates, or one that is named like a time. `T` may well be a temperature."""

    def may_count(name: str) -> bool:
        values = _column(cells, name)
        steps = np.diff(values)
        is_ordered = (steps >= 0).mean() > 0.9 or (steps <= 0).mean() > 0.9
        return len(name) > 1 or bool(is_ordered or (values == values.round()).all())

    found = [name for name in like_times(cells, spare) if name != unit and may_count(name)]
    if len(found) < 2:
        return found[0] if found else None
    units = numbered(cells, unit)
    telling = [name for name in found if _tell_rows_apart(units, _column(cells, name))]
    if not telling:
        raise DataError(
            f"{listing(found)} look like parts of a time; join them in one column, and give "
            f"{option_text('time', 'date')}"
        )
    # Of a visit's number and its date, the number is the one that units share.
    return min(
        telling, key=lambda name: (len(np.unique(_column(cells, name))), name not in cells.labels)
    )


def _tell_rows_apart(first: Floats | Indices, second: Floats) -> bool:
    return len(np.unique(first + 1j * second)) == len(first)


def _refuse_unnamed_order(cells: Cells, spare: Sequence[str], unit: str | None) -> None:
    """Refuse columns that fill a grid of units and times, or that count the rows down."""
    rows, counts = len(cells.values), {}
    is_whole = (cells.values[:_FEWEST_ROWS] % 1 == 0).all(axis=0)
    whole = (name for name, own in zip(cells.names, is_whole, strict=True) if own)
    for name in (
        name for name in whole if rows >= _FEWEST_ROWS and (name in spare or name == unit)
    ):
        counts[name] = len(np.unique(values := _column(cells, name)))
        if name not in cells.labels and (np.diff(values) == -1).mean() > 0.9:
            raise DataError(
                f"{shown(name)} counts the rows down; if it holds the times give "
                f"{option_text('time', name)}, and otherwise leave it out"
            )
    repeating = [name for name, count in counts.items() if 1 < count <= rows / 2][:_MOST_COUNTERS]
    for pair in permutations(repeating, 2):
        is_grid = counts[pair[0]] * counts[pair[1]] < 2 * rows and unit in (None, pair[0])
        if is_grid and _tell_rows_apart(*(_column(cells, name) for name in pair)):
            raise DataError(
                f"{listing(pair)} look like the units and the times of a panel; name them, with "
                "--unit and --time (unit=, time=)"
            )
