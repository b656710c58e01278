"""Rows that depend on their neighbours, as in a series or in families.

Neighbours are alike in a sorted table too. What marks a series is that they are more alike than
rows a little further apart, in a column that the table is not sorted by.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causaldsl.data.serial import autocorrelations
from causaldsl.data.table import Table
from causaldsl.kernels.arrays import Flags, Floats

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 30, 4_000, 12_000
_FEWEST_CHECKED, _FEWEST_STEPS = 500, 100
_LONGEST_LAG, _MOST_COLUMNS = 20, 200
_LEAST_COPIES, _KEYED_COLUMNS = 0.1, 12
# A sort key may have this share of its changes the wrong way, as when sorted by hand.
_OUT_OF_ORDER = 0.1
_LEAST_ROWS_PER_OBSERVATION, _PERSISTENCE_RATIO = 1.2, 2.0
# A share of the variance must exceed both this and 1 − exp(−so many / √rows).
_LEAST_SHARE, _DEVIATIONS = 0.2, 7.0
_LEAST_AUTOCORRELATION, _FEWEST_TIES = 0.05, 20


class RowOrder(NamedTuple):
    """What the order of the rows shows.

    Attributes
    ----------
    series
        Each column that depends on its neighbours, with the rows that are worth an independent one.
    drifting
        The other columns that change from the first rows to the last, unexplained by any sort key.
    """

    series: tuple[tuple[str, float], ...] = ()
    drifting: tuple[str, ...] = ()


def row_order(table: Table) -> RowOrder:
    """In the table's own order, or in that of an identifier that repeats if it shows more."""
    found = _in_order(table)
    for groups in table.groups:
        grouped = _in_order(replace(table, values=table.values[np.argsort(groups, kind="stable")]))
        if sum(dict(grouped.series).values()) > sum(dict(found.series).values()):
            found = found._replace(series=grouped.series)
    return found


