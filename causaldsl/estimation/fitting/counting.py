"""Conditional probability tables by counting."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from causaldsl.errors import DataError, LimitError
from causaldsl.estimation.fitting.result import Fitted, rounded
from causaldsl.ir.formulas import Value
from causaldsl.ir.mechanisms import ProbabilityTable
from causaldsl.language.formula_printer import print_value
from causaldsl.language.names import print_name
from causaldsl.tables.table import Table

_MOST_ENTRIES = 1_000_000


def count_table(
    data: Table, variable: str, parents: Sequence[str]
) -> tuple[ProbabilityTable, list[Fitted]]:
    """The shares of each level in each stratum of the parents, from complete rows."""
    family = data.select([*parents, variable])
    *axes, levels = (column.levels for column in family.columns)
    shape = [len(column.levels) for column in family.columns]
    if math.prod(shape) > _MOST_ENTRIES:
        raise LimitError(f"the table of {variable!r} would have over {_MOST_ENTRIES:,} entries")
    cells = np.ravel_multi_index(tuple(family.values.T.astype(np.int64)), shape)
    counts = np.bincount(cells, minlength=math.prod(shape)).reshape(-1, len(levels)).tolist()
    rows, fitted = [], list[Fitted]()
    for setting, row in zip(product(*axes), counts, strict=True):
        stratum = ", ".join(map(_event, parents, setting))
        if not any(row):
            raise DataError(f"cannot count the table of {variable!r}: no row has {stratum}")
        rows.append((setting, tuple(rounded(count / sum(row)) for count in row)))
        fitted += _shares(variable, levels, stratum, row)
    return ProbabilityTable(variable, tuple(parents), tuple(rows)), fitted


def _shares(y: str, levels: Sequence[Value], stratum: str, counts: list[int]) -> Iterator[Fitted]:
    total = sum(counts)
    for level, count in zip(levels, counts, strict=True):
        share = count / total
        # At 0 and 1 the binomial formula would claim certainty.
        error = math.sqrt(share * (1 - share) / total) or None
        yield Fitted(f"P({_event(y, level)}{' | ' * bool(stratum)}{stratum})", share, error)


def _event(variable: str, level: Value) -> str:
    return f"{print_name(variable)} = {print_value(level)}"
