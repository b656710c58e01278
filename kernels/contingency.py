"""G² and χ² given many conditioning sets, counted on bit sets in the strata that occur.

A stratum is split by one condition after another, depth first, so memory does not grow with the
number of strata. A small one lists the words that it occupies, so time is linear in the rows.
"""

import math
from typing import NamedTuple

import numpy as np

from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.kernels.bits import popcount
from causaldsl.kernels.chi_square import log_tail
from causaldsl.kernels.jit import kernel

_DENSE = -1
_WORDS_PER_SPARSE_ROW = 6  # A listed word costs about as much as this many in a vector loop.
# A set must beat an earlier one by more than rounding, so that ties go to the first.
_TIE, _ZERO = 1 - 1e-9, 1e-12


class Packed(NamedTuple):
    """Categorical columns. `bits[firsts[v]:firsts[v + 1]]` are the rows at each level of v."""

    bits: Indices
    firsts: Indices
    complete: Flags
    """The columns without missing values."""
    n_log_n: Floats
    """n log n, for every count up to the number of rows."""


class Scratch(NamedTuple):
    """Sets of rows, one to a slot: a stratum for each depth, then its cells by the centre."""

    masks: Indices
    places: Indices
    """The words that a sparse slot occupies. Its other words are undefined."""
    lengths: Indices
    counts: Indices
    cursors: Indices
    path: Indices
    table: Indices
    totals: Indices
    active: Flags
    statistics: Floats
    degrees: Floats


def make_scratch(data: Packed, size: int, members: int) -> Scratch:
    """Room for sets of `size` and groups of at most so many members."""
    levels = int(np.diff(data.firsts).max())
    slots = size + 1 + levels
    return Scratch(
        *np.empty((2, slots, data.bits.shape[1]), np.int64),
        *np.empty((3, slots), np.int64),
        np.empty(size, np.int64),
        np.empty((levels, levels), np.int64),
        np.empty(levels, np.int64),
        np.empty(members, bool),
        *np.empty((2, members)),
    )  # type: ignore[call-arg]


@kernel
def weakest_tables(
    data: Packed,
    pearson: bool,
    centres: Indices,
    starts: Indices,
    choices: Indices,
    members: Indices,
    wanted: Flags,
    pinned: int,
    enough: float,
    best: Floats,
    sets: Indices,
    scratch: Scratch,
) -> None:
    """For each centre and each wanted member, the largest log p-value, and its set.

    Groups are as in `least_correlations`. A member is dropped once it reaches `enough`. `best` must
    start as minus infinity, and stays so where no test has a degree of freedom. The last test's
    statistics and degrees of freedom are left in `scratch`.
    """
    path, active = scratch.path, scratch.active
    size = len(path)
    for i in range(len(centres)):
        start, own = starts[i], members[starts[i] : starts[i + 1]]
        for k in range(size):
            path[k] = k
        more = choices[i] >= size
        while more:
            waiting = 0
            for j in range(len(own)):
                active[j] = wanted[start + j] and best[start + j] < enough
                waiting += active[j]
                scratch.statistics[j] = scratch.degrees[j] = 0.0
            more = waiting > 0
            for k in range(size):
                waiting -= active[path[k]]
                active[path[k]] = False
            if waiting:
                _walk_strata(data, pearson, centres[i], own, scratch)
                _compete(own, best[start:], sets[start:], scratch)
            more = more and _advance(path, pinned, choices[i])


@kernel
def _advance(path: Indices, pinned: int, choices: int) -> bool:
    """Step to the next combination, if there is one."""
    for k in range(len(path) - 1, pinned - 1, -1):
        if path[k] < choices - len(path) + k:
            path[k] += 1
            for later in range(k + 1, len(path)):
                path[later] = path[later - 1] + 1
            return True
    return False


@kernel
def _compete(members: Indices, best: Floats, sets: Indices, scratch: Scratch) -> None:
    for j in range(len(members)):
        if scratch.degrees[j] > 0:
            log_p = log_tail(scratch.statistics[j], scratch.degrees[j])
            if log_p > best[j] * _TIE + _ZERO:
                best[j] = log_p
                for k in range(len(scratch.path)):
                    sets[j, k] = members[scratch.path[k]]


