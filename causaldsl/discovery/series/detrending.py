"""Taking out of series the causes that no lag holds: units, dates, trends, shifts and seasons."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from causaldsl.data.calendar import calendar_columns, terms_of
from causaldsl.data.panels import lasting_differences
from causaldsl.data.series import Series
from causaldsl.data.stationarity import Drift, drift_of
from causaldsl.data.summary import SetAside
from causaldsl.data.table import Column, Table
from causaldsl.discovery.preparation.survey import listed
from causaldsl.errors import DataError
from causaldsl.ir.indices import lagged, series_of
from causaldsl.ir.names import listing
from causaldsl.kernels.arrays import Flags, Floats, Indices

FEWEST_ROWS, CALENDAR_LAGS = 30, 2
# Taking out a unit's mean biases each t by about √(units / steps) (Nickell 1981).
_UNITS_PER_STEP, _UNITS_FOR_DATES = 1.0, 10
_SHIFTS_NAMED = 6
# In a regression among random walks t has heavier tails than the normal (Dickey and Fuller 1979).
_ROWS_PER_STEP_OF_A_WALK = 2.0


@dataclass(frozen=True)
class Detrended:
    """Series with what is to be taken out: their `drift`, the units' means, and the `calendar`."""

    series: Series
    drift: Drift = field(default_factory=Drift)
    is_within_units: bool = False
    calendar: Series | None = None

    def table(self, lags: int, depth: int) -> Table:
        """The columns back to t − `depth`, for a search of the edges that span up to `lags` steps.

        Each lagged column is regressed for itself, as if the terms were in every equation.
        """
        series = self.series
        names = [lagged(name, lag) for name in series.table.names for lag in range(depth, -1, -1)]
        table, rows = series.lagged(names, keeps_gaps=True)
        if table.rows < FEWEST_ROWS:
            raise DataError(
                f"{table.rows:,} of the {series.table.rows:,} rows have {depth} earlier ones, and "
                f"a search needs {FEWEST_ROWS}; ask for fewer lags"
            )
        terms = np.hstack(
            [self.drift.terms(series, depth), *_calendar_terms(self.calendar, depth)]
        )[rows]
        if self.is_within_units:
            table = _less(table, _means(table.numbers(), series.units[rows]))
            terms = terms - _means(terms, series.units[rows]) if terms.size else terms
        if terms.size:
            table = _less(table, _fitted(table.numbers(), terms))
        worth = dict(series.table.rows_per_observation)
        own = tuple((name, worth[series_of(name)]) for name in names if series_of(name) in worth)
        return replace(table, lags=lags, rows_per_observation=own)

    def with_worth(self, rows_per_observation: Mapping[str, float]) -> "Detrended":
        """With so many rows of each of these series worth one independent row, or more."""
        table, worth = self.series.table, dict(self.series.table.rows_per_observation)
        worth |= {name: max(own, worth.get(name, 1)) for name, own in rows_per_observation.items()}
        table = replace(table, rows_per_observation=(*worth.items(),))
        return replace(self, series=replace(self.series, table=table))


def detrended(
    series: Series, lags: int, needed: Collection[str], *, latents: bool
) -> tuple[Detrended, list[str]]:
    """What must go from the series, and what was seen. `lags` is the least that may be searched."""
    seen, table = [], series.table
    dated = [name for name in calendar_columns(series) if name not in needed]
    calendar = None
    if 0 < len(dated) < len(table.names):
        calendar = replace(series, table=table.select(dated))
        aside = (*table.set_aside, *(SetAside(name, "follows from the time") for name in dated))
        series = replace(series, table=replace(table.without(dated), set_aside=aside))
        seen.append(f"columns that follow from the time, and so have no cause: {listed(dated)}")
    if (units := series.unit_count) > 1:
        series = _without_fixed_columns(series)
        seen.append(f"a panel of {units:,} units, by {listed([str(series.unit)])}")
    if units >= _UNITS_FOR_DATES:
        series = _less_means(series, series.steps)
        seen[-1] += ", less what they share at each time"
    if is_within_units := 1 < units <= _UNITS_PER_STEP * series.table.rows / units:
        seen[-1] += ", each less its own mean"
    elif units > 1 and not latents:
        _refuse_lasting_differences(series, lags)
    rest = _less_means(series, series.units) if is_within_units else series
    if calendar:
        terms = np.hstack([*_calendar_terms(calendar, 0)])
        rest = replace(rest, table=_less(rest.table, _fitted(rest.table.numbers(), terms)))
    drift = drift_of(rest)
    found = Detrended(series, drift, is_within_units, calendar)
    walks = dict.fromkeys(drift.wander, _ROWS_PER_STEP_OF_A_WALK)
    return found.with_worth(walks), [*seen, *_named(drift)]


