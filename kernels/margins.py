"""G² and χ² given many large sets of one group, as margins of one table of the patterns that occur.

A pattern is a combination of the levels of the group's choices, each in a bit field of its key. Its
counts are its tables of the centre by each member, side by side, so that two patterns merge in one
vector loop. Sets with a common beginning share the merges that lead to them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64  # An unsigned index spares the check for a negative one.
from numpy.typing import NDArray

from causaldsl.kernels.arrays import Codes, Flags, Floats, Indices
from causaldsl.kernels.jit import kernel
from causaldsl.kernels.tally import Tally, add_table, begin_set, end_set, next_set

_VECTOR = 32
_MOST_KEY_BITS, _MOST_COUNTS = 20, 2**25


class Margins(NamedTuple):
    """Patterns by stage. Stage k is by the set's first k members and every later choice."""

    height: int
    """The number of the centre's levels. Its own counts come first."""
    levels: Indices
    """The members' numbers of levels. As a code, that number stands for a missing value."""
    shifts: Indices
    offsets: Indices
    sizes: Indices
    keys: Indices
    counts: NDArray[np.unsignedinteger[Any]]
    slots: NDArray[np.int32]
    """Each key's place in the stage that is being made, and otherwise -1."""
    places: Indices
    """Each row's key, and then its place in the first stage."""


def make_margins(
    height: int, levels: Indices, complete: Flags, wanted: Flags, size: int, rows: int
) -> Margins | None:
    """Room for one group, or None if it needs too much. `complete` is about its choices."""
    fields = [int(top).bit_length() for top in levels[: len(complete)] - complete]
    shifts = np.cumsum([0, *fields])
    offsets = np.cumsum([height, *(height * levels * wanted)])
    if shifts[-1] > _MOST_KEY_BITS:
        return None
    shape = size + 1, min(rows, 1 << shifts[-1]), -(-offsets[-1] // _VECTOR) * _VECTOR
    if np.prod(shape) > _MOST_COUNTS:
        return None
    sizes, keys = np.zeros(size + 1, np.int64), np.empty(shape[:2], np.int64)
    counts = np.empty(shape, np.promote_types(np.uint16, np.min_scalar_type(rows)))
    slots, places = np.full(1 << shifts[-1], -1, np.int32), np.zeros(rows, np.int64)
    return Margins(height, levels, shifts, offsets, sizes, keys, counts, slots, places)


@kernel
def weakest_by_margins(
    codes: Codes,
    tally: Tally,
    centre: int,
    members: Indices,
    wanted: Flags,
    pinned: int,
    best: Floats,
    sets: Indices,
    margins: Margins,
) -> None:
    """As `weakest_by_bits`, for one group. `codes` has a row for each variable."""
    path, shifts = tally.path, margins.shifts
    _count_patterns(codes, centre, members, wanted, margins)
    stale = 0
    while stale >= 0 and begin_set(tally, wanted, best) >= 0:
        kept = 0
        for k in range(len(path)):
            low, high = shifts[path[k]], shifts[path[k] + 1]
            field = (1 << high) - (1 << low)
            kept |= field
            if k >= stale:
                later = -(1 << high) if k + 1 < len(path) else 0
                _merge(k, kept | later, field, margins.levels[path[k]] << low, margins)
        _add_strata(tally, margins)
        end_set(tally, members, best, sets)
        stale = next_set(path, pinned, len(shifts) - 1)


@kernel
def _count_patterns(
    codes: Codes, centre: int, members: Indices, wanted: Flags, margins: Margins
) -> None:
    """Make the first stage."""
    places, own, counts = margins.places, codes[centre], margins.counts[0]
    for j in range(len(margins.shifts) - 1):
        column, shift = codes[members[j]], margins.shifts[j]
        for row in range(len(own)):
            places[row] |= int(column[row]) << shift
    for row in range(len(own)):
        places[row] = _slot(0, places[row], margins)
        if own[row] < margins.height:
            counts[uint64(places[row]), own[row]] += 1
    _forget_slots(0, margins)
    for j in range(len(members)):
        column, width, offset = codes[members[j]], margins.levels[j], margins.offsets[j]
        for row in range(len(own) if wanted[j] else 0):
            if own[row] < margins.height and column[row] < width:
                counts[
                    uint64(places[row]), uint64(offset + int(own[row]) * width + int(column[row]))
                ] += 1


@kernel
def _merge(stage: int, kept: int, field: int, missing: int, margins: Margins) -> None:
    """Make the next stage by the `kept` bits, without the patterns whose `field` is missing."""
    margins.sizes[stage + 1] = 0
    for place in range(margins.sizes[stage]):
        key = margins.keys[stage, place]
        if key & field != missing:
            source = margins.counts[stage, place]
            target = margins.counts[stage + 1, _slot(stage + 1, key & kept, margins)]
            for lane in range(len(source)):
                target[lane] += source[lane]
    _forget_slots(stage + 1, margins)


@kernel
def _slot(stage: int, key: int, margins: Margins) -> int:
    """A pattern's place in a stage. A new one starts with no counts."""
    slot: int = margins.slots[uint64(key)]
    if slot < 0:
        slot = margins.slots[key] = margins.sizes[stage]
        margins.sizes[stage] += 1
        margins.keys[stage, slot] = key
        counts = margins.counts[stage, slot]
        for lane in range(len(counts)):
            counts[lane] = 0
    return slot


@kernel
def _forget_slots(stage: int, margins: Margins) -> None:
    for place in range(margins.sizes[stage]):
        margins.slots[margins.keys[stage, place]] = -1


@kernel
def _add_strata(tally: Tally, margins: Margins) -> None:
    last, height = len(tally.path), margins.height
    for place in range(margins.sizes[last]):
        counts, seen = margins.counts[last, place], 0
        for a in range(height):
            seen += counts[a] > 0
        if seen < 2:
            continue
        for j in range(len(margins.levels)):
            if tally.active[j]:
                add_table(tally, counts[margins.offsets[j] :], height, margins.levels[j], j)
