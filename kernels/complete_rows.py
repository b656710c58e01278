"""One test's numerical work on the rows where none of its columns is missing."""

import math

from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.jit import kernel
from causaldsl.kernels.partial_correlation import DETERMINED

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
    origin, spread, total = column[0], 0.0, 0.0
    for i in range(len(column)):
        column[i] -= origin
        spread = max(spread, abs(column[i]))
    scale = 1.0 / max(spread, _TINY)
    for i in range(len(column)):
        column[i] *= scale
        total += column[i]
    for i in range(len(column)):
        column[i] -= total / len(column)
    # Twice the bound for refusing a column, so that no rounding lets a refused one through.
    return spread > 2 * max(abs(origin) * _ROUNDING, _TINY)


@kernel
def complete_correlation(
    values: Floats, places: Indices, columns: Floats, moments: Floats
) -> tuple[float, int]:
    """The partial correlation of the first two `places` given the rest, and the rows it uses.

    It is NaN if a column is constant on those rows, or a linear function of later conditions.
    `columns` and `moments` are scratch, of shapes (places, rows) and (places, places).
    """
    rows = gather(values, places, columns)
    for j in range(len(places)):
        column = columns[j, :rows]
        if rows == 0 or not centre(column):
            return math.nan, rows
        _normalise(column, _dot(column, column))
        for k in range(j + 1):
            moments[j, k] = _dot(column, columns[k, :rows])
    for last in range(len(places) - 1, 1, -1):
        for j in range(last):
            slope = moments[last, j] / moments[last, last]
            for k in range(j + 1):
                moments[j, k] -= slope * moments[last, k]
            if moments[j, j] < DETERMINED:
                return math.nan, rows
    return max(-1.0, min(1.0, moments[1, 0] / math.sqrt(moments[0, 0] * moments[1, 1]))), rows


@kernel
def orthonormalise(block: Floats, basis: Floats) -> int:
    """Start `block` with orthonormal rows for what it adds to those of `basis`. Counts them."""
    count = 0
    for j in range(len(block)):
        row = block[count]
        for i in range(len(row)):
            row[i] = block[j, i]
        whole = _dot(row, row)
        _project_out(row, basis)
        _project_out(row, block[:count])
        left = _dot(row, row)
        if left > DETERMINED * whole:
            _normalise(row, left)
            count += 1
    return count


@kernel
def _project_out(row: Floats, basis: Floats) -> None:
    for k in range(len(basis)):
        direction = basis[k]
        weight = _dot(row, direction)
        for i in range(len(row)):
            row[i] -= weight * direction[i]


@kernel
def _normalise(row: Floats, square: float) -> None:
    scale = 1.0 / math.sqrt(square)
    for i in range(len(row)):
        row[i] *= scale


@kernel
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total
