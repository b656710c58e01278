"""The cells of pandas and Polars frames."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from causaldsl.data.cells import Cells, Labels, Request, Strays
from causaldsl.data.codes import LARGEST_EXACT
from causaldsl.data.layout import aligned, has_name, row_label_place
from causaldsl.data.options import option_text
from causaldsl.data.ordering import ROW_NUMBER
from causaldsl.data.table import check_width, checked_names
from causaldsl.data.totals import LAST_ROWS, footer_labels
from causaldsl.errors import DataError, UsageError
from causaldsl.kernels.arrays import Floats

_FIRST_ROWS = 1_000


def frame_of_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    """The frame of a mapping from names to values, which are matched by position.

    pandas would match Series by their indexes instead, so those must agree.
    """
    if len({len(values) for values in columns.values()}) > 1:
        lengths = ", ".join(f"{name!r} has {len(values):,}" for name, values in columns.items())
        raise DataError(f"the columns differ in length: {lengths}")
    indexes = [(name, each.index) for name, each in columns.items() if isinstance(each, pd.Series)]
    for (first, one), (second, other) in pairwise(indexes):
        if not one.equals(other):
            raise DataError(
                f"the Series {first!r} and {second!r} have different indexes; match their rows by "
                "index with pandas.DataFrame(data), or by position with .to_numpy()"
            )
    return pd.DataFrame(
        {name: pd.Series(values).reset_index(drop=True) for name, values in columns.items()}
    )


def with_index_as_columns(frame: Any) -> Any:
    """For rows over time: an index that has names or dates, or that shows rows to be taken out."""
    if not isinstance(frame, pd.DataFrame):
        return frame
    index, is_plain = frame.index, not any(frame.index.names) and frame.index.nlevels == 1
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if is_plain and index.dtype.kind == "M":
        index = index.rename("date")
    elif is_plain:
        steps = np.diff(index) if index.dtype.kind == "i" else np.ones(1)
        if not (len(steps) and steps.min() == 1 < steps.max()):
            return frame
        index = index.rename(ROW_NUMBER)
    taken = [name for name in index.names if name in frame.columns]
    if len(taken) == index.nlevels:
        return frame
    return frame.set_axis(index).droplevel(taken).reset_index()


def from_frame(frame: Any, request: Request, names: list[str] | None = None) -> Cells:
    """The columns of a frame, or of an array of records or text. The index is not data."""
    if isinstance(frame, np.ndarray) and frame.ndim == (1 if frame.dtype.names else 2):
        frame = pd.DataFrame(frame, columns=names)
    elif hasattr(frame, "get_columns"):
        frame = pd.DataFrame({column.name: _from_polars(column) for column in frame.get_columns()})
    elif not isinstance(frame, pd.DataFrame):
        raise UsageError(f"a {type(frame).__name__} is not a pandas or Polars DataFrame")
    if frame.columns.nlevels > 1:
        raise DataError("the frame has several levels of column names; give each column one name")
    check_width(frame.shape[1])
    index = frame.index
    cells = from_columns(list(map(str, frame.columns)), frame, lambda i: f"row {index[i]}", request)
    if index.dtype.kind != "O" or len(index) == len(cells.header):
        return cells
    # As after `frame.loc["Total"] = frame.sum()`.
    last = {row: [str(index[row])] for row in range(len(index))[-LAST_ROWS:]}
    first = [[str(label)] for label in index[:_FIRST_ROWS]]
    return replace(cells, summaries=footer_labels(last, first, request.levels))


def from_columns(
    names: list[str], frame: pd.DataFrame, locate: Callable[[int], str], request: Request
) -> Cells:
    """The frame's columns under `names`, without unnamed columns of row labels or of nothing."""
    index = row_label_place(
        names, lambda j: list(map(str, frame.iloc[:, j].dropna()[:_FIRST_ROWS])), request.options
    )
    row_labels: Any = frame.index if index is None else frame.iloc[:, index]
    named = [j for j, name in enumerate(names) if has_name(name)]
    place_of = dict(zip(checked_names([names[j] for j in named]), named, strict=True))
    header, chosen = list(place_of), request.chosen(list(place_of))
    has_numbers = any(dtype.kind in "iuf" for dtype in frame.dtypes.iloc[named])
    if len(chosen) < len(names):
        frame = frame.iloc[:, [place_of[name] for name in chosen]]
    cells = _as_cells(Cells(chosen, np.empty(0), locate, header), frame, has_numbers)
    return aligned(cells, list(map(str, row_labels))) if len(frame) == len(header) else cells


