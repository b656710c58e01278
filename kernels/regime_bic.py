"""The Gaussian BIC of rows that are pooled from experiments, for `local_scores`.

A regime is a setting of all the context variables. A child is scored only in the regimes that do
not set it (Hauser and Bühlmann 2012). The contexts among its parents split those into cells, where
its mechanism may differ (Mooij, Magliacane and Claassen 2020). It costs the lesser of

    n ln(RSS / n) + penalty · (s + c − 1)                           if only intercepts differ,
    Σ n_k ln(RSS_k / n_k) + penalty · (s + (c − 1)(1 + h + s / 2))  if each cell has its own line,

for c cells, and s columns of the other parents. Heavy tails make a variance h times less certain
than a normal one. A child of d columns has a determinant for RSS / n, and pays d times. Each count
is multiplied by the inflation, as in `gaussian_bic`.
"""

import math
from typing import NamedTuple

import numpy as np

from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.kernels.jit import kernel
from causaldsl.kernels.linear_algebra import cholesky
from causaldsl.kernels.set_scores import ScoreCache, insert_in_order, recall, remember

_LEAST_VARIANCE = 1e-9  # A variable that an experiment holds at one value has a finite cost.
_SPARE_ROWS = 10
_IDLE_CONTEXT = 1e-5  # Of a parent: one that splits no cell must cost more than rounding.


class RegimeFits(NamedTuple):
    """The moments of r regimes, and one thread's scratch. The cache has 2p numbers.

    Attributes:
        moments: (r + t, w + 1, w + 1) Sums of products of the standardised columns and, last, of 1.
        totals: (p,) The place there of the sum over the regimes in which each variable is not set.
        firsts: (p + 1,) Where each variable's columns begin.
        widths: (p,) How many of them it is as a child.
        is_context: (p,)
        is_on: (p, r) Where each context is 1.
        is_free: (p, r) Where each variable is not set.
        tails: (p,) h.
    """

    cache: ScoreCache
    moments: Floats
    totals: Indices
    firsts: Indices
    widths: Indices
    is_context: Flags
    is_on: Flags
    is_free: Flags
    tails: Floats
    inflation: Floats
    penalty: float
    cell_penalty: float
    members: Indices
    cells: Indices
    scatter: Floats
    pooled: Floats
    rest: Floats


@kernel
def regime_cost(fits: RegimeFits, slot: int, child: int, parents: Indices, size: int) -> float:
    """The cost of the child with the first `size` parents, cached."""
    numbers, entries = fits.cache
    bucket, key = numbers[len(fits.is_context) + child, 0], numbers[len(fits.is_context) + child, 1]
    for j in range(size):
        bucket, key = bucket ^ numbers[parents[j], 0], key ^ numbers[parents[j], 1]
    cost = recall(entries, bucket, key)
    if math.isnan(cost):
        cost = _cost(fits, child, parents[:size])
        remember(entries, bucket, key, cost)
    return cost


@kernel
def _cost(fits: RegimeFits, child: int, parents: Indices) -> float:
    slopes, weight = _list_family(fits, child, parents)
    members, cells, pooled, rest = fits.members, fits.cells, fits.pooled, fits.rest
    width, total = slopes + fits.widths[child], fits.moments[fits.totals[child]]
    for a in range(width + 1):
        for b in range(a + 1):
            pooled[a, b], rest[a, b] = 0.0, total[members[a], members[b]]
    rows, apart, others = rest[width, width], 0.0, -1
    for regime in range(len(cells) + 1):  # The cell of no context is what the others leave.
        scatter = rest
        if regime < len(cells):
            if cells[regime] == 0:
                continue
            _take_cell(fits, regime, width)
            scatter = fits.scatter
        own = scatter[width, width]
        if own < 0.5:
            continue
        for a in range(width):
            for b in range(a + 1):
                scatter[a, b] -= scatter[width, a] * scatter[width, b] / own
                pooled[a, b] += scatter[a, b]
        is_fitted = slopes + _SPARE_ROWS <= own < rows - 0.5
        apart += _deviance(scatter, slopes, width, own) if is_fitted else np.inf
        others += 1
    scale = fits.inflation[child] * fits.widths[child]
    apart += scale * others * (fits.cell_penalty * fits.tails[child] + fits.penalty * weight / 2)
    deviance = min(_deviance(pooled, slopes, width, rows), apart)
    return float(deviance + scale * (fits.cell_penalty * others + fits.penalty * weight))


@kernel
def _list_family(fits: RegimeFits, child: int, parents: Indices) -> tuple[int, float]:
    """Set each regime's cell, as a hash, and list the columns of the parents, the child and 1.

    Returns the number of the parents' columns, and that with their inflation.
    """
    members, cells, slopes, weight = fits.members, fits.cells, 0, 0.0
    for regime in range(len(cells)):
        cells[regime] = 0
    for parent in parents:
        if fits.is_context[parent]:
            weight += _IDLE_CONTEXT
            for regime in range(len(cells)):
                if fits.is_on[parent, regime] and fits.is_free[child, regime]:
                    cells[regime] ^= fits.cache.numbers[parent, 1]
        else:
            for column in range(fits.firsts[parent], fits.firsts[parent + 1]):
                insert_in_order(members, slopes, column)
                slopes, weight = slopes + 1, weight + fits.inflation[parent]
    for a in range(fits.widths[child]):
        members[slopes + a] = fits.firsts[child] + a
    members[slopes + fits.widths[child]] = fits.firsts[-1]
    return slopes, weight


@kernel
def _take_cell(fits: RegimeFits, first: int, width: int) -> None:
    """Move the `first` regime's cell out of `cells`, and its moments from `rest` to `scatter`."""
    members, scatter, cell = fits.members, fits.scatter, fits.cells[first]
    for regime in range(first, len(fits.cells)):
        if fits.cells[regime] == cell:
            fits.cells[regime], moments = 0, fits.moments[regime]
            for a in range(width + 1):
                for b in range(a + 1):
                    moment = moments[members[a], members[b]]
                    scatter[a, b] = moment + (scatter[a, b] if regime > first else 0.0)
                    fits.rest[a, b] -= moment


@kernel
def _deviance(scatter: Floats, slopes: int, width: int, rows: float) -> float:
    """n ln det(RSS / n) of the columns from `slopes` on, given those before. It overwrites them."""
    for a in range(width):
        scatter[a, a] += rows * _LEAST_VARIANCE
    if cholesky(scatter, width, 0.0) < width:
        return np.inf
    total = 0.0
    for a in range(slopes, width):
        total += math.log(scatter[a, a] ** 2 / rows)
    return rows * total
