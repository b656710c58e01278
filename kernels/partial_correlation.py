"""Partial correlations given many conditioning sets, which share rows of a Cholesky factor."""

import math

import numpy as np

from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.kernels.jit import kernel
from causaldsl.kernels.tolerances import DETERMINED

# A set must beat an earlier one by more than rounding, so that ties go to the first.
TIE, ZERO = 1 - 1e-7, 1e-18

_FEW = 3  # Sets are screened where at most one member in so many is wanted.

PLANES = 5
# scratch[plane, k, j] is about member j, given the first k members on the path: its entry in the
# factor, its variance, its covariance with the centre. The centre's variance is at j = 0.
_FACTOR, _VARIANCE, _COVARIANCE, _CENTRE, _WINNER = range(PLANES)


@kernel
def least_correlations(
    correlation: Floats,
    centres: Indices,
    starts: Indices,
    choices: Indices,
    members: Indices,
    wanted: Flags,
    pinned: int,
    least: Floats,
    sets: Indices,
    scratch: Floats,
    path: Indices,
) -> int:
    """For each centre and `wanted` member, the least squared partial correlation, and its set.

    Centre i has the members `members[starts[i]:starts[i + 1]]`. Its sets are those of size
    `sets.shape[1]`, at least 1, among its first `choices[i]` members, with the first `pinned`
    and without the member under test. Results go to the member's place in `sets` and `least`, which
    must start as infinity.

    `scratch` has shape (PLANES, size + 1, most members) and `path` has `size` places. Returns -1,
    or a variable that is a linear function of those left in `path`, which is padded with -1.
    """
    for i in range(len(centres)):
        if choices[i] < len(path):
            continue
        own = slice(starts[i], starts[i + 1])
        centre, group, asked, best = centres[i], members[own], wanted[own], least[own]
        determined = _walk(
            correlation, centre, group, asked, choices[i], pinned, best, sets[own], scratch, path
        )
        if determined >= 0:
            return determined
    return -1


@kernel
def _walk(
    correlation: Floats,
    centre: int,
    members: Indices,
    wanted: Flags,
    choices: int,
    pinned: int,
    least: Floats,
    sets: Indices,
    scratch: Floats,
    path: Indices,
) -> int:
    """Visit one centre's sets depth first, so that a new last member costs one row."""
    last, asked = len(path) - 1, 0
    for j in range(len(members)):
        asked += wanted[j]
        scratch[_VARIANCE, 0, j] = 1.0
        scratch[_COVARIANCE, 0, j] = correlation[centre, members[j]]
        scratch[_WINNER, 0, j] = -1.0
    scratch[_CENTRE, 0, 0] = 1.0
    screened = _FEW * asked <= len(members)
    level, path[0] = 0, -1
    while level >= 0:
        path[level] += 1
        added = path[level]
        if added >= (level + 1 if level < pinned else choices - last + level):
            if level == last:
                _record_winners(members, path, sets, scratch[_WINNER, 0])
            level -= 1
            continue
        _residual_row(correlation[members[added]], members, added, level, scratch[_FACTOR])
        explained = scratch[_COVARIANCE, level, added] ** 2 / scratch[_VARIANCE, level, added]
        scratch[_CENTRE, level + 1, 0] = scratch[_CENTRE, level, 0] - explained
        if level == last:
            sound = _compete(added, level, least, scratch)
        else:
            sound = _descend(len(members), added, level, scratch)
        if not sound or scratch[_CENTRE, level + 1, 0] < DETERMINED:
            return _report(centre, members, level, scratch, path)
        if level == last:
            continue
        if level + 1 == last and screened:
            ends = added + 1, choices
            if not _any_promise(correlation, members, wanted, ends, last, least, scratch):
                continue
        level += 1
        path[level] = added
    return -1


