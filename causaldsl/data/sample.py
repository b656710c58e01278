"""The rows of one declared source, as an estimator reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from causaldsl.data.sources import source_of_term
from causaldsl.data.summary import ReadSummary
from causaldsl.data.table import Column, Table
from causaldsl.errors import DataError
from causaldsl.identification.estimands.terms import Term
from causaldsl.ir.arrays import Coded, evaluate_columns
from causaldsl.ir.evaluation import UndefinedError, UnspecifiedError, errors_about
from causaldsl.ir.formulas import Formula, Value, variables_in
from causaldsl.ir.indices import series_of, shown_name
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing, print_name
from causaldsl.ir.queries import Query
from causaldsl.ir.sources import Source
from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.language.printer import print_query


class GapWeighting(Protocol):
    """How the complete rows of a table were weighted to stand for those with gaps too.

    The weights are estimated from all rows, so the sampling error of a result is one of all rows.
    """

    @property
    def everyone(self) -> "Sample":
        """All rows, with their own weights and clusters."""

    @property
    def assumption(self) -> str:
        """What the weights rest on, in words."""

    @property
    def unsupported(self) -> float:
        """The share of the rows that have no complete ones like them."""

    def extend(self, influence: Floats) -> tuple[Floats, Floats]:
        """From (complete rows, k) influence values, (k,) corrections and (all rows, k) ones."""

    def reweighted(self, multipliers: Floats) -> Floats:
        """(draws, complete rows) weights, from (draws, all rows) bootstrap multipliers."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows that have every value that is read in them. Selection nodes have no column.

    Where a row lacks a value that nothing reads there, it has another row's, which has no effect.

    Attributes:
        table: The columns, in the order of the user's table, which saves a copy.
        weights: (rows,) sampling weights, positive with mean 1. All are 1 unless `is_weighted`.
        clusters: (rows,) the number of each row's cluster, from 0.
        multiplicity: (rows,) how many identical units each row stands for, if frequencies are too
            large to write out. It is part of `weights` already.
        gaps: Set if `weights` make these rows stand for others that have gaps.
        rows_dropped: How many rows of the user's table are not here.
        subgroup: The condition that chose these rows from the source's, for messages.
    """

    model: Model
    source: Source
    table: Table
    weights: Floats
    is_weighted: bool = False
    clusters: Indices | None = None
    rows_dropped: int = 0
    reading: ReadSummary = field(default_factory=ReadSummary)
    subgroup: str = ""
    multiplicity: Floats | None = None
    gaps: GapWeighting | None = None

    @property
    def rows(self) -> int:
        """The number of rows."""
        return self.table.rows

    @property
    def everyone(self) -> "Sample":
        """The rows whose sampling error counts: these, and those with gaps that they stand for."""
        return self if self.gaps is None else self.gaps.everyone

    @property
    def size(self) -> int:
        """The number of units: the rows, or the sum of their frequencies."""
        return self.rows if self.multiplicity is None else round(self.multiplicity.sum())

    def column(self, name: str) -> Column:
        """A column's kind and levels."""
        return self.table.columns[int(self.table.places_of([name])[0])]

    def levels(self, name: str) -> tuple[Value, ...]:
        """A column's levels in the order of their codes; none if it is continuous."""
        return self.column(name).levels

    def values(self, name: str) -> Floats:
        """A continuous column's numbers, or a categorical one's codes."""
        return self.table.values[:, self.table.places_of([name])[0]]

    def codes(self, name: str) -> Indices:
        """The number of each row's level."""
        return self.values(name).astype(np.int64)

    def coded(self, name: str) -> Coded:
        """A column's values with its levels, as formulas take it."""
        return Coded(self.values(name), self.levels(name))

    def numbers(self, name: str) -> Floats:
        """A column's numbers, or its codes if its levels are labels."""
        column = self.coded(name)
        return np.asarray(column.values if column.has_labels else column.decoded())

    def refuse_number_for_label(self, name: str, value: Value) -> None:
        """A number asked of a column of labels is a mismatch of codings, and no lack of overlap."""
        levels, own = self.levels(name), print_name(series_of(name))
        if levels and all(isinstance(v, str) for v in levels) and not isinstance(value, str):
            raise DataError(
                f"the query has {shown_name(name)} = {value}, and that column has the labels "
                f"{listing(levels)}; add the line `discrete {own}` and write one of those or, if "
                f"they are no and yes or the file keeps 0 and 1 behind them, add `binary {own}`"
            )

    def code_of(self, name: str, value: Value) -> int:
        """The code of one level; an error if the column has no such level."""
        if value not in (levels := self.levels(name)):
            self.refuse_number_for_label(name, value)
            raise DataError(
                f"positivity fails: no row has {print_stratum({name: value})}; its values are "
                f"{listing(levels)} (if it is a quantity, declare `continuous {print_name(name)}`)"
            )
        return levels.index(value)

    def matching(self, stratum: Mapping[str, Value]) -> Flags:
        """Which rows have all these levels."""
        found = np.ones(self.rows, np.bool_)
        for name, value in stratum.items():
            found &= self.values(name) == self.code_of(name, value)
        return found

    def evaluate(self, formula: Formula, at: Mapping[str, Value] | None = None) -> Floats:
        """The formula in each row, ignoring subscripts, and with the values `at` put in."""
        columns = {
            name: Coded.fixed(at[name], self.model.kind_of.get(name))
            if at and name in at
            else self.coded(name)
            for name in variables_in(formula)
        }
        return np.broadcast_to(evaluate(self.model, formula, columns), self.rows)

    def weighted(self, values: Floats) -> Floats:
        """The values times the sampling weights."""
        return self.weights * values if self.is_weighted else values

    def mean(self, values: Floats) -> float:
        """The weighted mean of one value for each row."""
        return float(self.weights @ values) / self.rows

    def where(self, rows: Flags | Indices, subgroup: str = "") -> "Sample":
        """Some of the rows, with their weights scaled to mean 1 and taken as known."""
        weights = self.weights[rows]
        return replace(
            self,
            table=replace(self.table, values=self.table.values[rows]),
            weights=weights / weights.mean(),
            clusters=None if self.clusters is None else self.clusters[rows],
            subgroup=subgroup or self.subgroup,
            multiplicity=None if self.multiplicity is None else self.multiplicity[rows],
            gaps=None,
        )

    def describe(self, stratum: Mapping[str, Value]) -> str:
        """These values of some variables within the subgroup, for a message."""
        return print_stratum(stratum) + (f" where {self.subgroup}" if self.subgroup else "")


def sample_for(term: Term, samples: Sequence[Sample]) -> Sample:
    """The sample that a term of an estimand is read from."""
    source = source_of_term(samples[0].model, term)
    return next(sample for sample in samples if sample.source == source)


def evaluate(model: Model, formula: Formula, columns: Mapping[str, Coded]) -> Floats:
    """The formula on columns of data. Where it has no value, the error names it."""
    try:
        return np.asarray(evaluate_columns(model, formula, columns))
    except UnspecifiedError:
        with errors_about(print_query(Query(formula))):
            raise
    except UndefinedError as error:
        raise DataError(f"in these data, {print_query(Query(formula))} {error.reason}") from None


def print_stratum(stratum: Mapping[str, Value]) -> str:
    """Some variables at their values, for a message."""
    return ", ".join(f"{name} = {stratum[name]}" for name in sorted(stratum))