def copies_of_a_row(table: Table) -> float:
    """Σ m² / Σ m over the numbers m of identical rows (Kish 1965), if chance would make none."""
    continuous = [j for j, column in enumerate(table.columns) if not column.levels]
    if len(continuous) < 2 or table.rows < _FEWEST_ROWS:
        return 1.0
    first = table.values[:, continuous[0]]
    if table.rows > _MOST_ROWS:  # A narrow range of values holds all the copies of its rows.
        low, high = np.sort(first[:_MOST_ROWS])[[_MOST_ROWS // 4, _MOST_ROWS // 4 + _FEWEST_STEPS]]
        first = first[(low <= first) & (first <= high)]
    if len(first) > 1 and np.mean(np.diff(np.sort(first)) == 0) < _LEAST_COPIES:
        return 1.0
    random, keys = np.random.default_rng(0), np.zeros((2, table.rows))
    for j in continuous[:_KEYED_COLUMNS]:
        places = np.unique(table.values[:, j], return_inverse=True)[1]
        numbers = random.random(table.rows)[places]
        keys += [numbers, random.permutation(numbers)]
    counts, by_chance = (np.unique(own, return_counts=True)[1] for own in keys)
    if len(by_chance) < (1 - _LEAST_COPIES / 100) * table.rows:
        return 1.0
    counts = counts.clip(max=np.quantile(counts, 0.95))  # One row of zeros may be common.
    return round(float(counts @ counts / counts.sum()), 1)


def _in_order(table: Table) -> RowOrder:
    """By the variogram of the first rows: the mean absolute difference of rows k apart, squared."""
    rows = min(table.rows, _MOST_ROWS, max(_MOST_CELLS // len(table.names), _FEWEST_CHECKED))
    if rows < _FEWEST_ROWS:
        return RowOrder()
    values, lag = table.values[:rows, :_MOST_COLUMNS], min(max(rows // 6, 3), _LONGEST_LAG)
    least = max(_LEAST_SHARE, -np.expm1(-_DEVIATIONS / np.sqrt(rows)))
    if (
        not (_share(values, 1, rows // 2 - 1) > least).any()
        and not (_share(values, 1, lag) > least).any()
    ):
        return RowOrder()
    steps = np.diff(table.values, axis=0)
    if table.makeup == "categorical" and np.mean(~np.nan_to_num(steps).any(axis=1)) > 0.5:
        return RowOrder()  # A table of counts, written out.
    whole = np.nan_to_num(table.values - np.nanmean(table.values, axis=0))
    is_key = _sort_keys(table, steps) | [_is_periodic(own) for own in table.values.T]
    if is_key.any():
        whole -= whole[:, is_key] @ np.linalg.lstsq(whole[:, is_key], whole)[0]
    whole[np.isnan(table.values)] = np.nan
    is_series = ~is_key & (_share(whole[:rows], 1, lag) > least)
    drifts = ~is_series & ~is_key.any() & (_share(whole, lag, table.rows // 2) > least)
    by_name = sorted((name, j) for j, name in enumerate(table.names))
    worth = ((name, _rows_per_observation(whole[:, j])) for name, j in by_name if is_series[j])
    series = tuple(each for each in worth if each[1] >= _LEAST_ROWS_PER_OBSERVATION)
    if series:  # A key may then be a series too, with a trend.
        most = max(rows for _, rows in series)
        keys = ((name, most) for name, j in by_name if is_key[j] and not table.columns[j].levels)
        series = tuple(sorted([*series, *keys]))
    if len(series) > 1:  # A correlation is inflated no more than the less persistent column allows.
        most = sorted(rows for _, rows in series)[-2] * _PERSISTENCE_RATIO
        series = tuple((name, min(rows, round(most, 1))) for name, rows in series)
    drifting = tuple(name for name, j in by_name if drifts[j])
    # It takes two to make a spurious correlation.
    return RowOrder(series * (len(series) > 1), drifting * (len(drifting) > 1))


def _share(values: Floats, near: int, far: int) -> Floats:
    """(columns,) 1 − the variogram at the lag `near` over that at `far`; NaN if it has no value."""

    def distance(lag: int) -> Floats:
        steps = abs(values[lag:] - values[:-lag])
        means: Floats = np.einsum("ij->j", steps) / len(steps)
        if np.isnan(means).any():
            means = np.nansum(steps, axis=0) / np.count_nonzero(steps >= 0, axis=0)
        return means

    with np.errstate(all="ignore"):
        share: Floats = 1 - (distance(near) / distance(far)) ** 2
    # Rare events and sparse columns have too few steps to judge by.
    if (share > _LEAST_SHARE).any():
        steps = np.count_nonzero(abs(values[far:] - values[:-far]) > 0, axis=0)
        share[steps < min(len(values) / 4, _FEWEST_STEPS)] = np.nan
    return share


def _sort_keys(table: Table, steps: Floats) -> Flags:
    """The columns that the rows are sorted or grouped by, each within the ties of those before."""
    is_key, is_tied = np.zeros(len(table.names), bool), np.ones(len(steps), bool)
    levels = np.array([len(column.levels) for column in table.columns])
    while np.count_nonzero(is_tied) >= _FEWEST_TIES:
        rises, falls = (np.count_nonzero(side[is_tied], axis=0) for side in (steps > 0, steps < 0))
        groups = 1 + np.count_nonzero(~is_tied)
        is_grouped = rises + falls <= np.minimum((levels - 1) * groups, is_tied.sum() / 10)
        found = (rises + falls > 0) & (
            (np.minimum(rises, falls) <= _OUT_OF_ORDER * (rises + falls)) | is_grouped
        )
        if not found.any():
            break
        is_key[key := np.where(found, rises + falls, len(steps) + 1).argmin()] = True
        is_tied &= steps[:, key] == 0
    return is_key


def _is_periodic(column: Floats) -> bool:
    """Whether it repeats exactly, as a factor does in a design or a month in a calendar."""
    is_first = column == column[0]
    returns = 1 + np.flatnonzero(is_first[1:] & ~is_first[:-1])[:1]
    return any(2 * k <= len(column) and (column[k:] == column[:-k]).all() for k in returns)


def _rows_per_observation(column: Floats) -> float:
    """1 + 2 Σ ρₖ² (Bartlett 1935), over the autocorrelations until they first fade."""
    later = autocorrelations(column)[1:]
    lasting = later[: np.argmax(later < _LEAST_AUTOCORRELATION)]
    return round(1 + 2 * float(lasting @ lasting), 1)