def _calendar_terms(calendar: Series | None, depth: int) -> Iterator[Floats]:
    """A switch needs each lag. A weekday's lags add nothing, and a month's would be very many."""
    if calendar is None:
        return
    for name in calendar.table.names:
        yield (now := terms_of(calendar, name, 0))
        if now.shape[1] == 1:
            yield from (terms_of(calendar, name, lag) for lag in range(1, depth + CALENDAR_LAGS))


def _named(drift: Drift) -> list[str]:
    seen = []
    if drift.trend:
        seen.append(f"a trend in {listed(drift.trend)}, which was taken out of all series")
    if drift.shift:
        steps = ", ".join(f"{each:,}" for each in drift.shifts[:_SHIFTS_NAMED])
        seen.append(f"a shift in {listed(drift.shift)} after {steps} steps, which was taken out")
    if drift.wander:
        seen.append(
            f"no telling {listed(drift.wander)} from a random walk: such levels go together by "
            "chance, so only what their changes show counts as an edge"
        )
    if drift.season:
        periods = ", ".join(dict.fromkeys(f"{each:.4g}" for each in drift.periods))
        seen.append(f"a season of {periods} steps in {listed(drift.season)}, which was taken out")
    return seen


def _without_fixed_columns(series: Series) -> Series:
    table = series.table
    steps = np.diff(table.values, axis=0)[np.diff(series.units) == 0]
    fixed = [
        name for name, own in zip(table.names, steps.T, strict=True) if not (abs(own) > 0).any()
    ]
    if len(fixed) == len(table.names):
        raise DataError("no column changes within a unit, so there is no series to search")
    aside = (*table.set_aside, *(SetAside(name, "the same within each unit") for name in fixed))
    return replace(series, table=replace(table.without(fixed), set_aside=aside))


def _less(table: Table, fitted: Floats) -> Table:
    """Each column that is a number, less the `fitted` (rows, columns) but for its mean."""
    numbers = table.numbers() - (fitted - fitted.mean(axis=0))
    return as_numbers(table, ~np.isin(table.names, table.unordered), numbers)


def as_numbers(table: Table, is_number: Flags, numbers: Floats) -> Table:
    """With the flagged columns continuous, and their values taken from `numbers`."""
    values = np.where(is_number, numbers, table.values)
    columns = tuple(
        Column(each.name, declared=each.declared) if is_own else each
        for each, is_own in zip(table.columns, is_number, strict=True)
    )
    return replace(table, columns=columns, values=values)


def _less_means(series: Series, groups: Indices) -> Series:
    return replace(series, table=_less(series.table, _means(series.table.numbers(), groups)))


def _means(values: Floats, groups: Indices) -> Floats:
    """(rows, columns) the mean in each row's group."""
    means = [
        np.bincount(groups, np.nan_to_num(own)) / np.bincount(groups, ~np.isnan(own)).clip(1)
        for own in values.T
    ]
    return np.asarray(np.array(means).T[groups])


def _fitted(values: Floats, terms: Floats) -> Floats:
    """(rows, columns) the regression of each column on the terms, in the rows that it has."""
    design, is_gap = np.column_stack([np.ones(len(terms)), terms]), np.isnan(values)
    weights = np.linalg.pinv(design) @ values
    for j in np.flatnonzero(is_gap.any(axis=0)):
        weights[:, j] = np.linalg.lstsq(design[~is_gap[:, j]], values[~is_gap[:, j], j])[0]
    return np.asarray(design @ weights)


def _refuse_lasting_differences(series: Series, lags: int) -> None:
    if lasting := lasting_differences(series, lags):
        raise DataError(
            f"units differ for good in {listing(lasting)}, or effects take longer than was asked, "
            "and with so few steps for each unit that would pass for edges; allow for hidden "
            "causes with latents (--latents)"
        )
