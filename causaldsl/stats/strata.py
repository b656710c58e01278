"""The strata that categorical columns make. A column holds codes 0, 1, … or flags, one per row."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causaldsl.kernels.arrays import Flags, Floats, Indices

# Up to this many possible numbers per row, counting them is faster than sorting the rows.
_COUNTED_PER_ROW = 4


def table_cells(columns: Iterable[NDArray[Any]], sizes: Iterable[int], rows: int) -> Indices:
    """Each row's place in the flattened contingency table whose shape is `sizes`."""
    cells = np.zeros(rows, np.int64)
    for codes, size in zip(columns, sizes, strict=True):
        cells *= size
        cells += codes
    return cells


def number_strata(columns: Iterable[NDArray[Any]], rows: int) -> Indices:
    """Each row's stratum. Those that occur are numbered 0, 1, … in lexicographic order.

    Any number of columns may be given: no contingency table is formed.
    """
    strata, bound = np.zeros(rows, np.int64), 1
    for codes in columns:
        size = int(codes.max(initial=0)) + 1
        if bound * size > _COUNTED_PER_ROW * rows:
            strata = _without_gaps(strata, bound)
            bound = int(strata.max(initial=0)) + 1
        strata *= size
        strata += codes
        bound *= size
    return _without_gaps(strata, bound)


def _without_gaps(numbers: Indices, bound: int) -> Indices:
    """Numbers below `bound`, each replaced by its rank among those that occur."""
    if bound > _COUNTED_PER_ROW * len(numbers):
        return np.unique(numbers, return_inverse=True)[1]
    occurs = np.bincount(numbers) > 0
    return numbers if occurs.all() else (occurs.cumsum() - 1)[numbers]


def first_rows(strata: Indices) -> Indices:
    """The first row of each stratum, as `number_strata` numbers them."""
    first = np.full(strata.max(initial=-1) + 1, len(strata))
    np.minimum.at(first, strata, np.arange(len(strata)))
    return first


def varies_within(groups: Indices, codes: Indices) -> Flags:
    """For each group, whether its rows have more than one of the codes."""
    pairs = number_strata([groups, codes], len(groups))
    return np.bincount(groups[first_rows(pairs)]) > 1


def stratum_means(strata: Indices, values: Floats, weights: Floats) -> Floats:
    """The weighted mean of the values in each stratum; 0 in a stratum without weight."""
    totals = np.bincount(strata, weights)
    return np.asarray(np.bincount(strata, weights * values) / np.where(totals > 0, totals, 1))


def thinned(rows: Indices, most: int) -> Indices:
    """At most so many of the rows, by golden-ratio steps, which no order of rows follows."""
    if len(rows) <= most:
        return rows
    shares = np.arange(most) * (1 + np.sqrt(5)) / 2 % 1
    return np.take(rows, np.sort((shares * len(rows)).astype(np.int64)))
