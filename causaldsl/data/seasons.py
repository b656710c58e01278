"""Seasons in series: lines in their spectra that their own past does not explain."""

import numpy as np

from causaldsl.data.series import Series
from causaldsl.kernels.arrays import Flags, Floats, Indices

_CLEAR = 25.0  # A χ² on two degrees of freedom that chance gives about four times in a million.
_MOST_SEASONS, _FEWEST_CYCLES, _BAND, _PADDING = 6, 4, 24, 32


def waves_of(series: Series, period: float) -> Floats:
    """(rows, 2) the cosine and the sine."""
    angles = 2 * np.pi * series.steps / period
    return np.column_stack([np.cos(angles), np.sin(angles)])


def seasons_of(series: Series, x: Floats, before: Indices) -> tuple[tuple[float, ...], Flags]:
    """The periods, and the columns of x that have any. `before[k]` are the rows k steps back."""
    periods: list[float] = []
    has_season, length = np.zeros(x.shape[1], np.bool_), int(series.steps.max()) + 1
    bands = (length // 2 - _FEWEST_CYCLES + 1) // _BAND
    for _ in range(_MOST_SEASONS if bands else 0):
        totals = np.array([np.bincount(series.steps, column, length) for column in x.T])
        power = abs(np.fft.rfft(totals))[:, _FEWEST_CYCLES:] ** 2
        usual = np.median(power[:, : bands * _BAND].reshape(len(power), bands, _BAND), axis=2)
        heights = power / (
            usual[:, np.minimum(np.arange(power.shape[1]) // _BAND, bands - 1)] + 1e-9
        )
        # The first band falls too steeply to judge by its median, unless its peak is inside it.
        heights[:, :2] = 0
        column, peak = np.unravel_index(heights.argmax(), heights.shape)
        if heights[column, peak] < 3 * np.log(heights.size) + 10:
            break
        cycles = peak + _FEWEST_CYCLES + np.linspace(-1, 1, 2 * _PADDING + 1)
        turns = np.exp(-2j * np.pi * np.outer(cycles / length, np.arange(length)))
        period = float(length / cycles[abs(turns @ totals[column]).argmax()])
        if abs(length / period - length / max(round(period), 2)) < 0.1:
            period = float(max(round(period), 2))
        waves = waves_of(series, period)
        if not (is_forced := _is_forced(x, before, waves)).any():
            break
        periods.append(period)
        has_season |= is_forced
        x = x - waves @ np.linalg.lstsq(waves, x)[0]
    return tuple(periods), has_season


def _is_forced(x: Floats, before: Indices, waves: Floats) -> Flags:
    """Whether the waves tell more of each column than the past does, unlike a loop's own swings."""
    past = np.column_stack([x[rows] for rows in before[1:]])
    if 3 * past.shape[1] > len(past):
        past = past[:, :0]
    both = np.column_stack([x[before[0]], waves[before[0]]])
    both -= past @ np.linalg.lstsq(past, both)[0]
    now, rest = both[:, :-2], both[:, -2:]
    explained = ((rest @ np.linalg.lstsq(rest, now, rcond=1e-6)[0]) ** 2).sum(axis=0)
    return np.asarray(explained > (_CLEAR + 2 * np.log(len(now))) * now.var(axis=0))
