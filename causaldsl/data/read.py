"""The one table reader: whatever the user has, as a `Table` or a `Covariance`."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from causaldsl.data.cells import Cells, Request
from causaldsl.data.decimals import unclear_mark
from causaldsl.data.kinds import typed_table
from causaldsl.data.layout import aligned
from causaldsl.data.letter_case import variables_in
from causaldsl.data.options import (
    DEFAULTS,
    ReadOptions,
    is_column,
    is_mapping_of_columns,
    option_text,
)
from causaldsl.data.table import Covariance, Table, array_names, check_width
from causaldsl.data.totals import without_totals
from causaldsl.errors import DataError, UsageError, did_you_mean
from causaldsl.ir.indices import series_of
from causaldsl.ir.model import Kind, Model
from causaldsl.ir.names import listing
from causaldsl.ir.scales import continuous_variables
from causaldsl.kernels.arrays import Floats
from causaldsl.lazy import resolve


@dataclass(frozen=True)
class RowsOverTime:
    """What `open_cells` read, to be turned into the columns of several windows."""

    cells: Cells


def read_table(
    data: Any,
    model: Model | None = None,
    *,
    rows: int | None = None,
    only: Collection[str] | None = None,
    options: ReadOptions = DEFAULTS,
    needed: Collection[str] | None = None,
) -> Table | Covariance:
    """Read a path, an open file, a pandas or Polars frame, a 2-D array or a `Covariance`.

    Columns have the kinds that `model` or the options declare, and inferred ones otherwise. Each of
    the model's observed variables needs a column, and further columns are kept. With `only`, just
    those columns are needed, read and kept. `rows` is the sample size of a bare covariance or
    correlation matrix. What `open_table` returned keeps the options that it was opened with.
    With `needed`, other columns that hold no variable are set aside, as `typed_table` says.
    """
    source = data if isinstance(data, Cells) else _opened(data, model, only, rows, options)
    options = source.options if isinstance(source, Cells) else options
    kinds = options.kinds_with(model.kind_of if model else {})
    if isinstance(source, Cells) and source.names == source.header:
        source = _as_matrix(source, rows) or source
    if isinstance(source, Covariance) and model and (new := variables_in(source.names, model)):
        renamed = [new.get(name, name) for name in source.names]
        source = Covariance(source.matrix, source.rows, renamed, knowledge=source.knowledge)
    if rows is not None and (size := getattr(source, "rows", None)) != rows:
        raise UsageError(f"rows is {rows}, but the data give their own sample size, {size}")
    header = header_of(source)
    _check_variables(header, options, model, only)
    names = [name for name in options.kept(header) if only is None or name in only]
    if not names and only is None:
        raise UsageError("the options leave no column of the table")
    if isinstance(source, Cells):
        return typed_table(source.select(names), kinds, needed)
    if isinstance(source, Covariance):
        _check_numeric([kinds[name] for name in names if name in kinds])
    return source.select(names)


def open_table(
    data: Any, model: Model, wanted: Collection[str], options: ReadOptions = DEFAULTS
) -> Cells | Covariance | Table:
    """The `wanted` columns that the data have, for `read_table` to take several sets from."""
    if isinstance(data, Cells):
        return data
    source = _opened(data, model, wanted, None, options)
    return replace(source, is_scratch=False) if isinstance(source, Cells) else source


def header_of(source: Cells | Covariance | Table) -> Sequence[str]:
    """The names of all its columns, whether they were read or not."""
    return source.header if isinstance(source, Cells) else source.names


def _opened(
    data: Any,
    model: Model | None,
    wanted: Collection[str] | None,
    rows: int | None,
    options: ReadOptions,
) -> Cells | Covariance | Table:
    options = data.cells.options if isinstance(data, RowsOverTime) else options
    kinds = options.kinds_with(model.kind_of if model else {})
    is_matrix = rows is not None or isinstance(data, Covariance)
    if model and model.time and not model.time.waves and is_matrix:
        raise DataError("a covariance matrix has no times; give the rows")
    if model and model.time and not (is_matrix or isinstance(data, Table)):
        smooth = (Kind(name, "continuous") for name in continuous_variables(model))
        cells = open_cells(data, options, kinds.values())
        timed: Cells | Table = resolve("data.timed:timed_table")(
            cells, model, wanted or model.graph.observed, [*smooth, *kinds.values()]
        )
        return timed
    if (options.time or options.unit) and not (model and model.time):
        raise UsageError(
            "time and unit are for rows over time: give the model a line such as `time t`, or "
            "give discover its lags"
        )
    source = _source(data, Request(options, kinds, None if wanted is None else set(wanted), rows))
    # One set of options serves all of a model's tables, which may have different columns.
    elsewhere = model.graph.observed if model and len(model.data) > 1 else ()
    if not (model and model.time and isinstance(source, Table)):  # Those were checked as read.
        options.check_names([*header_of(source), *elsewhere])
    if not isinstance(source, Cells):
        return source
    cells = _with_rows(
        source, options, may_have_totals=not isinstance(data, np.ndarray) and rows is None
    )
    # A matrix is renamed once its rows have been matched with its columns.
    if model and rows is None:
        return cells.renamed(variables_in(cells.header, model, wanted or ()))
    return cells


def _with_rows(cells: Cells, options: ReadOptions, *, may_have_totals: bool) -> Cells:
    if not (cells.header and len(cells.values)):
        raise DataError(f"the table has no {'rows' if cells.header else 'columns'}")
    cells = replace(cells, options=options)
    return without_totals(cells) if may_have_totals else cells


def open_cells(data: Any, options: ReadOptions, kinds: Iterable[Kind]) -> Cells:
    """All the columns of a table over time. The kind of a series serves its one column."""
    by_column = {
        n: replace(k, variable=n) for k in kinds for n in (k.variable, series_of(k.variable))
    }
    if isinstance(data, RowsOverTime):
        return data.cells
    whole = replace(options, columns=None, exclude=())
    if hasattr(data, "reset_index"):
        data = resolve("data.frames:with_index_as_columns")(data)
    cells = _source(data, Request(whole, by_column))
    if not isinstance(cells, Cells):
        raise DataError("a covariance matrix has no times; give the rows")
    options.check_names(cells.header)
    return _with_rows(cells, options, may_have_totals=not isinstance(data, np.ndarray))


def _source(data: Any, request: Request) -> Cells | Covariance | Table:
    # Arrays wait for neither pandas nor Arrow.
    source: Cells | Covariance | Table
    if isinstance(data, Table | Covariance):
        source = data
    elif isinstance(data, np.ndarray) and data.dtype.names is None:
        source = _from_array(data, request)
    elif isinstance(data, np.ndarray) or hasattr(type(data), "columns"):
        is_square = hasattr(data, "shape") and 0 <= data.shape[-1] - len(data) <= 1
        whole = replace(request, wanted=None) if is_square else request  # It may be a matrix.
        source = resolve("data.frames:from_frame")(data, whole)
    elif is_mapping_of_columns(data):
        source = _source(resolve("data.frames:frame_of_columns")(data), request)
    elif isinstance(data, Mapping):
        raise _not_columns(data)
    elif isinstance(data, str | os.PathLike) or hasattr(data, "read"):
        source = resolve("data.files:from_file")(data, request)
    else:
        raise UsageError(
            "data must be a path, an open file, a pandas or Polars frame, a 2-D array or a dict "
            f"of columns, not a {type(data).__name__}"
        )
    return source


def _not_columns(data: Mapping[Any, Any]) -> DataError:
    """The error for a mapping that is not one of columns."""
    for name, value in data.items():
        if not is_column(value):
            # A frame's `to_dict()` and its transpose, `to_dict("index")`, look alike.
            advice = "; make a frame, as with pandas.DataFrame(data)"
            return DataError(
                f"column {name!r} must be a list, a 1-D array or a Series, and is an object of "
                f"type {type(value).__name__}{advice if isinstance(value, Mapping) else ''}"
            )
    return DataError("the table has no columns")


def _from_array(array: np.ndarray[Any, Any], request: Request) -> Cells:
    if array.ndim != 2:
        raise DataError(f"an array needs rows and columns, and this one has shape {array.shape}")
    check_width(array.shape[1])
    names = array_names(array.shape[1])
    if array.dtype.kind in "OUT":
        cells: Cells = resolve("data.frames:from_frame")(array, request, names)
        return cells
    if array.dtype.kind not in "biuf":
        raise DataError(f"an array must hold real numbers or text, and not {array.dtype}")
    values = np.asarray(array, np.float64)
    if hasattr(array, "mask"):
        values = np.where(array.mask, np.nan, values)
    return Cells(names, values, "row {}".format, names)


def _as_matrix(cells: Cells, rows: int | None) -> Covariance | None:
    """The cells as a covariance matrix if `rows` says that they are one."""
    if len(cells.names) == len(cells.values) + 1 and (labels := cells.labels.get(cells.names[0])):
        names, codes = cells.names[1:], cells.values[:, 0]
        if sorted(labels.texts) == sorted(names) and not np.isnan(codes).any():
            row_labels = [labels.texts[int(code)] for code in codes]
            cells = aligned(replace(cells.select(names), header=names), row_labels)
    names = cells.names
    values = _square_of_numbers(cells, rows is not None)
    if rows is None:
        if values is not None and len(names) > 1 and _is_symmetric(values):
            raise DataError(
                "the table is square and symmetric, like a covariance or correlation matrix; "
                "give its sample size with --rows (rows=)"
            )
        return None
    if values is None:
        raise UsageError(
            "rows is the sample size of a covariance or correlation matrix, and this table of "
            f"{len(cells.values):,} rows and {len(names):,} columns is not a square of numbers"
        )
    return Covariance(values, rows, names)


def _square_of_numbers(cells: Cells, is_claimed: bool) -> Floats | None:
    """The numbers, if they fill a square. What is wrong with a claimed matrix is an error."""
    if len(cells.values) != len(cells.names):
        return None
    if not (cells.labels or cells.strays):
        return cells.values
    # Nobody groups the thousands of a covariance.
    signs = (unclear_mark(text) for labels in cells.labels.values() for text in labels.texts)
    decimal = cells.options.decimal or cells.marks.mark or next(filter(None, signs), None)
    cells = replace(cells, is_scratch=False, options=replace(cells.options, decimal=decimal))
    try:
        table = typed_table(cells, {name: Kind(name, "continuous") for name in cells.names})
    except DataError:
        if is_claimed:
            raise
        return None
    return table.values if table.rows == len(cells.names) else None


def _is_symmetric(values: Floats) -> bool:
    return bool((values.diagonal() > 0).all()) and all(
        (np.isclose(row, column, atol=0) | np.isnan(row) | np.isnan(column)).all()
        for row, column in zip(values, values.T, strict=True)
    )


def _check_variables(
    header: Sequence[str], options: ReadOptions, model: Model | None, only: Collection[str] | None
) -> None:
    names, observed = options.kept(header), model.graph.observed if model else ()
    if absent := sorted(set(observed if only is None else only).difference(names)):
        if left_out := [name for name in absent if name in header]:
            raise UsageError(f"the options leave out {listing(left_out)}, which this needs")
        spare = set(names).difference(observed, only or ())
        hint = did_you_mean(absent[0], spare) or f"its columns are {listing(names)}"
        advice = " (only `latent` makes a variable unmeasured)" if model else ""
        raise DataError(f"the table has no column for {listing(absent)}{advice}; {hint}")
    if model and (measured := sorted(model.graph.latent.intersection(names))):
        raise DataError(
            f"the table has a column for {listing(measured)}, which the model declares latent; "
            f"remove the declaration, or give {option_text('exclude', measured[0])}"
        )


def _check_numeric(kinds: list[Kind]) -> None:
    if unordered := [kind.variable for kind in kinds if kind.scale == "discrete"]:
        raise DataError(
            f"the model declares {listing(unordered)} discrete, which a covariance matrix cannot "
            "describe; give the rows"
        )
