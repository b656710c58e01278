"""What every method reads: typed rows, or their covariance matrix."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, NamedTuple
from unicodedata import normalize

import numpy as np

from causaldsl.data.options import Scale
from causaldsl.data.summary import Gap, ReadSummary, SetAside
from causaldsl.errors import DataError, UsageError, unknown
from causaldsl.ir.formulas import Value, has_labels
from causaldsl.ir.names import listing
from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.limits import current_limits, limit_error

_ROUNDING = 1e-6  # Of a correlation that was computed in single precision.


class Column(NamedTuple):
    """A column's kind. `levels` are its labels in the order of their codes; none if continuous."""

    name: str
    scale: Scale = "continuous"
    levels: tuple[Value, ...] = ()
    declared: bool = False
    is_unordered: bool = False
    """Set where levels are numbers, and their relations to other columns show them to be codes."""

    @property
    def is_category(self) -> bool:
        """Whether it has over two levels, which are declared or are labels: no number will do."""
        return len(self.levels) > 2 and (self.declared or has_labels(self.levels))


class Derived(NamedTuple):
    """A `column` that follows exactly from its `sources`."""

    column: str
    sources: tuple[str, ...]


class _Named:
    columns: tuple[Column, ...]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns' names, in order."""
        return tuple(column.name for column in self.columns)

    @property
    def makeup(self) -> Literal["continuous", "mixed", "categorical"]:
        """Whether all, some or none of the columns are continuous."""
        continuous = [column.scale == "continuous" for column in self.columns]
        return "continuous" if all(continuous) else "mixed" if any(continuous) else "categorical"

    @property
    def unordered(self) -> list[str]:
        """The columns that cannot be read as numbers."""
        # Codes that were only inferred to be levels are still numbers to a user who asks for them.
        return [
            c.name
            for c in self.columns
            if c.scale == "discrete" and (c.is_category or (c.is_unordered and len(c.levels) > 2))
        ]

    @property
    def summary(self) -> ReadSummary:
        """What a result says about the reading of these columns."""
        return ReadSummary(tuple(sorted((c.name, c.scale) for c in self.columns if not c.declared)))

    @cached_property
    def _place(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    def places_of(self, names: Sequence[str]) -> Indices:
        """The numbers of the named columns."""
        try:
            return np.array([self._place[name] for name in names], np.int64)
        except KeyError as error:
            raise unknown("column", error.args[0], self.names) from None


@dataclass(frozen=True, eq=False)
class Table(_Named):
    """Rows by columns, with NaN where missing and the codes 0..k-1 in a categorical column.

    `values` is read-only, as it may be the caller's. `rows_dropped` counts the rows that were
    left out, as they hold no value or by `where`. `gaps` to `set_aside` are as in `ReadSummary`.
    """

    columns: tuple[Column, ...]
    values: Floats
    has_missing: bool
    rows_dropped: int = 0
    gaps: tuple[Gap, ...] = ()
    totals_dropped: int = 0
    encoding: str | None = None
    set_aside: tuple[SetAside, ...] = ()
    groups: tuple[Floats, ...] = ()
    """(rows,) The values of each identifier that was set aside and repeats."""
    dummies: tuple[tuple[str, ...], ...] = ()
    """The columns of 0 and 1 that stand for one category."""
    derived: tuple[Derived, ...] = ()
    """The columns that follow exactly from others."""
    rows_per_observation: tuple[tuple[str, float], ...] = ()
    """For each column that is a series, how many of its rows are worth an independent one."""
    order: str | None = None
    """For rows over time, what put them in order, in words."""
    lags: int = 0
    """If its columns are `x[t]`, `x[t-1]`, …: the most steps that an edge into `[t]` may span."""
    block_rows: int = 1
    """How many consecutive rows a resample keeps together."""
    contexts: tuple[tuple[str, frozenset[str]], ...] = ()
    """Each column that is 1 in the rows of an experiment, with the variables that it sets there."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", _read_only(self.values))

    @property
    def rows(self) -> int:
        """The number of rows."""
        return len(self.values)

    @property
    def summary(self) -> ReadSummary:
        """What a result says about the reading of these columns."""
        gaps = tuple(sorted(self.gaps, key=lambda gap: (gap.column, gap.token or "")))
        facts = gaps, self.totals_dropped, self.encoding
        return ReadSummary(
            super().summary.inferred, *facts, set_aside=self.set_aside, order=self.order
        )

    def numbers(self) -> Floats:
        """`values`, except that a column whose levels are all numbers holds those numbers."""
        coded = [j for j, column in enumerate(self.columns) if _hides_numbers(column.levels)]
        if not coded:
            return self.values
        numbers = self.values.copy(order="K")
        for j in coded:
            codes = np.nan_to_num(numbers[:, j], nan=-1).astype(np.int64)
            numbers[:, j] = np.array([*self.columns[j].levels, np.nan])[codes]
        return _read_only(numbers)

    def select(self, names: Sequence[str]) -> "Table":
        """The named columns in that order, with every row."""
        if tuple(names) == self.names:
            return self
        places = self.places_of(names)
        columns, values = tuple(self.columns[j] for j in places), self.values[:, places]
        missing = self.has_missing and bool(np.isnan(values).any())
        chosen = set(names)
        gaps = tuple(gap for gap in self.gaps if gap.column in chosen)
        return replace(self, columns=columns, values=values, has_missing=missing, gaps=gaps)

    def without(self, names: Iterable[str]) -> "Table":
        """The other columns, with every row."""
        gone = set(names)
        return self.select([name for name in self.names if name not in gone]) if gone else self

    def is_complete(self, names: Sequence[str] | None = None) -> Flags:
        """Which rows have a value in each of the named columns, or in every column."""
        if not self.has_missing:
            return np.ones(self.rows, np.bool_)
        values = self.values if names is None else self.values[:, self.places_of(names)]
        return np.asarray(~np.isnan(values).any(axis=1))

    def complete_cases(self, names: Sequence[str] | None = None) -> "Table":
        """Listwise deletion: the rows of `is_complete`, with all their columns."""
        return self.where(self.is_complete(names)) if self.has_missing else self

    def where(self, kept: Flags) -> "Table":
        """The rows at which `kept` is true. The others are added to `rows_dropped`."""
        if kept.all():
            return self
        values = self.values[kept]
        return replace(
            self,
            values=values,
            has_missing=self.has_missing and bool(np.isnan(values).any()),
            rows_dropped=self.rows_dropped + self.rows - len(values),
        )


@dataclass(frozen=True, eq=False, init=False)
class Covariance(_Named):
    """A covariance or correlation matrix, and the number of rows that it was computed from.

    `matrix` is a frame or an array, of which one triangle may be missing. Its variables are
    `names`, or else the frame's columns, or else x0, x1 and so on.
    """

    matrix: Floats
    rows: int
    columns: tuple[Column, ...]
    knowledge: str | None
    """The knowledge that follows the matrix in one of Tetrad's files."""

    def __init__(
        self,
        matrix: Any,
        rows: int,
        names: Sequence[str] | None = None,
        *,
        knowledge: str | None = None,
    ) -> None:
        if not isinstance(rows, Integral) or rows < 2:
            raise UsageError(f"rows is a sample size, a whole number from 2 up, and not {rows!r}")
        square = _square(matrix)
        if names is None:
            names = getattr(matrix, "columns", None)
        names = array_names(len(square)) if names is None else checked_names(names)
        if len(names) != len(square):
            raise DataError(f"the matrix has {len(square)} columns and {len(names)} names")
        square = np.where(np.isnan(square), square.T, square)
        _check_covariance(square, names)
        object.__setattr__(self, "matrix", _read_only(square / 2 + square.T / 2))
        object.__setattr__(self, "knowledge", knowledge)
        object.__setattr__(self, "rows", int(rows))
        object.__setattr__(self, "columns", tuple(map(Column, names)))

    def select(self, names: Sequence[str]) -> "Covariance":
        """The matrix of the named variables, in that order."""
        if tuple(names) == self.names:
            return self
        places = self.places_of(names)
        return Covariance(
            self.matrix[np.ix_(places, places)], self.rows, names, knowledge=self.knowledge
        )


def array_names(columns: int) -> list[str]:
    """What the columns of an array are called."""
    return [f"x{j}" for j in range(columns)]


def checked_names(given: Sequence[object]) -> list[str]:
    """Distinct names, with accents composed as they are in a model."""
    names = [normalize("NFC", str(name)) for name in given]
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise DataError(f"more than one column is named {listing(repeated)}")
    return names


def check_width(columns: int) -> None:
    """Refuse a table that is too wide, before any work is spent on it."""
    if columns > (most := current_limits().table_columns):
        message = f"the table has {columns:,} columns, and the limit is {most:,}"
        raise limit_error("table_columns", message)


def _read_only(values: Floats) -> Floats:
    view = values.view()
    view.flags.writeable = False
    return view


def _hides_numbers(levels: tuple[Value, ...]) -> bool:
    is_numeric = not any(isinstance(level, str) for level in levels)
    return bool(levels) and is_numeric and levels != tuple(range(len(levels)))


def _square(matrix: Any) -> Floats:
    """The matrix as an array. A frame's rows that are labelled go in the order of its columns."""
    if hasattr(matrix, "loc") and set(matrix.index) == set(getattr(matrix, "columns", ())):
        matrix = matrix.loc[matrix.columns]
    try:
        square: Floats = np.asarray(matrix).astype(np.float64)
    except (TypeError, ValueError):
        raise DataError("a covariance matrix must be a frame or an array of numbers") from None
    if square.ndim != 2 or not 0 < len(square) == square.shape[1]:
        raise DataError(f"a covariance matrix is square, and this one has shape {square.shape}")
    check_width(len(square))
    return square


def _check_covariance(matrix: Floats, names: list[str]) -> None:
    def refuse(wrong: Any, fault: str) -> None:
        if wrong.any():
            i, j = divmod(int(wrong.argmax()), len(names))
            raise DataError(f"the matrix {fault} at {names[i]!r}, {names[j]!r}")

    refuse(~np.isfinite(matrix), "has a missing or infinite value")
    refuse(np.diag(matrix.diagonal() <= 0), "has a variance that is not positive")
    deviations = np.sqrt(matrix.diagonal())
    correlation = matrix / deviations / deviations[:, None]
    refuse(abs(correlation - correlation.T) > _ROUNDING, "is not symmetric")
    refuse(abs(correlation) > 1 + _ROUNDING, "implies a correlation beyond ±1")
    np.fill_diagonal(correlation, 1 + _ROUNDING * len(names) ** 0.5)
    try:
        np.linalg.cholesky(correlation)
    except np.linalg.LinAlgError:
        weights = abs(np.linalg.eigh(correlation)[1][:, 0])
        chief = sorted(names[j] for j in np.flatnonzero(weights > weights.max() / 3))
        raise DataError(
            f"the matrix is not positive semi-definite, chiefly in {listing(chief)}: no data have "
            "these covariances; look for a typing error, coarse rounding or pairwise deletion"
        ) from None
