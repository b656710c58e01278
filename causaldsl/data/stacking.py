"""Several tables of the same variables. Kinds are inferred table by table, so they can disagree."""

from collections.abc import Iterable, Sequence

import numpy as np

from causaldsl.data.table import Column, Table
from causaldsl.errors import DataError
from causaldsl.ir.formulas import Value
from causaldsl.kernels.arrays import Floats


def common_columns(tables: Iterable[Table]) -> dict[str, Column]:
    """For each name, the column that can hold its values in all of the tables."""
    columns: dict[str, list[Column]] = {}
    for column in (column for table in tables for column in table.columns):
        columns.setdefault(column.name, []).append(column)
    return {name: _common_column(found) for name, found in columns.items()}


def _common_column(columns: Sequence[Column]) -> Column:
    first = columns[0]
    if all(column == first for column in columns):
        return first
    if len({any(isinstance(level, str) for level in c.levels) for c in columns}) > 1:
        raise DataError(f"column {first.name!r} holds words in one table and numbers in another")
    if not all(column.levels for column in columns):
        return Column(first.name)
    union: set[Value] = {level for column in columns for level in column.levels}
    widest = max(columns, key=lambda column: len(column.levels))
    if len(widest.levels) == len(union):
        return widest
    return Column(first.name, "binary" if len(union) == 2 else "discrete", tuple(sorted(union)))


def recoded(table: Table, columns: Sequence[Column]) -> Floats:
    """The table's `values`, as they would be under these wider columns."""
    values = table.values.copy()
    for j, (old, new) in enumerate(zip(table.columns, columns, strict=True)):
        if old.levels:
            meant = [*map(new.levels.index, old.levels)] if new.levels else old.levels
            values[:, j] = np.array([*meant, np.nan])[
                np.nan_to_num(values[:, j], nan=-1).astype(int)
            ]
    return values


def stacked(tables: Sequence[Table]) -> Table:
    """The rows of one after another. They have the same names, in one order."""
    columns = tuple(common_columns(tables).values())
    return Table(
        columns,
        np.vstack([recoded(table, columns) for table in tables]),
        any(table.has_missing for table in tables),
        sum(table.rows_dropped for table in tables),
        gaps=tuple(gap for table in tables for gap in table.gaps),
        set_aside=tuple(sorted({each for table in tables for each in table.set_aside})),
    )
