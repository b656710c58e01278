"""Columns brought to mean 0 and a common range, so that their Gram matrix keeps its digits."""

import numpy as np

from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.jit import kernel


@kernel
def measure_columns(values: Floats, mean: Floats, spread: Floats) -> None:
    """Each column's mean and largest distance, both from its first value. They must start at 0.

    Measuring from the first row keeps a distant origin from costing digits.
    """
    rows, columns = values.shape
    share, origin = 1.0 / rows, values[0]
    for row in range(1, rows):
        source = values[row]
        for j in range(columns):
            value = source[j] - origin[j]
            mean[j] += value * share
            spread[j] = max(spread[j], abs(value))


@kernel
def standardise(
    values: Floats, order: Indices, origin: Floats, mean: Floats, scale: Floats, out: Floats
) -> None:
    """Fill `out` with the columns that `order` lists, each centred and then scaled."""
    for row in range(len(values)):
        source, target = values[row], out[row]
        for j in range(len(order)):
            target[j] = source[np.uint64(order[j])] - origin[j]
        for j in range(len(order)):
            target[j] = (target[j] - mean[j]) * scale[j]


@kernel
def rescale(matrix: Floats, scale: Floats) -> None:
    """Multiply each row and each column by its scale, in place."""
    for i in range(len(scale)):
        row = matrix[i]
        for j in range(len(scale)):
            row[j] *= scale[i] * scale[j]