@kernel
def _any_promise(
    correlation: Floats,
    members: Indices,
    wanted: Flags,
    ends: tuple[int, int],
    level: int,
    least: Floats,
    scratch: Floats,
) -> bool:
    """Whether a last member from between `ends` may give a wanted one a better or singular set.

    Few do. This runs along the last members where `_compete` runs along those under test, and so
    spends nothing on the unwanted.
    """
    first, stop = ends
    variance, covariance = scratch[_VARIANCE, level], scratch[_COVARIANCE, level]
    row, centre = scratch[_FACTOR, level, first:stop], scratch[_CENTRE, level, 0]
    others, spreads, loadings = members[first:stop], variance[first:stop], covariance[first:stop]
    for j in range(len(members)):
        if not wanted[j] or covariance[j] == math.inf:
            continue
        source = correlation[members[j]]
        for a in range(len(row)):
            row[a] = source[np.uint64(others[a])]
        for k in range(level):
            earlier, weight = scratch[_FACTOR, k, first:stop], scratch[_FACTOR, k, j]
            for a in range(len(row)):
                row[a] -= weight * earlier[a]
        promising = 0
        for a in range(len(row)):  # As in `_compete`, but times the last member's variance.
            left = variance[j] * spreads[a] - row[a] * row[a]
            remaining = centre * spreads[a] - loadings[a] * loadings[a]
            shared = covariance[j] * spreads[a] - row[a] * loadings[a]
            singular = min(left, remaining) < 2 * DETERMINED * spreads[a]
            better = shared * shared < least[j] * left * remaining
            promising += (better | singular) & (first + a != j)
        if promising:
            return True
    return False


@kernel
def _residual_row(source: Floats, members: Indices, added: int, level: int, factor: Floats) -> None:
    """The members' covariances with the one at place `added`, given the path so far."""
    row = factor[level]
    for j in range(len(members)):
        row[j] = source[np.uint64(members[j])]  # Unsigned, to spare the check for a negative index.
    for k in range(level):
        earlier = factor[k]
        weight = earlier[added]
        for j in range(len(members)):
            row[j] -= weight * earlier[j]


@kernel
def _descend(count: int, added: int, level: int, scratch: Floats) -> bool:
    """Fill the next level. Returns whether every other member has some variance left."""
    row = scratch[_FACTOR, level]
    variance, next_variance = scratch[_VARIANCE, level], scratch[_VARIANCE, level + 1]
    covariance, next_covariance = scratch[_COVARIANCE, level], scratch[_COVARIANCE, level + 1]
    scale = 1.0 / math.sqrt(variance[added])
    loading = covariance[added] * scale
    exhausted = 0
    for j in range(count):
        entry = row[j] * scale
        row[j] = entry
        next_variance[j] = variance[j] - entry * entry
        next_covariance[j] = covariance[j] - entry * loading
        exhausted += (next_variance[j] < DETERMINED) & (j != added)
    # An infinite correlation keeps a member of a set from winning a test against that set.
    next_variance[added], next_covariance[added] = 1.0, math.inf
    return exhausted == 0


@kernel
def _compete(added: int, level: int, least: Floats, scratch: Floats) -> bool:
    """Test every member against a complete set, without a branch. Returns as `_descend` does."""
    row, winner = scratch[_FACTOR, level], scratch[_WINNER, 0]
    variance, next_variance = scratch[_VARIANCE, level], scratch[_VARIANCE, level + 1]
    covariance, remaining = scratch[_COVARIANCE, level], scratch[_CENTRE, level + 1, 0]
    precision = 1.0 / variance[added]
    slope = covariance[added] * precision
    exhausted = 0
    for j in range(len(least)):
        left = variance[j] - row[j] * row[j] * precision
        next_variance[j] = left
        shared = covariance[j] - row[j] * slope
        squared = shared * shared / (left * remaining)
        best, holder = least[j], winner[j]
        wins = (squared < best * TIE - ZERO) & (j != added)
        least[j] = squared if wins else best
        winner[j] = added if wins else holder
        exhausted += (left < DETERMINED) & (j != added)
    return exhausted == 0


@kernel
def _record_winners(members: Indices, path: Indices, sets: Indices, winner: Floats) -> None:
    """Write out the sets that won since the path's other members were chosen."""
    last = len(path) - 1
    for j in range(len(members)):
        if winner[j] >= 0:
            for k in range(last):
                sets[j, k] = members[path[k]]
            sets[j, last] = members[int(winner[j])]
            winner[j] = -1.0


@kernel
def _report(centre: int, members: Indices, level: int, scratch: Floats, path: Indices) -> int:
    """The variable that has no variance left. The path's places become its variables."""
    determined = centre
    for j in range(len(members)):
        if j != path[level] and scratch[_VARIANCE, level + 1, j] < DETERMINED:
            determined = members[j]
    for k in range(len(path)):
        path[k] = members[path[k]] if k <= level else -1
    return determined
