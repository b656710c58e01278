"""Scores for `local_scores` of the form cost(y | S) = c(S ∪ {y}) − c(S), with a cache of c.

These are the discrete BIC, BDeu, and the degenerate and the conditional Gaussian BIC. Markov
equivalent DAGs cost the same by construction, and one cached set serves as a family and as a parent
set.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from causaldsl.kernels.arrays import Codes, Floats, Indices
from causaldsl.kernels.contingency import DENSE, BitColumns, RowSets, count_rows, split_rows
from causaldsl.kernels.jit import by_tag, kernel
from causaldsl.kernels.linear_algebra import cholesky, fill

_ENTRIES_PER_PAIR, _ENTRY_BITS = 256, 22
_TINY = 1e-100
_LEAST_VARIANCE = 1e-6  # A number that is constant in each cell still has a finite cost.


class ScoreCache(NamedTuple):
    """A direct-mapped table of c(set), addressed by Zobrist hashing.

    A set's bucket and its key are each the xor of its members' random `numbers` (p, 2). Threads
    share the table without a lock: a row of `entries` is a value's bits and those bits xor the key,
    so one that is torn matches no key.
    """

    numbers: Indices
    entries: Indices


class DiscreteFits(NamedTuple):
    """The discrete BIC or BDeu: categorical columns, and one thread's scratch space."""

    cache: ScoreCache
    members: Indices
    data: BitColumns
    scratch: RowSets
    rows: int
    prior_rows: float
    """BDeu's equivalent sample size, or 0 for the BIC."""
    parameter_penalty: float
    edge_penalty: float
    inflation: Floats
    """(p,) w, as in `gaussian_bic`. Each degree of freedom of an edge costs (w w′ − 1) ln n."""


class DegenerateGaussianFits(NamedTuple):
    """The degenerate Gaussian BIC (Andrews, Ramsey and Cooper 2019), with one thread's scratch.

    Variable v stands as the columns `firsts[v]:firsts[v + 1]` of `correlation`.
    """

    cache: ScoreCache
    members: Indices
    correlation: Floats
    firsts: Indices
    sizes: Floats
    """(p,) An edge costs `penalty` times the product of these at its ends."""
    columns: Indices
    factor: Floats
    rows: int
    penalty: float


class ConditionalGaussianFits(NamedTuple):
    """BDeu for the categorical members of a set, and a normal distribution in each of their cells.

    The cells differ in their means and share a covariance (Lauritzen and Wermuth 1989).
    """

    cache: ScoreCache
    members: Indices
    discrete: DiscreteFits
    codes: Codes
    """(p, rows)."""
    places: Indices
    """(p,) Each variable's line in `numbers`, or -1 if it is categorical."""
    numbers: Floats
    """(continuous, rows), standardised."""
    correlation: Floats
    """(continuous, continuous)."""
    penalty: float
    lines: Indices
    """Scratch from here on: the continuous members' places."""
    cells: Codes
    """(rows,) Each row's cell."""
    sums: Floats
    """(1 + members, most cells) Each cell's count, and its sum of each continuous member."""
    factor: Floats


def new_score_cache(count: int, sets: int = 0, per_pair: int = _ENTRIES_PER_PAIR) -> ScoreCache:
    """A cache for so many `sets`, or for those that a local search is likely to meet again."""
    bits = min(max(per_pair * count**2, sets).bit_length(), _ENTRY_BITS)
    numbers = np.random.default_rng(0).integers(1, 2**63, (count, 2))
    numbers[:, 0] %= 2**bits
    return ScoreCache(numbers, np.zeros((2**bits, 2), np.int64))


