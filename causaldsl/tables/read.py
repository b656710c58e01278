"""The one table reader: whatever the user has, as a `Table` or a `Covariance`."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from causaldsl.errors import DataError, UsageError, did_you_mean
from causaldsl.ir.model import Kind, Model
from causaldsl.kernels.arrays import Floats
from causaldsl.lazy import resolve
from causaldsl.tables.cells import Cells
from causaldsl.tables.kinds import typed_table
from causaldsl.tables.options import DEFAULTS, ReadOptions
from causaldsl.tables.table import Covariance, Table, array_names, check_width, listing


def read_table(
    data: Any,
    model: Model | None = None,
    *,
    rows: int | None = None,
    only: Collection[str] | None = None,
    options: ReadOptions = DEFAULTS,
) -> Table | Covariance:
    """Read a path, an open file, a pandas or Polars frame, a 2-D array or a `Covariance`.

    Columns have the kinds that `model` declares, and inferred ones otherwise. Each of its observed
    variables needs a column, and further columns are kept. With `only`, just those columns are
    needed and kept. `rows` is the sample size of a bare covariance or correlation matrix.
    """
    kinds = options.kinds_with(model.kind_of if model else {})
    source = _source(data, {level for kind in kinds.values() for level in kind.levels}, rows)
    if isinstance(source, Cells):
        if not source.values.size:
            raise DataError(f"the table has no {'rows' if source.names else 'columns'}")
        source = _as_matrix(source, rows) or source
    if rows is not None and (size := getattr(source, "rows", None)) != rows:
        raise UsageError(f"rows is {rows}, but the data give their own sample size, {size}")
    _check_variables(source.names, model, only)
    names = source.names if only is None else [name for name in source.names if name in only]
    if isinstance(source, Cells):
        return typed_table(source if only is None else _narrowed(source, names), kinds)
    if isinstance(source, Covariance):
        _check_numeric([kinds[name] for name in names if name in kinds])
    return source.select(names)


def open_table(data: Any, model: Model) -> Cells | Covariance | Table:
    """The data in memory, for `read_table` to take several sets of columns from."""
    return _source(data, {level for kind in model.kinds for level in kind.levels}, None)


def _source(data: Any, levels: set[Any], rows: int | None) -> Cells | Covariance | Table:
    # Files and frames go through pandas, which arrays should not wait for.
    source: Cells | Covariance | Table
    if isinstance(data, Cells | Table | Covariance):
        source = data
    elif isinstance(data, np.ndarray) and data.dtype.names is None:
        source = _from_array(data)
    elif isinstance(data, np.ndarray) or hasattr(type(data), "columns"):
        source = resolve("tables.frames:from_frame")(data)
    elif isinstance(data, str | os.PathLike) or hasattr(data, "read"):
        source = resolve("tables.files:from_file")(data, levels, rows)
    else:
        raise UsageError(
            "data must be a path, an open file, a pandas or Polars frame or a 2-D array, "
            f"not a {type(data).__name__}"
        )
    return source


def _from_array(array: np.ndarray[Any, Any]) -> Cells:
    if array.ndim != 2:
        raise DataError(f"an array needs rows and columns, and this one has shape {array.shape}")
    check_width(array.shape[1])
    names = array_names(array.shape[1])
    if array.dtype.kind in "OUT":
        cells: Cells = resolve("tables.frames:from_frame")(array, names)
        return cells
    if array.dtype.kind not in "biuf":
        raise DataError(f"an array must hold real numbers or text, and not {array.dtype}")
    values = np.asarray(array, np.float64)
    if hasattr(array, "mask"):
        values = np.where(array.mask, np.nan, values)
    return Cells(names, values, "row {}".format)


def _as_matrix(cells: Cells, rows: int | None) -> Covariance | None:
    """The cells as a covariance matrix if `rows` says that they are one."""
    names, values = cells.names, cells.values
    if len(names) == len(values) + 1 and names[0] in cells.labels:
        texts = cells.labels[names[0]].texts
        if sorted(texts) == sorted(names[1:]):
            row_of = {texts[int(code)]: row for row, code in enumerate(values[:, 0])}
            names = names[1:]
            values = values[[row_of[name] for name in names], 1:]
    worded = [name for name in cells.labels if name in names]
    if rows is None:
        if not worded and len(values) == len(names) > 1 and _is_symmetric(values):
            raise DataError(
                "the table is square and symmetric, like a covariance or correlation matrix; "
                "give its sample size as `rows`"
            )
        return None
    if worded or len(values) != len(names):
        raise UsageError(
            "rows is the sample size of a covariance or correlation matrix, and this table of "
            f"{len(values):,} rows and {len(names):,} columns is not a square of numbers"
        )
    return Covariance(values, rows, names)


def _is_symmetric(values: Floats) -> bool:
    return bool((values.diagonal() > 0).all()) and all(
        (np.isclose(row, column, atol=0) | np.isnan(row) | np.isnan(column)).all()
        for row, column in zip(values, values.T, strict=True)
    )


def _check_variables(
    names: Sequence[str], model: Model | None, only: Collection[str] | None
) -> None:
    observed = model.graph.observed if model else ()
    if absent := sorted(set(observed if only is None else only).difference(names)):
        spare = set(names).difference(observed, only or ())
        hint = did_you_mean(absent[0], spare) or f"its columns are {listing(names)}"
        advice = " (only `latent` makes a variable unmeasured)" if model else ""
        raise DataError(f"the table has no column for {listing(absent)}{advice}; {hint}")
    if model and (measured := sorted(model.graph.latent.intersection(names))):
        raise DataError(
            f"the table has a column for {listing(measured)}, which the model declares latent; "
            "remove the column or the declaration"
        )


def _check_numeric(kinds: list[Kind]) -> None:
    if unordered := [kind.variable for kind in kinds if kind.scale == "discrete"]:
        raise DataError(
            f"the model declares {listing(unordered)} discrete, which a covariance matrix cannot "
            "describe; give the rows"
        )


def _narrowed(cells: Cells, names: Sequence[str]) -> Cells:
    if len(names) == len(cells.names):
        return cells
    place = {name: j for j, name in enumerate(cells.names)}
    return replace(cells, names=list(names), values=cells.values[:, [place[n] for n in names]])
