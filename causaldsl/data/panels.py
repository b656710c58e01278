"""Lasting differences between the units of a panel, which act as a hidden cause at every step."""

from collections.abc import Collection

import numpy as np

from causaldsl.data.series import Series
from causaldsl.ir.indices import lagged

_CLEAR, _CLEAR_TOGETHER = 3.7, 3.2


def lasting_differences(
    series: Series, lags: int, fixed: Collection[str] = (), least: float = 0
) -> list[str]:
    """The series in which a unit's mean before the last `lags` steps still predicts its next value.

    That is given those steps and the `fixed` columns, and by a partial correlation over `least`.
    """
    table = series.table
    names = [name for name in table.names if name not in (*table.unordered, *fixed)]
    columns = (lagged(name, k) for k in range(lags + 1) for name in names)
    window, rows = series.lagged([*columns, *fixed])
    values = table.select(names).numbers()
    totals = np.vstack([np.zeros(len(names)), np.nan_to_num(values - np.nanmean(values, axis=0))])
    totals, firsts = totals.cumsum(axis=0), np.searchsorted(series.units, series.units[rows])
    counts = rows - lags - firsts
    is_kept = window.is_complete() & (counts > 0)
    if not names or is_kept.sum() < 2 * len(window.names):
        return []
    earlier = (totals[rows - lags] - totals[firsts])[is_kept] / counts[is_kept, None]
    now, past = np.hsplit(window.numbers()[is_kept], [len(names)])
    labelled = (
        table.values[rows[is_kept], j] for j in table.places_of([*{*fixed} & {*table.unordered}])
    )
    past = np.column_stack(
        [np.ones(len(past)), past, *(c[:, None] == np.unique(c) for c in labelled)]
    )
    news, rest = (each - past @ np.linalg.lstsq(past, each)[0] for each in (now, earlier))
    products, spreads = news * rest, news.std(axis=0) * rest.std(axis=0)
    t = products.sum(axis=0) / np.sqrt((products**2).sum(axis=0) + 1e-12)
    t *= products.mean(axis=0) > least * spreads
    # Such differences always raise t, so weak signs in several series add up.
    threshold = 1.0 if t.sum() > _CLEAR_TOGETHER * len(t) ** 0.5 else _CLEAR
    return [name for name, own in zip(names, t, strict=True) if own > threshold]