@kernel
def _discrete_cost(fits: DiscreteFits, members: Indices) -> float:
    """c = −2 ℓ + parameter_penalty·(r − 1) + edge_penalty·(pairs of members), for r joint cells.

    For the BIC, ℓ = Σ N log(N / n) over the cells' counts N. For BDeu with equivalent sample size α
    (Heckerman, Geiger and Chickering 1995), ℓ = log Γ(α)/Γ(α + n) + Σ log Γ(α/r + N)/Γ(α/r).
    Only the cells that occur are visited.
    """
    data, scratch, last = fits.data, fits.scratch, len(members) - 1
    log_cells = 0.0
    for v in members:
        log_cells += math.log(data.firsts[v + 1] - data.firsts[v])
    log_prior = math.log(fits.prior_rows) - log_cells if fits.prior_rows else 0.0
    prior = math.exp(log_prior)
    log_normaliser = log_prior - math.lgamma(
        prior + 1
    )  # −ln Γ(prior), even where the prior underflows.
    for word in range(data.bits.shape[1]):
        scratch.masks[0, word] = -1
    scratch.lengths[0], scratch.counts[0], scratch.cursors[0] = DENSE, fits.rows, 0
    total, depth = 0.0, 0
    while depth >= 0:
        # `counts` holds the rows of each stratum that no level has yet taken.
        remaining, level = (
            scratch.counts[depth],
            data.firsts[members[depth]] + scratch.cursors[depth],
        )
        if not remaining:
            depth -= 1
            continue
        if depth < last:
            count = split_rows(data.bits[level], depth, depth + 1, scratch)
        elif level + 1 < data.firsts[members[depth] + 1]:
            count = count_rows(data.bits[level], depth, scratch)
        else:
            count = remaining
        scratch.counts[depth] -= count
        scratch.cursors[depth] += 1
        if count and depth < last:
            depth += 1
            scratch.cursors[depth] = 0
        elif count and fits.prior_rows:
            total += math.lgamma(prior + count) + log_normaliser
        elif count:
            total += count * math.log(count / fits.rows)
    if fits.prior_rows:
        total += math.lgamma(fits.prior_rows) - math.lgamma(fits.prior_rows + fits.rows)
    cells = math.exp(min(log_cells, 600.0))
    return (
        -2 * total
        + fits.parameter_penalty * (cells - 1)
        + fits.edge_penalty * last * (last + 1) / 2
    )


@kernel
def _inflated_discrete_cost(fits: DiscreteFits, members: Indices) -> float:
    return _discrete_cost(fits, members) + _cost_of_inflation(fits, members)


@kernel
def _cost_of_inflation(fits: DiscreteFits, members: Indices) -> float:
    """ln n · Σ (w w′ − 1) d d′ over the pairs of members, with d degrees of freedom each."""
    plain = inflated = excess = 0.0
    for v in members:
        dof = max(fits.data.firsts[v + 1] - fits.data.firsts[v] - 1, 1)
        excess += dof * (fits.inflation[v] * inflated - plain)
        plain, inflated = plain + dof, inflated + dof * fits.inflation[v]
    return excess * math.log(fits.rows)


@kernel
def _degenerate_gaussian_cost(fits: DegenerateGaussianFits, members: Indices) -> float:
    """c = n log det(correlations) + penalty·Σ size·size′, over the pairs of members."""
    width, size, pairs = 0, 0.0, 0.0
    for v in members:
        pairs += size * fits.sizes[v]
        size += fits.sizes[v]
        for column in range(fits.firsts[v], fits.firsts[v + 1]):
            fits.columns[width] = column
            width += 1
            for j in range(width):
                fits.factor[width - 1, j] = fits.correlation[column, fits.columns[j]]
    return fits.rows * _log_determinant(fits.factor, width) + fits.penalty * pairs


@kernel
def _conditional_gaussian_cost(fits: ConditionalGaussianFits, members: Indices) -> float:
    """c = BDeu's + n log det(covariance within cells) + penalty·(means and covariances)."""
    firsts, categorical = fits.discrete.data.firsts, fits.discrete.members
    count, width, cells = 0, 0, 1.0
    for v in members:
        if fits.places[v] < 0:
            categorical[count], cells = v, cells * (firsts[v + 1] - firsts[v])
            count += 1
        else:
            fits.lines[width] = fits.places[v]
            width += 1
    if width and cells > fits.sums.shape[1]:
        return np.inf
    cost = _discrete_cost(fits.discrete, categorical[:count]) if count else 0.0
    cost += _cost_of_inflation(fits.discrete, members)
    if not width:
        return cost
    _covariance_within(fits, categorical[:count], int(cells), width)
    parameters = width * (cells - 1) + width * (width - 1) / 2
    return cost + len(fits.cells) * _log_determinant(fits.factor, width) + fits.penalty * parameters


