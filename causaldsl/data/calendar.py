"""Columns that follow from the time alone: counters, weekdays, months, and switches."""

from itertools import compress

import numpy as np

from causaldsl.data.series import Series
from causaldsl.kernels.arrays import Floats

_MOST_LEVELS, _LONGEST_PERIOD, _MOST_SWITCHES = 60, 400, 4
_SHORTEST_RUN, _ROUNDING = 7, 1e-9


def calendar_columns(series: Series) -> list[str]:
    """Those that follow from the time. The first rows rule out most others at once."""
    head, steps = series.table.numbers()[: 2 * _LONGEST_PERIOD], series.steps
    if len(head) < _SHORTEST_RUN:
        return []
    changes = head[1:] - head[0]
    recurs = (abs(changes) <= _ROUNDING * abs(changes[:2]).sum(axis=0)).any(axis=0)
    counts = np.isclose(changes[0] * (steps[2] - steps[0]), changes[1] * (steps[1] - steps[0]))
    candidates = compress(series.table.names, recurs | counts)
    return [name for name in candidates if follows_the_time(series, name)]


def follows_the_time(series: Series, name: str, *, may_only_rise: bool = False) -> bool:
    """Whether it counts the steps, repeats exactly, goes round in turn, or changes a few times.

    With `may_only_rise`, it is also enough that it never falls or never rises.
    """
    values = series.table.select([name]).numbers()[:, 0]
    by_step = np.full(series.steps.max() + 1, np.nan)
    by_step[series.steps] = values
    if not (by_step[series.steps] == values).all():
        return False
    steps = np.flatnonzero(~np.isnan(by_step))
    changes = np.diff(seen := by_step[steps])
    if np.count_nonzero(changes) <= _MOST_SWITCHES:
        return True
    if (changes >= 0).all() or (changes <= 0).all():
        slopes = changes / np.diff(steps)
        return may_only_rise or bool(np.allclose(slopes, slopes[0], atol=0))
    return _repeats(by_step / np.ptp(seen)) or _goes_round(seen)


def _repeats(by_step: Floats) -> bool:
    """An absent step agrees with any value."""
    longest = min(len(by_step) // 3, _LONGEST_PERIOD)
    for period in 2 + np.flatnonzero(~(abs(by_step[2:longest] - by_step[0]) > _ROUNDING)):
        changes = abs(by_step[period:] - by_step[:-period])
        if not (changes > _ROUNDING).any() and 2 * np.isfinite(changes).sum() > len(changes):
            return True
    return False


def _goes_round(values: Floats) -> bool:
    """Whether three or more values follow each other in one order, in long runs, as months do."""
    runs = values[np.append(True, np.diff(values) != 0)]
    if len(values) < _SHORTEST_RUN * len(runs):
        return False
    count = len(np.unique(runs))
    return 2 < count < len(runs) and bool((runs[count:] == runs[:-count]).all())


def terms_of(series: Series, name: str, lag: int) -> Floats:
    """(rows, k) the column so many steps back: an indicator for each value, unless they are many.

    Where that step has no row, the nearest earlier one stands in.
    """
    values = series.table.select([name]).numbers()[:, 0]
    rows = series.rows_before(lag)
    values = values[np.where(rows < 0, (np.arange(len(rows)) - 1).clip(0), rows)]
    levels = np.unique(values)
    if len(levels) <= min(_MOST_LEVELS, len(values) // 2):
        return np.asarray(values[:, None] == levels[1:], float)
    return np.asarray((values[:, None] - values.mean()) / values.std())
