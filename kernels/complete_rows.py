"""Test-wise deletion: one test's work on the rows in which none of its variables is missing."""

import math

from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.jit import kernel
from causaldsl.kernels.linear_algebra import cholesky, dot, normalise
from causaldsl.kernels.tolerances import DETERMINED

_ROUNDING, _TINY = 2.0**-50, 1e-300


@kernel
def gather_complete(values: Floats, variables: Indices, out: Floats) -> int:
    """Copy the complete rows of `values[:, variables]` to the start of `out`, transposed.

    `values` is (n, p) with NaN where missing, and `out` is (len(variables), n). Returns the number
    of complete rows.
    """
    count = 0
    for row in range(len(values)):
        complete = True
        for j in range(len(variables)):
            value = values[row, variables[j]]
            out[j, count] = value
            complete &= not math.isnan(value)
        count += complete
    return count


@kernel
def centre_column(column: Floats) -> bool:
    """Bring a column to mean 0 and a range near 1. Returns whether it varies beyond rounding."""
    origin, max_deviation, mean = column[0], 0.0, 0.0
    for i in range(len(column)):
        column[i] -= origin
        max_deviation = max(max_deviation, abs(column[i]))
    scale = 1.0 / max(max_deviation, _TINY)
    for i in range(len(column)):
        column[i] *= scale
        mean += column[i] / len(column)
    for i in range(len(column)):
        column[i] -= mean
    # Twice the bound for refusing a column, so that no rounding lets a refused one through.
    return max_deviation > 2 * max(abs(origin) * _ROUNDING, _TINY)


@kernel
def complete_partial_correlation(columns: Floats, rows: int, moments: Floats) -> float:
    """The sample partial correlation ρ(X, Y | Z), where `columns[:, :rows]` holds X, Y and then Z.

    With L the Cholesky factor of the correlations in the order (Z, Y, X), it is
    L[X, Y] / √(1 − Σ_z L[X, z]²). It is NaN if a column is constant, or a linear function of
    conditions. `columns` (k, n) is overwritten, and `moments` (k, k) is scratch.
    """
    last = len(columns) - 1
    for j in range(last + 1):  # Backwards, so that the factor ends with the pair.
        column = columns[last - j, :rows]
        if rows == 0 or not centre_column(column):
            return math.nan
        normalise(column, dot(column, column))
        for k in range(j + 1):
            moments[j, k] = dot(column, columns[last - k])
    return _of_the_last_two(moments, last)


@kernel
def partial_correlations(
    correlation: Floats, variables: Indices, starts: Indices, moments: Floats, out: Floats
) -> None:
    """`out[i]` = ρ(X, Y | Z), where `variables[starts[i]:starts[i + 1]]` holds Z and then Y and X.

    `correlation` is (p, p), and `moments` is scratch for the largest. NaN is as above.
    """
    for i in range(len(out)):
        own = variables[starts[i] : starts[i + 1]]
        for j in range(len(own)):
            for k in range(j + 1):
                moments[j, k] = correlation[own[j], own[k]]
        out[i] = _of_the_last_two(moments, len(own) - 1)


@kernel
def _of_the_last_two(correlations: Floats, last: int) -> float:
    if cholesky(correlations, last + 1, DETERMINED) < last:
        return math.nan
    explained = correlations[last, : last - 1]
    residual_variance = 1.0 - dot(explained, explained)
    if residual_variance < DETERMINED:
        return math.nan
    return max(-1.0, min(1.0, correlations[last, last - 1] / math.sqrt(residual_variance)))
