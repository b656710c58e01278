"""What keeps a series from being stationary: a trend, a shift, a random walk, or a season.

Each is a cause that no lag holds. Two series that share one seem to cause each other.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from causaldsl.data.calendar import follows_the_time, terms_of
from causaldsl.data.seasons import seasons_of, waves_of
from causaldsl.data.serial import autocorrelations
from causaldsl.data.series import Series
from causaldsl.data.table import Column, Table
from causaldsl.kernels.arrays import Floats, Indices

_LAGS, _FEWEST_ROWS = 3, 30
_LEAST_STRETCH, _MOST_CAUSES, _CLEAR_CAUSE = 0.04, 8, 4.0
_UNIT_ROOT = -2.86  # The 5% point of Dickey and Fuller's t (MacKinnon 2010).
_DEGREES, _STEPS_PER_DEGREE, _MOST_SHIFTS, _TERMS_PER_SHIFT = (0, 2, 8, 16), 8, 2, 4
# By how much a course must raise 2 log L: so much, and so much for each term. It takes more in a
# series that may be a random walk, since a curve always follows a part of that.
_PLAINLY_STATIONARY, _IF_STATIONARY, _IF_NOT = -5.0, (16.0, 2.0), (25.0, 4.0)
# Its t must then be below this, less the root of the number of terms.
_BESIDE_A_COURSE = -4.5


class Drift(NamedTuple):
    """The series that have a `trend`, a `shift` of level or a `season`, and those that `wander`.

    Attributes:
        degree: That of a polynomial in time that spans the trends.
        shifts: The first step after each shift.
        periods: The seasons' lengths in steps.
    """

    trend: tuple[str, ...] = ()
    shift: tuple[str, ...] = ()
    wander: tuple[str, ...] = ()
    season: tuple[str, ...] = ()
    degree: int = 0
    shifts: tuple[int, ...] = ()
    periods: tuple[float, ...] = ()

    def terms(self, series: Series, depth: int) -> Floats:
        """(rows, k) terms that span the trends, shifts and seasons at all lags up to `depth`."""
        starts = sorted({step + k for step in self.shifts for k in range(-1, depth + 2)})
        waves = (waves_of(series, period) for period in self.periods)
        polynomial = _polynomial(series, self.degree)[:, 1:]
        return np.hstack([polynomial, series.steps[:, None] >= np.array(starts), *waves])


class _Course(NamedTuple):
    """A polynomial with some shifts: their (shifts, columns) steps, and what is left of x."""

    degree: int
    shifts: Indices
    rest: Floats


def drift_of(series: Series) -> Drift:
    """Each series gets the course in time beside which an autoregression fits best, if any helps.

    It wanders if Dickey and Fuller's augmented test then finds no pull back to that course.
    """
    table = series.table
    places = [j for j, name in enumerate(table.names) if name not in table.unordered]
    before = np.array([series.rows_before(lag) for lag in range(_LAGS + 1)])
    before = before[:, (before >= 0).all(axis=0)]
    if before.shape[1] < _FEWEST_ROWS or not places:
        return Drift()
    courses = [*_courses(series, x := _standard(table.numbers()[:, places], series))]
    pulls, noises = np.array([_dickey_fuller(each.rest, before) for each in courses]).swapaxes(0, 1)
    fixed, each_term = np.where(pulls[:1].T < _PLAINLY_STATIONARY, _IF_STATIONARY, _IF_NOT).T
    terms = np.array([[each.degree + _TERMS_PER_SHIFT * len(each.shifts)] for each in courses])
    penalties = (terms > 0) * (fixed + 2 * np.log(len(places))) + terms * each_term
    penalties[
        (terms > 0) & (pulls > _BESIDE_A_COURSE - np.sqrt(terms)) & (pulls[0] > _PLAINLY_STATIONARY)
    ] = np.inf
    best = (before.shape[1] * np.log(noises) + penalties).argmin(axis=0)
    if best.any():
        fitted = {j: x[:, j] - courses[best[j]].rest[:, j] for j in np.flatnonzero(best).tolist()}
        gains = _gains_beside_causes(x, fitted, before)
        best[[j for j in fitted if gains[j] < penalties[best[j], j]]] = 0
    chosen = [courses[k] for k in best]
    rest = np.array([each.rest[:, j] for j, each in enumerate(chosen)]).T
    # In a short panel units differ for good in what hardly changes, and that is no walk.
    wander = (pulls[best, range(len(best))] > _UNIT_ROOT) & x.any(axis=0)
    wander &= table.rows >= _FEWEST_ROWS * series.unit_count
    periods, season = seasons_of(series, rest, before)

    def named(flags: object) -> tuple[str, ...]:
        return tuple(sorted(table.names[places[j]] for j in np.flatnonzero(np.asarray(flags))))

    return Drift(
        named([each.degree for each in chosen]),
        named([len(each.shifts) for each in chosen]),
        named(wander),
        named(season),
        max(each.degree for each in chosen),
        tuple(sorted({int(step) for j, each in enumerate(chosen) for step in each.shifts[:, j]})),
        periods,
    )


def _gains_beside_causes(
    x: Floats, fitted: Mapping[int, Floats], before: Indices
) -> dict[int, float]:
    """How much each column's `fitted` course raises 2 log L, given the lags that matter beside it.

    The effect of a slow series looks like a trend, until that series is in the regression.
    """
    rows, count = before.shape[1], x.shape[1]
    past = np.hstack([x[each] for each in before[1:]])
    products, gains = past.T @ past, {}
    for j, course in fitted.items():
        own = np.column_stack([*course[before], np.ones(rows), x[before[0], j]])
        cross = past.T @ own
        gram = np.block([[products, cross], [cross.T, own.T @ own]]) + 1e-10 * rows * np.eye(
            len(cross) + len(own.T)
        )
        given, terms = (
            [*range(j, len(cross), count), len(gram) - 2],
            [*range(len(cross), len(gram) - 2)],
        )
        for _ in range(_MOST_CAUSES):
            variances, covariances = _partial_moments(gram, given + terms)
            shares = covariances[: len(cross)] ** 2 / (
                variances[: len(cross)].clip(1e-9) * variances[-1]
            )
            if rows * shares.max() < 2 * np.log(len(cross)) + _CLEAR_CAUSE:
                break
            given.append(int(shares.argmax()))
        without, beside = (_partial_moments(gram, each)[0][-1] for each in (given, given + terms))
        gains[j] = rows * float(np.log(without / beside))
    return gains


def _partial_moments(gram: Floats, given: list[int]) -> tuple[Floats, Floats]:
    """Each variable's sum of squares, and its products with the last, after those `given`."""
    loadings = np.linalg.solve(np.linalg.cholesky(gram[np.ix_(given, given)]), gram[given])
    return gram.diagonal() - (loadings**2).sum(axis=0), gram[-1] - loadings[:, -1] @ loadings


