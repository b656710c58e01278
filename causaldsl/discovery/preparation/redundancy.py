"""The columns that add nothing to a search: constants, row numbers, copies and formulas."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import combinations, compress
from typing import TypeAlias

import numpy as np

from causaldsl.data.summary import SetAside
from causaldsl.data.table import Derived, Table
from causaldsl.ir.names import print_name
from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.tolerances import DETERMINED
from causaldsl.stats.basis import Singles
from causaldsl.stats.covariance import centred

MayDerive: TypeAlias = Callable[[Derived], bool]
"""Whether knowledge lets a column be the child of its sources, and nothing else."""

# In fewer rows, an exact relation may be chance.
_FEWEST_ROWS, _FEWEST_OF_A_LEVEL = 20, 5
_GLANCE = 24
_MOST_COLUMNS, _SPARE_ROWS = 300, 200
# A column that may be a rounded formula has less than this share of its variance left.
_NEARLY_DETERMINED = 5e-3
# The step between two bands is at most so many times the usual one near it.
_WIDEST_CUT = 12
_PLAIN_TOTAL, _TRENDING = 1.05, 4.0
_FORMULA_NAME = re.compile(
    r"total|sum(?![a-z])|mean|average|avg|change|diff|delta|gain|ratio|net(?![a-z])|bmi",
    re.IGNORECASE,
)
_COUNTER_NAME = re.compile(
    r"(row|index|idx|obs|case|record|seq|n|no|nr|num|#|unnamed)([\W_].*)?", re.IGNORECASE
)
_SIGNIFICANT, _MOST_DECIMALS = 6.0, 6


def unusable_columns(table: Table, needed: Collection[str]) -> Iterator[SetAside]:
    """Those that are constant, almost empty, the rows' numbers, or a copy of another.

    Of copies, one that is `needed` stays, or else that with the shortest name.
    """
    values, rows = table.values, table.rows
    glance = values[np.linspace(0, rows - 1, min(rows, _GLANCE)).astype(np.int64)]
    is_usable = np.ones(len(table.names), bool)
    is_flat = ~(np.fmax.reduce(glance) - np.fmin.reduce(glance) > 1e-9 * abs(glance[0]))
    may_count = glance[-1] - glance[0] == rows - 1
    for j in np.flatnonzero(is_flat | may_count | table.has_missing).tolist():
        if reason := _defect(values[:, j]) or _counter(table, j):
            is_usable[j] = False
            if table.names[j] not in needed:
                yield SetAside(table.names[j], reason)
    names = table.names
    places = sorted(
        np.flatnonzero(is_usable).tolist(),
        key=lambda j: (names[j] not in needed, len(names[j]), names[j]),
    )
    for original, other in _alike(table, places, glance):
        is_open = is_usable[original] and is_usable[other] and names[other] not in needed
        if is_open and _is_copy(table, original, other):
            is_usable[other] = False
            yield SetAside(table.names[other], f"a copy of {print_name(table.names[original])}")


def _defect(column: Floats) -> str | None:
    seen = column[~np.isnan(column)]
    if not len(seen):
        return "empty"
    low, high = seen.min(), seen.max()
    if high / 2 - low / 2 <= abs(low) * 2 * np.finfo(float).eps:
        return "constant"
    if len(seen) < min(_FEWEST_ROWS, len(column)) / 2:
        return f"only {len(seen)} values"
    return None


def _counter(table: Table, j: int) -> str | None:
    """Row numbers, unless they may be a day or a dose that other columns go with."""
    column, kind = table.values[:, j], table.columns[j]
    may_count = not (kind.levels or kind.declared) and table.rows >= _FEWEST_ROWS
    if not (may_count and column[0] in (0, 1) and (np.diff(column) == 1).all()):
        return None
    with np.errstate(all="ignore"):
        others = np.delete(table.values, j, axis=1)
        standard = np.nan_to_num((others - np.nanmean(others, axis=0)) / np.nanstd(others, axis=0))
    z = centred(column[None])[0][0] @ standard / np.sqrt(table.rows)
    is_cause = (abs(z) > _TRENDING).any() and not _COUNTER_NAME.fullmatch(kind.name)
    return None if is_cause else "row numbers"


def _alike(table: Table, places: list[int], glance: Floats) -> Iterator[tuple[int, int]]:
    """The pairs that a fingerprint cannot tell apart, in the order of `places`."""
    if table.rows < _FEWEST_ROWS:
        return
    shapes, is_sparse = (
        _shapes(glance),
        (abs(np.diff(glance, axis=0)) > 0).sum(axis=0) < _GLANCE / 4,
    )
    groups, weights = defaultdict(list), np.empty(0)
    for j in places:
        key: object = shapes[j].tobytes()
        if table.columns[j].levels:
            if not len(weights):
                weights = np.random.default_rng(0).integers(2**24, size=table.rows).astype(float)
            sums = np.bincount(np.fmax(table.values[:, j] + 1, 0).astype(np.int64), weights)[1:]
            key = np.sort(sums[sums > 0]).tobytes()
        elif is_sparse[j]:
            key = _shapes(table.values[~np.isnan(table.values[:, j]), j, None]).tobytes()
        groups[key].append(j)
    for own in groups.values():
        yield from combinations(own, 2)


def _shapes(values: Floats) -> Singles:
    """(columns,) A weighted mean of where each column changes, which no unit or origin alters."""
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(abs(np.diff(values, axis=0)))
        return np.asarray(np.arange(1, len(values)) ** 0.5 @ steps / steps.sum(axis=0), np.float32)


def _is_copy(table: Table, first: int, second: int) -> bool:
    """Whether they have the same gaps, and differ only in their unit or in their labels."""
    pair = table.values[:, [first, second]].T
    if (np.isnan(pair[0]) != np.isnan(pair[1])).any():
        return False
    pair = pair[:, ~np.isnan(pair[0])]
    if table.columns[first].levels:
        return _determines(*pair) and _determines(*pair[::-1])
    a, b = centred(pair)[0]
    return bool(1 - (a @ b / len(a)) ** 2 < DETERMINED)


def _determines(source: Floats, other: Floats) -> bool:
    """Whether each code of `source` goes with one value of `other`."""
    codes, value_of = source.astype(np.int64), np.empty(int(source.max()) + 1)
    value_of[codes] = other
    return bool((value_of[codes] == other).all())


def formulas(table: Table, may_derive: MayDerive) -> list[Derived]:
    """The columns that are sums or products of powers of others, up to their own rounding.

    Any column of such an equation follows from the rest. The one that counts as derived has a name
    such as "total" or "change"; or else is plainly the sum; or else is the last in the table.
    Each one's sources are either free or later in the list.
    """
    numeric = [j for j, each in enumerate(table.columns) if not each.is_category]
    if not 1 < len(numeric) <= _MOST_COLUMNS:
        return []
    wanted = 2 * len(numeric) + _SPARE_ROWS
    step = 1 if table.has_missing else max(table.rows // wanted, 1)
    sample = values = replace(table, values=table.values[::step]).numbers()
    if table.has_missing:  # The fullest columns, as many as leave enough complete rows.
        is_gap = np.isnan(values)
        numeric.sort(key=lambda j: np.count_nonzero(is_gap[:, j]))
        complete = ~np.logical_or.accumulate(is_gap[:, numeric], axis=1)
        count = int(np.sum(complete.sum(axis=0) >= np.arange(len(numeric)) + _FEWEST_ROWS))
        numeric, sample = sorted(numeric[:count]), values[complete[:, max(count - 1, 0)]][:wanted]
    found: list[Derived] = []
    for in_logs in (False, True):
        if in_logs:
            numeric = [j for j in numeric if sample[:, j].min() > 0 and not table.columns[j].levels]
        for child, sources in _equations(table, numeric, sample, in_logs, may_derive):
            numeric.remove(child)
            found.append(_derived(table, child, sources))
    return found


def _derived(table: Table, child: int, sources: list[int]) -> Derived:
    return Derived(table.names[child], tuple(table.names[j] for j in sorted(sources)))


def _equations(
    table: Table, places: list[int], sample: Floats, in_logs: bool, may_derive: MayDerive
) -> Iterator[tuple[int, list[int]]]:
    """Each derived column and its sources, by sweeping the sample's columns in order."""
    places = [*compress(places, np.ptp(sample[:, places], axis=0) > 0)] if places else []
    if len(places) < 2 or len(sample) < len(places) + _FEWEST_ROWS - 1:
        return
    columns = centred(np.log(sample.T[places]) if in_logs else sample.T[places])[0]
    correlation = columns @ columns.T / len(sample) + DETERMINED / 100 * np.eye(len(places))
    free, cleared = [*range(len(places))], set()
    while True:
        own = correlation[np.ix_(free, free)]
        left = np.linalg.cholesky(own).diagonal() ** 2
        suspects = [
            k for k in np.flatnonzero(left < _NEARLY_DETERMINED).tolist() if free[k] not in cleared
        ]
        if not suspects:
            return
        last = suspects[0]
        inverse = np.linalg.inv(own[:last, :last])
        slopes = inverse @ own[last, :last]
        errors = np.sqrt(max(left[last], DETERMINED) * inverse.diagonal() / (len(sample) - last))
        involved = [
            places[free[k]] for k in [*np.flatnonzero(abs(slopes) > _SIGNIFICANT * errors), last]
        ]
        if (child := _child_among(table, involved, in_logs, may_derive)) is None:
            cleared.add(free[last])
        else:
            free.remove(places.index(child))
            yield child, [j for j in involved if j != child]


