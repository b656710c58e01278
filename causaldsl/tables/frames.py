"""pandas and Polars frames as tables."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from causaldsl.errors import DataError, UsageError
from causaldsl.kernels.arrays import Floats
from causaldsl.tables.table import Table, check_width, make_table

# pandas writes its index under no name, and calls that column "Unnamed: 0" when it reads it back.
_NO_NAME = re.compile(r"\s*|Unnamed: \d+(\.\d+)?")


def from_frame(frame: Any) -> Table:
    """The columns of a pandas or Polars frame. The index is not data."""
    if not isinstance(frame, pd.DataFrame):
        if not hasattr(frame, "get_columns"):
            raise UsageError(f"a {type(frame).__name__} is not a pandas or Polars DataFrame")
        frame = pd.DataFrame({column.name: _from_polars(column) for column in frame.get_columns()})
    check_width(frame.shape[1])
    return from_columns(list(map(str, frame.columns)), frame, lambda i: f"row {frame.index[i]}")


def from_columns(names: list[str], frame: pd.DataFrame, locate: Callable[[int], str]) -> Table:
    """The frame's columns under `names`, without an unnamed column of row labels or of nothing."""
    kept = [j for j, name in enumerate(names) if not _NO_NAME.fullmatch(name)]
    for j in sorted(set(range(len(names))).difference(kept)):
        column = frame.iloc[:, j]
        if not (column.isna().all() or (j == 0 and _labels_rows(column))):
            raise DataError(
                f"column {j + 1} has no name; the header must be one row that names them all"
            )
    names, frame = [names[j] for j in kept], frame.iloc[:, kept]
    if all(dtype.kind in "biuf" for dtype in frame.dtypes):
        return make_table(names, frame.to_numpy(np.float64, na_value=np.nan), locate)
    columns = [_numbers(name, frame.iloc[:, j], locate) for j, name in enumerate(names)]
    return make_table(names, np.column_stack(columns), locate)


def _from_polars(column: Any) -> Any:
    values = column.to_numpy()
    return pd.Categorical(values) if str(column.dtype).startswith(("Cat", "Enum")) else values


def _labels_rows(column: "pd.Series[Any]") -> bool:
    return column.dtype.kind != "f" and column.is_unique


def _numbers(name: str, column: "pd.Series[Any]", locate: Callable[[int], str]) -> Floats:
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind not in "biufOU":
        raise DataError(f"column {name!r} has type {column.dtype}; only numbers can be used")
    numbers = pd.to_numeric(column, errors="coerce")
    wrong = (numbers.isna() & column.notna()).to_numpy()
    if wrong.any() or numbers.dtype.kind == "c":
        row = int(wrong.argmax())
        raise DataError(
            f"{locate(row)}: column {name!r} has {str(column.iloc[row])[:40]!r}, "
            "which is not a plain number; only numeric columns can be used"
        )
    return numbers.to_numpy(np.float64, na_value=np.nan)
