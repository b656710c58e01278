"""Series that depend on their own past: noise that must not, and counters and weekdays that do."""

import math

import numpy as np

from causaldsl.data.serial import autocorrelations
from causaldsl.data.table import Table
from causaldsl.graphs.reach import reachable
from causaldsl.ir.formulas import Arithmetic, Conditional, Constant, Formula, Variable, equals
from causaldsl.ir.indices import lagged, series_of
from causaldsl.ir.mechanisms import Equation
from causaldsl.kernels.arrays import Floats

_MOST_LAGS, _NOTABLE, _CLEAR = 40, 0.2, 4.5  # An autocorrelation, and its standard errors.
_IN_TURN, _FEWEST_LEVELS = 0.9, 4  # The share of rows that follow in turn; others follow a gap.


def lag_of_memory(errors: Floats) -> int:
    """The lag of the strongest autocorrelation of consecutive residuals; 0 if it is slight."""
    sizes = abs(autocorrelations(errors)[1 : min(_MOST_LAGS, len(errors) // 4) + 1])
    is_clear = sizes.max() > max(_NOTABLE, _CLEAR / math.sqrt(len(errors)))
    return 1 + int(sizes.argmax()) if is_clear else 0


def within_strata(family: Table) -> Floats:
    """(rows,) the first column's codes, less their mean among the rows that agree on the others."""
    codes, strata = (
        family.values[:, 0],
        np.unique(family.values[:, 1:], axis=0, return_inverse=True)[1],
    )
    return np.asarray(codes - (np.bincount(strata, codes) / np.bincount(strata))[strata])


def recurrence(series: Table) -> tuple[Equation, Equation] | None:
    """The equation and the start of one column that counts the steps or goes round its levels."""
    [column], stem = series.columns, series_of(series.names[0])
    found = (_going_round if column.levels else _counting)(series, Variable(lagged(stem, 1)))
    return found and (Equation(column.name, found[0]), Equation(f"{stem}[0]", found[1]))


def _counting(series: Table, last: Variable) -> tuple[Formula, Constant] | None:
    """Some steps may be absent."""
    values = series.values[:, 0]
    step = float(f"{np.median(changes := np.diff(values)):.10g}")
    if not step or not np.allclose(changes / step, np.maximum(np.round(changes / step), 1)):
        return None
    if np.mean(np.isclose(changes / step, 1)) < _IN_TURN:
        return None
    return Arithmetic((last, Constant(step)), ("+",)), Constant(float(values[0]))


def _going_round(series: Table, last: Variable) -> tuple[Formula, Constant] | None:
    codes, levels = series.values[:, 0].astype(np.int64), series.columns[0].levels
    counts = np.zeros((len(levels), len(levels)))
    np.add.at(counts, (codes[:-1], codes[1:]), 1)
    following = counts.argmax(axis=1)
    cycle = reachable([0], lambda code: [int(following[code])])
    is_round = len(cycle) == len(set(following)) == len(levels) >= _FEWEST_LEVELS
    if not is_round or counts.max(axis=1).sum() < _IN_TURN * counts.sum():
        return None
    formula: Formula = Constant(levels[following[0]])
    for level, code in zip(levels[1:], following[1:], strict=True):
        formula = Conditional(equals(last, level), Constant(levels[code]), formula)
    return formula, Constant(levels[codes[0]])
