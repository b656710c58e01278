"""G² and χ² given many large sets of one group, as margins of one table of the patterns that occur.

A pattern is a combination of the levels of the group's choices, each in a bit field of its key. Its
counts are one table of the centre's levels by those of all members, so that two patterns merge in
one vector loop. Sets with a common beginning share the merges that lead to them.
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
    gaps: Flags
    """The members with missing values."""
    shifts: Indices
    offsets: Indices
    """Each member's first column. The last entry is the table's width."""
    stages: Indices
    """Where each stage is held: with the one before it, if no patterns merge between them."""
    sizes: Indices
    keys: Indices
    counts: NDArray[np.unsignedinteger[Any]]
    slots: NDArray[np.int32]
    """Each key's place in the stage that is being made, and otherwise -1."""
    places: Indices
    """Each row's key, and then its place in the first stage."""
    columns: Indices
    by_column: Floats
    """Two rows of room for `_add_all_columns`; none if a wanted member has missing values."""


def make_margins(
    height: int,
    levels: Indices,
    complete: Flags,
    wanted: Flags,
    choices: int,
    size: int,
    rows: int,
) -> Margins | None:
    """Room for one group, or None if it needs too much. `complete` is about its members."""
    fields = [int(top).bit_length() for top in (levels - complete)[:choices]]
    shifts = np.cumsum([0, *fields])
    offsets = np.cumsum([0, *(levels * wanted)])
    if shifts[-1] > _MOST_KEY_BITS:
        return None
    shape = (
        size + 1,
        min(rows, 1 << shifts[-1]),
        -(-height * (1 + offsets[-1]) // _VECTOR) * _VECTOR,
    )
    if np.prod(shape) > _MOST_COUNTS:
        return None
    (stages, sizes), keys = np.zeros((2, size + 1), np.int64), np.empty(shape[:2], np.int64)
    counts = np.empty(shape, np.promote_types(np.uint16, np.min_scalar_type(rows)))
    slots, places = np.full(1 << shifts[-1], -1, np.int32), np.zeros(rows, np.int64)
    columns = np.empty(offsets[-1], np.int64)
    by_column = np.empty((2 * complete[wanted].all(), offsets[-1]))
    return Margins(
        height,
        levels,
        ~complete,
        shifts,
        offsets,
        stages,
        sizes,
        keys,
        counts,
        slots,
        places,
        columns,
        by_column,
    )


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
    for k in range(len(path)):
        path[k] = k
    stale, begun = 0, False
    while stale >= 0 and begin_set(tally, wanted, best) >= 0:
        kept = 0
        for k in range(len(path)):
            low, high = shifts[path[k]], shifts[path[k] + 1]
            field = (1 << high) - (1 << low)
            kept |= field
            if k >= stale:
                later = -(1 << high) if k + 1 < len(path) else 0
                missing = margins.levels[path[k]] << low
                skips = path[k] > (path[k - 1] + 1 if k else 0) or (not later and high < shifts[-1])
                if skips or margins.gaps[path[k]]:
                    # A member that moves on by one need only lose its former field.
                    moves_on = k == stale and begun and later and not margins.gaps[path[k] - 1]
                    _merge(
                        margins.stages[k + 1 if moves_on else k],
                        k + 1,
                        kept | later,
                        field,
                        missing,
                        margins,
                    )
                else:
                    margins.stages[k + 1] = margins.stages[k]
        if len(margins.by_column) and not tally.pearson:
            _add_all_columns(tally, margins)
        else:
            _add_strata(tally, margins)
        end_set(tally, members, best, sets)
        stale, begun = next_set(path, pinned, len(shifts) - 1), True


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
    height, stride = margins.height, margins.offsets[-1]
    for j in range(len(members)):
        column, width, offset = codes[members[j]], margins.levels[j], height + margins.offsets[j]
        for row in range(len(own) if wanted[j] else 0):
            if own[row] < height and column[row] < width:
                lane = offset + int(own[row]) * stride + int(column[row])
                counts[uint64(places[row]), uint64(lane)] += 1


@kernel
def _merge(source: int, stage: int, kept: int, field: int, missing: int, margins: Margins) -> None:
    """Make a stage by the `kept` bits of another, less the patterns with `field` missing.

    The other may be the stage itself, since no pattern moves to a later place.
    """
    keys, earlier = margins.keys[source], margins.counts[source]
    new_keys, counts, slots, size = margins.keys[stage], margins.counts[stage], margins.slots, 0
    for place in range(margins.sizes[source]):
        if keys[place] & field == missing:
            continue
        key, own = keys[place] & kept, earlier[place]
        slot = slots[uint64(key)]
        keep = own.dtype.type(slot >= 0)  # A new pattern starts from no counts.
        if slot < 0:
            slot = slots[uint64(key)] = size
            new_keys[size], size = key, size + 1
        merged = counts[uint64(slot)]
        for lane in range(len(own)):
            merged[lane] = merged[lane] * keep + own[lane]
    margins.stages[stage], margins.sizes[stage] = stage, size
    _forget_slots(stage, margins)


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
    last, height = margins.stages[-1], margins.height
    for place in range(margins.sizes[last]):
        counts, seen = margins.counts[last, place], 0
        for a in range(height):
            seen += counts[a] > 0
        if seen < 2:
            continue
        for j in range(len(margins.levels)):
            if tally.active[j]:
                table = counts[height + margins.offsets[j] :]
                add_table(tally, table, height, margins.levels[j], margins.offsets[-1], j)


@kernel
def _add_all_columns(tally: Tally, margins: Margins) -> None:
    """`_add_strata` for G² where all tables have the same row totals, which are summed once."""
    last, height, width = margins.stages[-1], margins.height, margins.offsets[-1]
    information, degrees = margins.by_column[0], margins.by_column[1]
    columns, n_log_n, count = margins.columns, tally.n_log_n, 0
    for j in range(len(margins.levels)):
        for b in range(margins.offsets[j], margins.offsets[j + 1] if tally.active[j] else 0):
            columns[count], information[count], degrees[count] = height + b, 0.0, 0.0
            count += 1
    shared_information = shared_degrees = 0.0
    for place in range(margins.sizes[last]):
        counts, total, rows = margins.counts[last, place], 0, 0
        for a in range(height):
            total += int(counts[a])
            rows += counts[a] > 0
        if rows < 2:
            continue
        shared_information += n_log_n[uint64(total)]
        shared_degrees += rows - 1
        for a in range(height):
            shared_information -= n_log_n[uint64(counts[a])]
        for k in range(count):
            # Unrolled, as the loop over further levels costs more than a binary centre's work.
            lane = uint64(columns[k])
            first, second = uint64(counts[lane]), uint64(counts[lane + uint64(width)])
            own, column_total = n_log_n[first] + n_log_n[second], first + second
            for a in range(2, height):
                cell = uint64(counts[lane + uint64(a * width)])
                own, column_total = own + n_log_n[cell], column_total + cell
            information[k] += own - n_log_n[column_total]
            degrees[k] += (rows - 1) * (column_total > 0)
    k = 0
    for j in range(len(margins.levels)):
        if tally.active[j]:
            own_information, own_degrees = shared_information, -shared_degrees
            for _ in range(margins.levels[j]):
                own_information += information[k]
                own_degrees += degrees[k]
                k += 1
            tally.statistics[j], tally.degrees[j] = max(2 * own_information, 0.0), own_degrees