def without_calendar(series: Series, inputs: Collection[str]) -> Series:
    """Without those of the `inputs` that follow from the time, and less what they explain."""
    table = series.table
    calendar = [name for name in inputs if follows_the_time(series, name, may_only_rise=True)]
    if not calendar:
        return series
    terms = (terms_of(series, name, lag) for name in calendar for lag in range(_LAGS))
    rest = table.without(calendar)
    design, values = (
        np.hstack([np.ones((table.rows, 1)), *terms]),
        _standard(rest.numbers(), series),
    )
    residuals = values - design @ np.linalg.lstsq(design, values)[0]
    columns = tuple(Column(name) for name in rest.names)
    return replace(series, table=Table(columns, residuals, has_missing=False))


def _polynomial(series: Series, degree: int) -> Floats:
    return np.asarray(legvander(2 * series.steps / series.steps.max() - 1, degree))


def _courses(series: Series, x: Floats) -> Iterator[_Course]:
    """Polynomials of rising degree, from a constant, and the simplest ones with shifts."""
    degrees = [each for each in _DEGREES if each * _STEPS_PER_DEGREE <= series.steps.max()]
    polynomials = np.linalg.qr(_polynomial(series, degrees[-1]))[0]
    for place, degree in enumerate(degrees):
        basis = polynomials[:, : degree + 1]
        yield (
            course := _Course(
                degree, np.empty((0, x.shape[1]), np.int64), x - basis @ (basis.T @ x)
            )
        )
        if place < 2:
            yield from _with_shifts(series, course, basis)


