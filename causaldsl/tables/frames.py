"""The cells of pandas and Polars frames."""

import re
from collections.abc import Callable
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from causaldsl.errors import DataError, UsageError
from causaldsl.kernels.arrays import Floats
from causaldsl.tables.cells import Cells, Labels
from causaldsl.tables.table import check_width, checked_names

# pandas writes its index under no name, and calls that column "Unnamed: 0" when it reads it back.
_NO_NAME = re.compile(r"\s*|Unnamed: \d+(\.\d+)?")


def from_frame(frame: Any, names: list[str] | None = None) -> Cells:
    """The columns of a frame, or of an array of records or text. The index is not data."""
    if isinstance(frame, np.ndarray) and frame.ndim == 2 - bool(frame.dtype.names):
        frame = pd.DataFrame(frame, columns=names)
    elif hasattr(frame, "get_columns"):
        frame = pd.DataFrame({column.name: _from_polars(column) for column in frame.get_columns()})
    elif not isinstance(frame, pd.DataFrame):
        raise UsageError(f"a {type(frame).__name__} is not a pandas or Polars DataFrame")
    if frame.columns.nlevels > 1:
        raise DataError("the frame has several levels of column names; give each column one name")
    check_width(frame.shape[1])
    index = frame.index
    return from_columns(list(map(str, frame.columns)), frame, lambda i: f"row {index[i]}")


def from_columns(names: list[str], frame: pd.DataFrame, locate: Callable[[int], str]) -> Cells:
    """The frame's columns under `names`, without unnamed columns of row labels or of nothing."""
    kept: list[int] = []
    row_labels: Any = frame.index
    for j, name in enumerate(names):
        if not _NO_NAME.fullmatch(name):
            kept.append(j)
        elif (column := frame.iloc[:, j]).notna().any():
            if kept or not _labels_rows(column.dropna()):
                raise DataError(
                    f"column {j + 1} has no name; the header must be one row that names them all"
                )
            row_labels = column
    names = checked_names([names[j] for j in kept])
    frame = frame if len(kept) == frame.shape[1] else frame.iloc[:, kept]
    if len(frame) == len(names):
        frame, locate = _aligned(frame, names, list(map(str, row_labels)), locate)
    if all(dtype.kind in "biuf" for dtype in frame.dtypes):
        return Cells(names, frame.to_numpy(np.float64, na_value=np.nan), locate)
    values, labels = np.empty(frame.shape, order="F"), {}
    for j, name in enumerate(names):
        values[:, j], found = _cells(name, frame.iloc[:, j])
        if found:
            labels[name] = found
    return Cells(names, values, locate, labels)


def _from_polars(column: Any) -> Any:
    values, dtype = column.to_numpy(), str(column.dtype)
    if dtype.startswith("Enum"):
        return pd.Categorical(values, column.dtype.categories.to_list(), ordered=True)
    return pd.Categorical(values) if dtype.startswith("Categorical") else values


def _labels_rows(column: "pd.Series[Any]") -> bool:
    """Whether it can be an index: whole numbers, which repeat after a concat, or distinct text."""
    if column.dtype.kind in "iuf":
        return bool((column % 1 == 0).all())
    return column.is_unique


def _aligned(
    frame: pd.DataFrame, names: list[str], row_labels: list[str], locate: Callable[[int], str]
) -> tuple[pd.DataFrame, Callable[[int], str]]:
    """A matrix whose rows are labelled like its columns, with both in the same order."""
    if set(row_labels) != set(names):
        return frame, locate
    row_of = {label: row for row, label in enumerate(row_labels)}
    order = [row_of[name] for name in names]
    return frame.iloc[order], lambda row: locate(order[row])


def _cells(name: str, column: "pd.Series[Any]") -> tuple[Floats, Labels | None]:
    """A column's numbers, or its codes and their labels."""
    dtype = column.dtype
    if dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan), None
    if dtype.kind == "c":
        raise DataError(f"column {name!r} holds complex numbers")
    if dtype.kind == "m":
        raise DataError(f"column {name!r} holds durations; turn them into numbers of one unit")
    try:
        codes, found = pd.factorize(column, sort=isinstance(dtype, pd.CategoricalDtype))
    except (TypeError, NotImplementedError):
        raise DataError(f"column {name!r} has cells that are neither numbers nor text") from None
    # Labels that differ only in the spaces around them are one label.
    merged, texts = pd.factorize(np.array([_text(label) for label in found.tolist()], object))
    values = np.append(merged.astype(np.float64), np.nan)[codes]
    if isinstance(dtype, pd.CategoricalDtype):
        return values, Labels(texts.tolist(), "ordinal" if dtype.ordered else "discrete")
    return values, Labels(texts.tolist())


def _text(label: object) -> str:
    return normalize("NFC", str(label)).strip()