def _child_among(
    table: Table, places: list[int], in_logs: bool, may_derive: MayDerive
) -> int | None:
    """The column that follows from the others in all the rows that have them, if any does."""
    raw = table.numbers()[:, places]
    raw = raw[~np.isnan(raw).any(axis=1)].T
    if len(places) < 2 or (in_logs and raw.min() <= 0):
        return None
    columns, _, sd = centred(np.log(raw) if in_logs else raw)
    weights = np.linalg.eigh(columns @ columns.T)[1][:, 0]
    misfit, is_positive = weights @ columns, weights > 0
    is_total = np.where(is_positive, is_positive.sum(), (~is_positive).sum()) == 1
    is_named = [bool(_FORMULA_NAME.search(table.names[j])) for j in places]
    # A sum varies more than parts that are not closely related.
    is_plain_total = is_total & (
        (len(places) > 3) | (abs(weights) > _PLAIN_TOTAL * np.sort(abs(weights))[-2])
    )
    for k in np.lexsort((is_plain_total, is_named))[::-1]:
        errors = abs(misfit / weights[k])
        rounding = _last_digit(raw[k]) / sd[k] / (raw[k] if in_logs else 1)
        is_exact = (errors <= 0.75 * rounding + 10 * DETERMINED**0.5).all()
        if is_exact and may_derive(_derived(table, places[k], places[:k] + places[k + 1 :])):
            return int(places[k])
    return None