def _with_shifts(series: Series, course: _Course, basis: Floats) -> Iterator[_Course]:
    """One more shift each time, where it lowers a column's sum of squares most (Bai 1997)."""
    order = np.argsort(-series.steps, kind="stable")  # A step is 1 in the first so many of these.
    sizes = np.arange(1, len(order) + 1) - (basis[order].cumsum(axis=0) ** 2).sum(axis=1)
    degree, shifts, rest = course
    sizes, found = np.broadcast_to(sizes[:, None], rest.shape), list[Floats]()
    for _ in range(_MOST_SHIFTS):
        gains = rest[order].cumsum(axis=0) ** 2 / np.maximum(sizes, 0.5)
        for edge in (0, series.steps.max(), *shifts):  # A short burst of noise is no shift.
            gains *= abs(series.steps[order, None] - edge) > _LEAST_STRETCH * series.steps.max()
        starts = series.steps[order[gains.argmax(axis=0)]]
        step = 1.0 * (series.steps[:, None] >= starts)
        step -= basis @ (basis.T @ step)
        for earlier in found:
            step -= earlier * np.vecdot(earlier.T, step.T)
        found.append(step := step / (np.linalg.norm(step, axis=0) + 1e-6))
        rest, shifts = rest - step * np.vecdot(step.T, rest.T), np.vstack([shifts, starts])
        sizes = sizes - step[order].cumsum(axis=0) ** 2
        yield _Course(degree, shifts, rest)


def _standard(values: Floats, series: Series) -> Floats:
    """With mean 0 and variance 1, and each gap on the line between its neighbours."""
    values = np.array(values, order="F")
    for column in values.T if series.table.has_missing else ():
        if (gaps := np.isnan(column)).any() and not gaps.all():
            column[gaps] = np.interp(np.flatnonzero(gaps), np.flatnonzero(~gaps), column[~gaps])
    values = np.nan_to_num(values - values.mean(axis=0))
    return np.asarray(values / (values.std(axis=0) + 1e-300))


def _dickey_fuller(x: Floats, before: Indices) -> tuple[Floats, Floats]:
    """Each column's t for a unit root in its autoregression, and the variance of its noise."""
    lags = np.ascontiguousarray(x.T).take(before, axis=1)
    products = lags @ lags.transpose(0, 2, 1)
    inverse = np.linalg.inv(products[:, 1:, 1:] + 1e-9 * np.eye(_LAGS))
    slopes = np.einsum("jab,jb->ja", inverse, products[:, 1:, 0])
    noise = (products[:, 0, 0] - np.vecdot(slopes, products[:, 1:, 0])) / before.shape[1]
    noise, pull = np.maximum(noise, 1e-12), slopes.sum(axis=1) - 1
    return pull / np.sqrt(noise * inverse.sum(axis=(1, 2))), noise


def rows_per_block(series: Series, depth: int) -> int:
    """So many consecutive rows that blocks of them are about independent.

    That is several times the longest integrated autocorrelation time, unless it leaves few blocks.
    """
    x = _standard(series.table.numbers(), series)
    correlations = autocorrelations(x)
    lasting = np.logical_and.accumulate(correlations > 0.05)
    memory = float((2 * (correlations * lasting).sum(axis=0) - 1).max())
    return int(max(min(max(6 * memory, 10 * depth), len(x) / 20), 2 * depth, 5))
