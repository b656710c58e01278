"""Conditional probability tables by counting."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from scipy.special import ndtri

from causaldsl.data.table import Table
from causaldsl.errors import DataError
from causaldsl.fitting.completions import family_counts
from causaldsl.fitting.result import ParameterEstimate, rounded
from causaldsl.ir.formulas import Value
from causaldsl.ir.indices import shown_name
from causaldsl.ir.mechanisms import ProbabilityTable
from causaldsl.kernels.arrays import Floats
from causaldsl.language.formula_printer import print_value
from causaldsl.limits import current_limits, limit_error


class CountedTable:
    """P(variable | parents) by maximum likelihood: p = n(level, stratum) / n(stratum).

    Its variance is p(1 − p) / n(stratum). Only the rows that have all of these columns are counted.
    """

    def __init__(self, data: Table, variable: str, parents: Sequence[str]) -> None:
        family = data.select([*parents, variable])
        entries = math.prod(len(column.levels) for column in family.columns)
        if entries > (most := current_limits().fit_table_entries):
            message = f"the table of {variable!r} would have over {most:,} entries"
            raise limit_error("fit_table_entries", message)
        *axes, self._levels = (column.levels for column in family.columns)
        self._variable, self._parents, self._settings = variable, parents, list(product(*axes))
        counts = family_counts(family)
        self._totals = counts.sum(axis=1, keepdims=True)
        if not self._totals.all():
            stratum = self._stratum(self._settings[self._totals.argmin()])
            which = "no row with a value of it" if family.has_missing else "no row"
            raise DataError(f"cannot count the table of {variable!r}: {which} has {stratum}")
        self._shares = counts / self._totals
        self._variances = self._shares * (1 - self._shares) / self._totals

    def revise(self, shares: Floats, variances: Floats) -> None:
        """Take these estimates, from all rows, in place of the counted ones."""
        self._shares = np.round(shares, 12).reshape(self._shares.shape)
        self._variances = variances.reshape(self._shares.shape)

    def _stratum(self, setting: Sequence[Value]) -> str:
        return ", ".join(map(_event, self._parents, setting))

    def mechanism(self) -> ProbabilityTable:
        """The table, for the model."""
        rows = (tuple(map(rounded, row)) for row in self._shares.tolist())
        settings = tuple(zip(self._settings, rows, strict=True))
        return ProbabilityTable(self._variable, tuple(self._parents), settings)

    def fitted(self, level: float) -> Iterator[ParameterEstimate]:
        """Each entry, with Wilson's (1927) interval at the effective size p(1 − p) / variance."""
        shares, z = self._shares, float(ndtri((1 + level) / 2))
        # At 0 and 1 the binomial formula would claim certainty.
        errors = np.sqrt(np.where((shares > 0) & (shares < 1), self._variances, 0))
        rows = np.broadcast_to(self._totals, shares.shape).copy()
        np.divide(shares * (1 - shares), errors**2, out=rows, where=errors > 0)
        centre = (rows * shares + z * z / 2) / (rows + z * z)
        half = z * np.sqrt(rows * shares * (1 - shares) + z * z / 4) / (rows + z * z)
        ends = np.clip([centre - half, centre + half], 0, 1)
        entries = np.stack([shares, errors, *ends], axis=-1).tolist()
        for setting, row in zip(self._settings, entries, strict=True):
            given = f" | {self._stratum(setting)}" if setting else ""
            for value, (share, error, low, high) in zip(self._levels, row, strict=True):
                name = f"P({_event(self._variable, value)}{given})"
                yield ParameterEstimate(name, share, error or None, interval=(low, high))


def _event(variable: str, level: Value) -> str:
    return f"{shown_name(variable)} = {print_value(level)}"