def _last_digit(column: Floats) -> float:
    """The unit that the values are rounded to, or 0."""
    for decimals in range(_MOST_DECIMALS + 1):
        if (abs(column - column.round(decimals)) < 1e-9).all():
            return 10.0**-decimals
    return 0.0


def groupings(table: Table) -> Iterator[Derived]:
    """Each category that merges the levels of another, or cuts a number into bands.

    Such a column stays in the search, since it may say in few levels all that its source does.
    """
    if table.rows < _FEWEST_ROWS or len(table.names) > _MOST_COLUMNS:
        return
    levels = np.array([len(column.levels) for column in table.columns])
    for j, column in enumerate(table.columns):
        if column.levels:
            is_source = (k for k in _possible_sources(table, levels, j) if _groups(table, k, j))
            if (source := min(is_source, key=table.names.__getitem__, default=None)) is not None:
                yield _derived(table, j, [source])


def _possible_sources(table: Table, levels: Indices, j: int) -> list[int]:
    """The columns that could give this one's level in a few rows of each of its levels."""
    own, count = table.values[: 100 * _SPARE_ROWS, j], levels[j]
    if not len(finer := np.flatnonzero((levels > count) | (levels == 0))):
        return []
    rows = np.concatenate([np.flatnonzero(own == code)[:_GLANCE] for code in range(count)])
    values = table.values[rows[:, None], finer]
    order = np.argsort(values, axis=0)  # Gaps come last.
    values, codes = np.take_along_axis(values, order, axis=0), own[rows][order]
    steps, changes = values[1:] - values[:-1], codes[1:] != codes[:-1]
    is_split = (changes & (steps == 0)).any(axis=0)
    bands = 1 + (changes & (steps > 0)).sum(axis=0)
    return [*finer[~is_split & ((levels[finer] > 0) | (bands <= count))].tolist()]


def _groups(table: Table, source: int, j: int) -> bool:
    pair = table.values[:, [source, j]]
    values, codes = pair[~np.isnan(pair).any(axis=1)].T
    counts = np.unique(codes, return_counts=True)[1]
    if len(counts) < 2 or counts.min() < _FEWEST_OF_A_LEVEL or len(codes) < _FEWEST_ROWS:
        return False
    if len(counts) == 2 and min(np.ptp(values[codes == code]) for code in np.unique(codes)) == 0:
        return False  # As with "smoker" and cigarettes a day, the flag may be the cause.
    if levels := table.columns[source].levels:
        return len(codes) >= len(levels) + _FEWEST_ROWS and _determines(values, codes)
    order = np.argsort(values)
    changes = np.diff(codes[order]) != 0
    steps = np.diff(values[order])
    if changes.sum() != len(counts) - 1 or not steps[changes].all():
        return False
    # A cut leaves no gap in the number. A strong cause does.
    steps, changes = steps[steps > 0], changes[steps > 0]
    around = (steps[max(k - _GLANCE // 2, 0) : k + _GLANCE // 2] for k in np.flatnonzero(changes))
    return all(
        step <= _WIDEST_CUT * np.median(own)
        for step, own in zip(steps[changes], around, strict=True)
    )