@kernel
def _walk_strata(
    data: Packed, pearson: bool, centre: int, members: Indices, scratch: Scratch
) -> None:
    """Add up the active members' statistics over the strata of the set on the path."""
    size, cursors = len(scratch.path), scratch.cursors
    for word in range(data.bits.shape[1]):
        scratch.masks[0, word] = -1
    scratch.lengths[0], cursors[0] = _DENSE, 0
    depth, child = 0, size + 1
    while depth >= 0:
        variable = centre if depth == size else members[scratch.path[depth]]
        level = data.firsts[variable] + cursors[depth]
        if level == data.firsts[variable + 1]:
            if child > size + 2:  # The centre varies in this stratum.
                _add_stratum(data, pearson, members, size + 1, child, scratch)
            depth, child = depth - 1, size + 1
            continue
        cursors[depth] += 1
        count = _split(data.bits[level], depth, child if depth == size else depth + 1, scratch)
        if depth == size:
            child += count > 0
        elif count > 1:
            depth += 1
            cursors[depth] = 0


@kernel
def _split(level: Indices, parent: int, child: int, scratch: Scratch) -> int:
    """Put the parent's rows that have a level in the child's slot, and count them."""
    source, target, places = scratch.masks[parent], scratch.masks[child], scratch.places[child]
    count = length = 0
    if scratch.lengths[parent] == _DENSE:
        for word in range(len(level)):
            shared = source[word] & level[word]
            target[word] = shared
            count += popcount(shared)
        if count * _WORDS_PER_SPARSE_ROW > len(level):
            length = _DENSE
        elif count:
            for word in range(len(level)):
                places[np.uint64(length)] = word
                length += target[word] != 0
    else:
        for k in range(scratch.lengths[parent]):
            place = np.uint64(scratch.places[parent, k])
            shared = source[place] & level[place]
            target[place], places[np.uint64(length)] = shared, place
            count += popcount(shared)
            length += shared != 0
    scratch.lengths[child], scratch.counts[child] = length, count
    return count


@kernel
def _overlap(level: Indices, slot: int, scratch: Scratch) -> int:
    """The number of a slot's rows that have a level."""
    mask, count = scratch.masks[slot], 0
    if scratch.lengths[slot] == _DENSE:
        for word in range(len(level)):
            count += popcount(mask[word] & level[word])
    else:
        for k in range(scratch.lengths[slot]):
            place = np.uint64(scratch.places[slot, k])
            count += popcount(mask[place] & level[place])
    return count


@kernel
def _add_stratum(
    data: Packed, pearson: bool, members: Indices, first: int, last: int, scratch: Scratch
) -> None:
    """Cross the centre's cells, which are in the slots from `first`, with each active member."""
    table = scratch.table
    for j in range(len(members)):
        if not scratch.active[j]:
            continue
        member = members[j]
        lowest = data.firsts[member]
        levels = data.firsts[member + 1] - lowest
        for slot in range(first, last):
            left = scratch.counts[slot]
            for b in range(levels):
                count = left  # With nothing missing, the last level has the rows that are left.
                if left and (b < levels - 1 or not data.complete[member]):
                    count = _overlap(data.bits[lowest + b], slot, scratch)
                table[slot - first, b] = count
                left -= count
        _add_table(data.n_log_n, pearson, last - first, levels, j, scratch)


@kernel
def _add_table(
    n_log_n: Floats, pearson: bool, height: int, width: int, j: int, scratch: Scratch
) -> None:
    """Add one table's statistic, and the degrees of freedom of its nonempty rows and columns."""
    table, totals = scratch.table, scratch.totals
    total = rows = columns = 0
    information = ratio = 0.0
    for b in range(width):
        count = 0
        for a in range(height):
            count += table[a, b]
        totals[b] = count
        total += count
        columns += count > 0
        information -= n_log_n[count]
    for a in range(height):
        count, squares = 0, 0.0
        for b in range(width):
            cell = table[a, b]
            count += cell
            information += n_log_n[cell]
            if pearson and cell:
                squares += cell * cell / totals[b]
        if count:
            rows += 1
            information -= n_log_n[count]
            ratio += squares / count
    if rows > 1 and columns > 1:
        statistic = total * (ratio - 1) if pearson else 2 * (information + n_log_n[total])
        scratch.statistics[j] += math.fabs(statistic)
        scratch.degrees[j] += (rows - 1) * (columns - 1)
