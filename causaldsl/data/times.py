"""A table's column of times, as whole numbers of steps: numbers, dates, or labels such as V2."""

import re
import warnings
from collections.abc import Iterator

import numpy as np

from causaldsl.data.cells import Cells
from causaldsl.errors import DataError
from causaldsl.ir.names import shown
from causaldsl.kernels.arrays import Floats, Indices

_NUMBERED = re.compile(r"([^\W\d]*[ _.]?)(\d+)(?:[.,]0+)?")
PERIOD = re.compile(r"(\d{4})[ :.-]?([MQmq])(\d\d?)")
"""A month or a quarter, as in 2019M07 and 2019-Q3."""
_DAY = 86_400
# Times may be off their grid by this share of a step, and the grid may be so many times the rows.
_JITTER, _SPARSEST = 0.15, 20
_MONTH = 28 * _DAY, 31 * _DAY


def moments_of(cells: Cells, name: str) -> tuple[Floats, bool]:
    """Each row's time as a number, and whether that counts seconds since 1970."""
    values = cells.values[:, cells.names.index(name)]
    if (strays := cells.strays.get(name)) and len(strays.rows):
        text = strays.texts[int(strays.codes[0])]
        raise DataError(f"{cells.locate(int(strays.rows[0]))}: {shown(text)} is no time")
    if np.isnan(values).any():
        raise DataError(f"{cells.locate(int(np.isnan(values).argmax()))}: {shown(name)} is blank")
    if (labels := cells.labels.get(name)) is None:
        return _from_digits(values)
    codes, texts = values.astype(np.int64), [text.strip() for text in labels.texts]
    if len(periods := [*filter(None, map(PERIOD.fullmatch, texts))]) == len(texts):
        counts = [int(p[1]) * (4 if p[2] in "Qq" else 12) + int(p[3]) for p in periods]
        return np.array(counts, np.float64)[codes], False
    numbered = [*filter(None, map(_NUMBERED.fullmatch, texts))]
    if len(numbered) == len(texts) and len({each[1].casefold() for each in numbered}) == 1:
        return np.array([float(each[2]) for each in numbered])[codes], False
    if labels.scale == "ordinal":
        return values, False
    readings = {seconds.tobytes(): seconds for seconds in _as_dates(texts)}
    if not readings:
        raise DataError(
            f"column {shown(name)} holds times such as {shown(texts[0])}, which are neither "
            "numbers nor dates in one spelling; number them, or write dates as 2024-03-31"
        )
    # 1/2/2024 is read in the way that makes the most even steps.
    by_steps = sorted(readings.values(), key=_kinds_of_step)
    if by_steps[1:] and _kinds_of_step(by_steps[0]) == _kinds_of_step(by_steps[1]):
        raise DataError(
            f"dates such as {shown(texts[0])} in column {shown(name)} may have the day or the "
            "month first; write them as 2024-03-31"
        )
    return by_steps[0][codes], True


def _from_digits(values: Floats) -> tuple[Floats, bool]:
    """Numbers stay, unless they spell dates as 20190731, months as 201907 or quarters as 20193."""
    for scale, last in (10_000, 1231), (100, 12), (10, 4):
        years, parts = np.divmod(values, scale)
        are_years = ((years >= 1000) & (years < 3000) & (parts % 1 == 0)).all()
        if are_years and ((parts >= 1) & (parts <= last)).all() and (scale > 100 or np.ptp(years)):
            if scale <= 100:
                return years * last + parts, False
            distinct, places = np.unique(values, return_inverse=True)
            for seconds in _as_dates([f"{each:.0f}" for each in distinct]):
                return seconds[places], True
    return values, False


def _as_dates(texts: list[str]) -> Iterator[Floats]:
    """The seconds since 1970, for each way in which all the texts are dates."""
    import pandas as pd

    for options in ({"format": "ISO8601"}, {"dayfirst": False}, {"dayfirst": True}):
        with warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(texts, errors="coerce", utc=True, **options)
        if not dates.hasnans:
            yield np.asarray(dates.as_unit("ms").asi8 / 1000)
            if "format" in options:
                return


def _kinds_of_step(seconds: Floats) -> float:
    """The longest step over the shortest."""
    steps = np.diff(np.unique(seconds))
    return round(float(steps.max() / steps.min()), 1) if len(steps) else 1.0


def steps_of(cells: Cells, name: str) -> Indices:
    """Each row's step, from 0. Months count as equal, and so do the days of a working week."""
    moments, are_dates = moments_of(cells, name)
    distinct, places = np.unique(moments, return_inverse=True)
    if len(distinct) < 2:
        raise DataError(f"column {shown(name)} has one time only")
    if are_dates:
        distinct = _on_the_calendar(distinct)
    gaps = np.diff(distinct)
    usual = np.mean(gaps[gaps < 1.5 * np.quantile(gaps, 0.1, method="lower")])
    counts = gaps / usual
    if (is_off := (abs(counts - counts.round()) > _JITTER) | (counts < 0.5)).any():
        row = int(np.argmax(places == is_off.argmax() + 1))
        raise DataError(
            f"{cells.locate(row)}: the times in column {shown(name)} are not evenly spaced, and a "
            "lag needs one length; average the rows within equal periods"
        )
    steps = np.append(0, counts.round().cumsum()).astype(np.int64)
    if steps[-1] > _SPARSEST * len(steps):
        raise DataError(f"nearly all steps are missing between the times in column {shown(name)}")
    return np.asarray(steps[places])


def _on_the_calendar(seconds: Floats) -> Floats:
    """Sorted dates as months, if they are at least that far apart, or as working days."""
    days = (seconds // _DAY).astype(np.int64).astype("datetime64[D]")
    gaps = np.diff(seconds)
    if gaps.min() >= _MONTH[0] - 3 * _DAY and (gaps % (7 * _DAY)).any():
        return days.astype("datetime64[M]").astype(np.float64)
    if gaps.min() >= 0.9 * _DAY and np.median(gaps) < 1.1 * _DAY and np.is_busday(days).all():
        return np.busday_count(days[0], days).astype(np.float64)
    return seconds
