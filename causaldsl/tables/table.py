"""The one table type that every method reads."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from causaldsl.errors import DataError, LimitError
from causaldsl.kernels.arrays import Floats, Indices

MAX_COLUMNS = 20_000
_MOST_LISTED = 10


@dataclass(frozen=True, eq=False)
class Table:
    """Finite numbers under distinct names. `values` is read-only, as it may be the caller's."""

    names: tuple[str, ...]
    values: Floats

    @property
    def rows(self) -> int:
        """The number of rows."""
        return len(self.values)

    def places_of(self, names: Sequence[str]) -> Indices:
        """The numbers of the named columns."""
        place = {name: j for j, name in enumerate(self.names)}
        return np.array([place[name] for name in names])


def make_table(names: Sequence[str], values: Floats, locate: Callable[[int], str]) -> Table:
    """A checked table. `locate` words a row's position as its author would know it."""
    if not names or not len(values):
        raise DataError(f"the table has no {'rows' if names else 'columns'}")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise DataError(f"more than one column is named {listing(repeated)}")
    if not (finite := np.isfinite(values)).all():
        row, column = divmod(int(finite.argmin()), len(names))
        fault = "a missing" if np.isnan(values[row, column]) else "an infinite"
        raise DataError(
            f"{locate(row)}: column {names[column]!r} has {fault} value; "
            "every cell must hold a finite number"
        )
    if len(values) == len(names) > 1 and _is_symmetric(values):
        raise DataError(
            "the table is square and symmetric, like a covariance or correlation matrix; "
            "give the rows that it was computed from"
        )
    view = values.view()
    view.flags.writeable = False
    return Table(tuple(names), view)


def check_width(columns: int) -> None:
    """Refuse a table that is too wide, before any work is spent on it."""
    if columns > MAX_COLUMNS:
        raise LimitError(f"the table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")


def listing(names: Sequence[str]) -> str:
    """Column names for a message."""
    more = len(names) - _MOST_LISTED
    return ", ".join(map(repr, names[:_MOST_LISTED])) + (f" and {more} more" if more > 0 else "")


def _is_symmetric(values: Floats) -> bool:
    return all(np.allclose(row, values[:, i], atol=0) for i, row in enumerate(values))