@kernel
def _covariance_within(
    fits: ConditionalGaussianFits, categorical: Indices, cells: int, width: int
) -> None:
    """Write to `factor` the covariance of the first `width` lines, less that between the cells."""
    cell, firsts, sums, rows = fits.cells, fits.discrete.data.firsts, fits.sums, len(fits.cells)
    for j in range(1 + width):
        fill(sums[j, :cells], 0.0)
    if len(categorical):
        for row in range(rows):
            cell[row] = 0
        for v in categorical:
            codes, levels = fits.codes[v], np.uint16(firsts[v + 1] - firsts[v])
            for row in range(rows):
                cell[row] = cell[row] * levels + codes[row]
        for j in range(width):
            counts, totals, numbers = sums[0], sums[1 + j], fits.numbers[fits.lines[j]]
            for row in range(rows):
                totals[cell[row]] += numbers[row]
                if not j:
                    counts[cell[row]] += 1
    for a in range(width):
        for b in range(a + 1):
            between = 0.0
            for k in range(cells):
                between += sums[1 + a, k] * sums[1 + b, k] / max(sums[0, k], 1.0)
            fits.factor[a, b] = fits.correlation[fits.lines[a], fits.lines[b]] - between / rows
        fits.factor[a, a] += _LEAST_VARIANCE


@kernel
def _log_determinant(matrix: Floats, size: int) -> float:
    """Of the lower triangle of `matrix[:size, :size]`, which it overwrites; ∞ if singular."""
    if cholesky(matrix, size, 0.0) < size:
        return np.inf
    total, product = 0.0, 1.0
    for j in range(size):
        product *= matrix[j, j]
        if product < _TINY or j == size - 1:
            total, product = total + math.log(product), 1.0
    return 2 * total


@by_tag(
    {
        DiscreteFits: _inflated_discrete_cost,
        DegenerateGaussianFits: _degenerate_gaussian_cost,
        ConditionalGaussianFits: _conditional_gaussian_cost,
    },
    inline=False,
)
def _cost_of_set(fits: Any, members: Indices) -> float:
    raise NotImplementedError


@kernel
def family_cost(fits: Any, slot: int, child: int, parents: Indices, size: int) -> float:
    """c(parents ∪ {child}) − c(parents) for the first `size` parents, each cached."""
    numbers, entries = fits.cache
    bucket = key = 0
    for j in range(size):
        bucket, key = bucket ^ numbers[parents[j], 0], key ^ numbers[parents[j], 1]
    cost = 0.0
    for with_child in range(size == 0, 2):  # The parents' set, unless empty, and then the family's.
        if with_child:
            bucket, key = bucket ^ numbers[child, 0], key ^ numbers[child, 1]
        own = recall(entries, bucket, key)
        if math.isnan(own):
            members = fits.members[: size + with_child]
            # In order, so that rounding does not depend on who asks first.
            for j in range(len(members)):
                insert_in_order(members, j, parents[j] if j < size else child)
            own = _cost_of_set(fits, members)
            remember(entries, bucket, key, own)
        cost = own - cost
    return cost


@kernel
def recall(entries: Indices, bucket: int, key: int) -> float:
    """The cached value, or NaN."""
    bits = entries[bucket, 0]
    return float(np.int64(bits).view(np.float64)) if bits ^ entries[bucket, 1] == key else np.nan


@kernel
def remember(entries: Indices, bucket: int, key: int, value: float) -> None:
    """Put a value in the cache."""
    bits = np.float64(value).view(np.int64)
    entries[bucket, 0], entries[bucket, 1] = bits, bits ^ key


@kernel
def insert_in_order(ordered: Indices, size: int, member: int) -> None:
    """One step of insertion sort, into `ordered[:size]`."""
    while size and ordered[size - 1] > member:
        ordered[size] = ordered[size - 1]
        size -= 1
    ordered[size] = member
