"""One test's numerical work on the rows where none of its columns is missing."""

import math

from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.cholesky import add_multiple, dot, factorise
from causaldsl.kernels.jit import kernel
from causaldsl.kernels.tolerances import DETERMINED

_ROUNDING, _TINY = 2.0**-50, 1e-300


@kernel
def gather(values: Floats, places: Indices, out: Floats) -> int:
    """Start each row of `out` with a column at `places`, less the incomplete rows. Counts them."""
    count = 0
    for row in range(len(values)):
        complete = True
        for j in range(len(places)):
            value = values[row, places[j]]
            out[j, count] = value
            complete &= not math.isnan(value)
        count += complete
    return count


@kernel
def centre(column: Floats) -> bool:
    """Bring a column to mean 0 and a range near 1. Returns whether it varies beyond rounding."""
    origin, spread, mean = column[0], 0.0, 0.0
    for i in range(len(column)):
        column[i] -= origin
        spread = max(spread, abs(column[i]))
    scale = 1.0 / max(spread, _TINY)
    for i in range(len(column)):
        column[i] *= scale
        mean += column[i] / len(column)
    for i in range(len(column)):
        column[i] -= mean
    # Twice the bound for refusing a column, so that no rounding lets a refused one through.
    return spread > 2 * max(abs(origin) * _ROUNDING, _TINY)


@kernel
def correlate(columns: Floats, rows: int, moments: Floats) -> float:
    """The partial correlation of the first two `columns` given the rest, over their first `rows`.

    It is NaN if a column is constant there, or a linear function of later conditions.
    `columns` is overwritten, and `moments` is square scratch with a row for each.
    """
    last = len(columns) - 1
    for j in range(last + 1):  # Backwards, so that the factor ends with the pair.
        column = columns[last - j, :rows]
        if rows == 0 or not centre(column):
            return math.nan
        _normalise(column, dot(column, column))
        for k in range(j + 1):
            moments[j, k] = dot(column, columns[last - k])
    if factorise(moments, last + 1, DETERMINED) < last:
        return math.nan
    explained = moments[last, : last - 1]
    left = 1.0 - dot(explained, explained)
    if left < DETERMINED:
        return math.nan
    return max(-1.0, min(1.0, moments[last, last - 1] / math.sqrt(left)))


@kernel
def orthonormalise(block: Floats, starts: Indices, basis: Floats) -> int:
    """Start `block` with orthonormal rows for what it adds to a span. Counts them.

    The span is that of the orthonormal `basis`, and of a constant on each stretch between `starts`.
    """
    count = 0
    for j in range(len(block)):
        row, source = block[count], block[j]
        if count < j:
            for i in range(len(row)):
                row[i] = source[i]
        whole = dot(row, row)
        _centre_stretches(row, starts)
        _project_out(row, basis)
        _project_out(row, block[:count])
        left = dot(row, row)
        if left > DETERMINED * whole:
            _normalise(row, left)
            count += 1
    return count


@kernel
def unexplained(row: Floats, starts: Indices, basis: Floats) -> float:
    """The squared distance of `row`, which is overwritten, from such a span."""
    _centre_stretches(row, starts)
    _project_out(row, basis)
    return dot(row, row)


@kernel
def total(values: Floats) -> float:
    """The sum of `values`."""
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@kernel
def _centre_stretches(row: Floats, starts: Indices) -> None:
    for group in range(len(starts) - 1):
        stretch = row[starts[group] : starts[group + 1]]
        mean = total(stretch) / len(stretch)
        for i in range(len(stretch)):
            stretch[i] -= mean


@kernel
def _project_out(row: Floats, basis: Floats) -> None:
    for k in range(len(basis)):
        add_multiple(row, -dot(row, basis[k]), basis[k])


@kernel
def _normalise(row: Floats, square: float) -> None:
    scale = 1.0 / math.sqrt(square)
    for i in range(len(row)):
        row[i] *= scale
