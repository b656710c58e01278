"""Columns that follow from the time alone: counters, weekdays, months, and switches."""

import numpy as np

from causaldsl.data.series import Series
from causaldsl.kernels.arrays import Floats

_MOST_LEVELS, _LONGEST_PERIOD, _MOST_SWITCHES = 60, 400, 4
_SHORTEST_RUN = 7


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
    return _repeats(by_step) or _goes_round(seen)


def _repeats(by_step: Floats) -> bool:
    longest = min(len(by_step) // 3, _LONGEST_PERIOD)
    # Most periods fail on the first values, which are quick to look at.
    periods = (k for k in range(2, longest) if not _differ(by_step[: k + 32], k))
    return any(
        not _differ(by_step, k) and np.isfinite(by_step[k:] - by_step[:-k]).any() for k in periods
    )


def _differ(by_step: Floats, period: int) -> bool:
    return bool((abs(by_step[period:] - by_step[:-period]) > 1e-9).any())


def _goes_round(values: Floats) -> bool:
    """Whether three or more values follow each other in one order, in long runs, as months do."""
    runs = values[np.append(True, np.diff(values) != 0)]
    count = len(np.unique(runs))
    is_long = len(values) >= _SHORTEST_RUN * len(runs)
    return is_long and 2 < count < len(runs) and bool((runs[count:] == runs[:-count]).all())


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
