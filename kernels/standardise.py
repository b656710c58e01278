"""Columns brought to mean 0 and length 1, so that their Gram matrix is the correlation matrix."""

import math

from causaldsl.kernels.arrays import Floats
from causaldsl.kernels.jit import kernel


@kernel
def standardise(values: Floats, spread: Floats, mean: Floats, squares: Floats) -> None:
    """Standardise the columns of `values` in place. The other arrays must hold zeros.

    `spread` receives each column's largest distance from its first value. Where that is zero or
    infinite, the column is left with no meaning.
    """
    rows, columns = values.shape
    share = 1.0 / rows
    # Measuring from the first row keeps a distant origin from costing digits.
    for row in range(1, rows):
        for j in range(columns):
            value = values[row, j] - values[0, j]
            values[row, j] = value
            mean[j] += value * share
            spread[j] = max(spread[j], abs(value))
    for j in range(columns):
        values[0, j] = 0.0
    # Dividing by the spread first keeps the squares in range, whatever the units.
    for row in range(rows):
        for j in range(columns):
            value = (values[row, j] - mean[j]) / spread[j]
            values[row, j] = value
            squares[j] += value * value
    for j in range(columns):
        squares[j] = 1.0 / math.sqrt(squares[j])
    for row in range(rows):
        for j in range(columns):
            values[row, j] *= squares[j]