def _as_cells(cells: Cells, frame: pd.DataFrame, has_numbers: bool) -> Cells:
    dtypes = list(frame.dtypes)
    if all(dtype.kind in "biuf" for dtype in dtypes):
        whole = [j for j, dtype in enumerate(dtypes) if dtype.kind in "iu"]
        values = frame.to_numpy(np.float64, na_value=np.nan)
        if not any(_is_inexact(values[:, j]) for j in whole):
            return replace(cells, values=values)
    values, labels, strays = np.empty(frame.shape, order="F"), {}, {}
    for j, (name, (_, column)) in enumerate(zip(cells.names, frame.items(), strict=True)):
        values[:, j], found = column_cells(name, column)
        if isinstance(found, Labels):
            labels[name] = replace(found, set_apart=has_numbers and not found.are_numbers)
        elif found:
            strays[name] = found
    return replace(cells, values=values, labels=labels, strays=strays, is_scratch=True)


def _from_polars(column: Any) -> Any:
    values, dtype = column.to_numpy(), str(column.dtype)
    if dtype.startswith("Enum"):
        return pd.Categorical(values, column.dtype.categories.to_list(), ordered=True)
    if "Int" in dtype and column.null_count():  # NumPy's floats would round long identifiers.
        return pd.array(column.to_list())
    return pd.Categorical(values) if dtype.startswith("Categorical") else values


def column_cells(name: str, column: "pd.Series[Any]") -> tuple[Floats, Labels | Strays | None]:
    """A column's numbers with any texts among them, or its codes and their labels."""
    dtype = column.dtype
    if dtype.kind in "biuf":
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        if dtype.kind in "bf" or not _is_inexact(numbers):
            return numbers, None
    leave_out = f"leave the column out with {option_text('exclude', name)}"
    if dtype.kind == "c":
        raise DataError(f"column {name!r} holds complex numbers; {leave_out}")
    if dtype.kind == "m":
        raise DataError(f"column {name!r} holds durations; make them numbers, or {leave_out}")
    is_categorical = isinstance(dtype, pd.CategoricalDtype)
    try:
        codes, uniques = pd.factorize(column, sort=is_categorical)
    except (TypeError, NotImplementedError):
        raise DataError(
            f"column {name!r} has cells that are neither numbers nor text; {leave_out}"
        ) from None
    found = uniques.tolist()
    numbers = np.array([*(float(x) if _is_number(x) else np.nan for x in found), np.nan])
    is_number = ~np.isnan(numbers[:-1])
    is_labels = is_categorical or not is_number.any()
    is_labels = is_labels or any(isinstance(x, int) and abs(x) > LARGEST_EXACT for x in found)
    # Labels that differ only in the spaces around them are one label, and a blank one is none.
    code_of: dict[str, int] = {}
    texts = (_text(x) if is_labels or not _is_number(x) else "" for x in found)
    merged = np.array([*(code_of.setdefault(t, len(code_of)) if t else -1 for t in texts), -1])[
        codes
    ]
    if not is_labels:
        rows = np.flatnonzero(merged >= 0)
        return numbers[codes], Strays(list(code_of), rows, merged[rows]) if rows.size else None
    labels = Labels(list(code_of), are_numbers=bool(is_number.all()))
    if isinstance(dtype, pd.CategoricalDtype):
        labels = replace(labels, scale="ordinal" if dtype.ordered else "discrete")
    return np.where(merged < 0, np.nan, merged), labels


def _is_number(cell: object) -> bool:
    return not isinstance(cell, str | bool) and isinstance(cell, Real | Decimal)


def _is_inexact(whole: Floats) -> bool:
    """Whether floats may have merged two of these whole numbers."""
    return bool(np.fmax.reduce(abs(whole), initial=0) >= LARGEST_EXACT)


def _text(label: object) -> str:
    return normalize("NFC", str(label)).strip()
