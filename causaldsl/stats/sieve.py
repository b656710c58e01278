"""The basis of a series regression: as rich as the rows allow, before the response is read."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from causaldsl.kernels.arrays import Floats
from causaldsl.stats.least_squares import partial_out

_TERMS = 120
_ROWS_PER_TERM = 12
_ROWS_FOR_CURVES = 40
"""Within rarer strata, the continuous variables have the effects that they have elsewhere."""
_QUANTILES = 17
_VALUES_PER_PIECE = 8
_MOST_SATURATED, _ATOM_SHARE = 24, 0.1
# A column has very long tails if its interquartile range is fewer standard deviations.
_VERY_LONG_TAILED = 0.5
_LEAST_NEW_ROWS = 0.01
ROWS_BEYOND_CUT = 10
"""A step or a hinge needs so many rows on each side."""


class Monomial(NamedTuple):
    """A function of one column: a level's indicator (degree 0), a power, or a truncated power.

    `at` is the level or the knot. With `is_step`, it is the indicator of the values beyond `at`.
    With `is_raw`, it is a compressed column on its own scale.
    """

    column: int
    degree: int
    at: float | None = None
    is_step: bool = False
    is_raw: bool = False

    def of(self, values: Floats) -> Floats:
        """Its value in each row."""
        if self.is_raw:
            return np.sinh(values)
        if self.is_step and self.at is not None:
            return np.asarray(values > self.at if self.at > 0 else values < self.at, np.float64)
        if self.degree == 0:
            return np.asarray(values == self.at, np.float64)
        if self.at is not None:
            # Truncated powers point away from the centre, which keeps them far from collinear.
            values = np.maximum(0, values - self.at if self.at > 0 else self.at - values)
        return np.asarray(prod([values] * self.degree))


class Cosine(NamedTuple):
    """A cosine of a column's rank. Unlike a high power it is bounded, so no tail can steer it."""

    column: int
    degree: int
    quantiles: tuple[float, ...]

    def of(self, values: Floats) -> Floats:
        """Its value in each row."""
        angles = np.linspace(0, np.pi * self.degree, len(self.quantiles))
        return np.asarray(np.cos(np.interp(values, self.quantiles, angles)))


class _Cardinal(NamedTuple):
    """The cubic spline that is 1 at one of its knots, the `values`, and 0 at the others."""

    column: int
    degree: int
    values: tuple[float, ...]
    at: float

    def of(self, values: Floats) -> Floats:
        """Its value in each row."""
        from scipy.interpolate import CubicSpline  # It is slow to import, and seldom needed.

        return np.asarray(CubicSpline(self.values, np.equal(self.values, self.at))(values))


@dataclass(frozen=True, eq=False)
class Joint:
    """A function of several columns that is no product, such as a rule. It is a term by itself.

    The `function` reads (points, columns) values.
    """

    function: Callable[[Floats], NDArray[Any]]
    column: int = -1
    degree: int = -1


Factor = Monomial | Cosine | _Cardinal | Joint
SieveTerm = tuple[Factor, ...]
"""A product of functions of different columns. The empty product is the intercept."""


def values_of(factor: Factor, standard: Sequence[Floats]) -> Floats:
    """Its value in each row."""
    if isinstance(factor, Joint):
        return factor.function(np.array(standard).T).astype(np.float64)
    return factor.of(standard[factor.column])


class Sieve:
    """Indicators, cubic splines and their products (Newey 1994).

    Columns with `levels` hold codes. Without `curved` there are only indicators and straight lines.
    The products stop at degree three. `fine` adds more knots, and products whose degree grows.
    The categories in `skip` get no terms. A column among the `treatments` that has few values gets
    a free mean at each: a contrast of two of them would show any error of a smoother curve in full.
    So does a value that many rows share, such as no dose at all. With `compresses`, the terms of a
    column with very long tails read its inverse hyperbolic sine, so that a few rows do not steer
    them; one more term is the column itself.

    Attributes
    ----------
    terms
        One for each column of the design, with the intercept first.
    standard
        The columns, of which the numbers are centred and scaled. The terms read these.
    """

    def __init__(
        self,
        columns: Sequence[Floats],
        levels: Sequence[int],
        rows: int,
        *,
        curved: bool,
        fine: bool = False,
        skip: Collection[int] = (),
        treatments: Collection[int] = (),
        compresses: bool = False,
    ) -> None:
        self.numeric_columns = [j for j, count in enumerate(levels) if not count]
        self._scales = [
            (0.0, 1.0) if count else (float(np.median(column)), float(column.std()) or 1.0)
            for column, count in zip(columns, levels, strict=True)
        ]
        self._raw: list[Monomial] = []
        for j in self.numeric_columns if curved and compresses else ():
            centre, sd = self._scales[j]
            spread = float(np.ptp(np.quantile(columns[j], [0.25, 0.75])))
            if 0 < spread < _VERY_LONG_TAILED * sd and len(np.unique(columns[j])) > _MOST_SATURATED:
                self._scales[j] = centre, spread
                self._raw.append(Monomial(j, 1, is_raw=True))
        self.standard = self._standardised(columns)
        self._monomials = [
            [] if j in skip else _monomials(j, x, levels[j], rows)
            for j, x in enumerate(self.standard)
        ]
        self.terms = self._richest_terms(min(_TERMS, rows // _ROWS_PER_TERM) if curved else 0)
        if curved and fine:
            room = rows // _ROWS_PER_TERM - len(self.terms)
            if len(knots := self._extra_knots(levels, rows)) <= min(room, _TERMS):
                cosines = self._cosine_products(
                    levels, min(int(rows ** (1 / 3)), room - len(knots))
                )
                self.terms += knots + cosines
        self.terms += [(factor,) for factor in self._raw]
        for column in self.numeric_columns:
            if curved and column in treatments:
                self._saturate(column, rows)

    @property
    def linear_terms(self) -> list[int]:
        """The design's columns for the intercept, single indicators and first powers."""
        straight = {(), *((factor,) for factor in self.straight_factors)}
        return [i for i, t in enumerate(self.terms) if t in straight or not (t[1:] or t[0].degree)]

    @property
    def straight_factors(self) -> list[Monomial]:
        """Each indicator of a category's level, and each first power."""
        return [each for own in (*self._monomials, self._raw) for each in own if each.degree <= 1]

    def hinges(self, column: int) -> list[Monomial]:
        """A linear spline with about ∛rows / 2 pieces that hold equally many rows."""
        values = self.standard[column]
        shares = np.linspace(0, 1, round(len(values) ** (1 / 3) / 2) + 1)[1:-1]
        knots = np.unique(np.quantile(values, shares, method="nearest"))
        return [Monomial(column, 1, knot) for knot in knots.tolist()]

    def add_indicators(self, column: int) -> None:
        """Give a column of numbers an indicator for each of its values but the first."""
        values = np.unique(self.standard[column])[1:]
        self.terms += [(Monomial(column, 0, float(value)),) for value in values]

    def add_step(self, column: int, cut: float) -> None:
        """Add a step at this value of a column, if it has none and enough rows on both sides."""
        values = self.standard[column]
        at = float(self._standardised([np.array([cut])] * len(self.standard))[column][0])
        steps = (f for term in self.terms for f in term if isinstance(f, Monomial) and f.is_step)
        fewest = min(np.count_nonzero(values < at), np.count_nonzero(values > at))
        if fewest >= ROWS_BEYOND_CUT and all(each.column != column for each in steps):
            step = Monomial(column, 0, at, is_step=True)
            # A rule may have the same step in these rows, and differ from it between them.
            left = partial_out(step.of(values), self.standard_design(self.standard, len(values)))
            if left @ left > _LEAST_NEW_ROWS:
                self.terms.append((step,))

    def design(self, columns: Sequence[Floats], size: int) -> Floats:
        """(size, terms): the terms at the `size` points that the columns hold."""
        return self.standard_design(self._standardised(columns), size)

    def standard_design(self, standard: Sequence[Floats], size: int) -> Floats:
        """The same for columns in the units of `standard`."""
        factors = {each: values_of(each, standard) for each in set().union(*self.terms)}
        design = np.empty((len(self.terms), size))
        design[0] = 1
        # A term comes after the one that lacks its last factor, unless that is a single factor.
        rows: dict[SieveTerm, Floats] = {(factor,): values for factor, values in factors.items()}
        rows[()] = design[0]
        for term, row in zip(self.terms[1:], design[1:], strict=True):
            rows[term] = np.multiply(rows[term[:-1]], factors[term[-1]], out=row)
        return design.T

    def _saturate(self, column: int, rows: int) -> None:
        """Free the mean at each common value: by a knot there, or among many by an indicator."""
        distinct, counts = np.unique(self.standard[column], return_counts=True)
        if len(distinct) > _MOST_SATURATED:
            atoms = distinct[counts > _ATOM_SHARE * counts.sum()].tolist()
            self.terms += [(Monomial(column, 0, at),) for at in atoms]
            return
        is_knot = counts * rows >= _ROWS_PER_TERM * counts.sum()  # A row may be repeated.
        is_knot[[0, -1]] = True
        values = tuple(distinct[is_knot].tolist())
        curve = [t for t in self.terms if len(t) == 1 and t[0].column == column and t[0].degree > 1]
        if len(curve) + 2 < len(values):
            self.terms = [term for term in self.terms if term not in curve]
            self.terms += [(_Cardinal(column, 3, values, at),) for at in values[1:-1]]

    def _standardised(self, columns: Sequence[Floats]) -> list[Floats]:
        standard = [(x - at) / sd for x, (at, sd) in zip(columns, self._scales, strict=True)]
        for factor in self._raw:
            standard[factor.column] = np.arcsinh(standard[factor.column])
        return standard

    def _richest_terms(self, budget: int) -> list[SieveTerm]:
        """The first of a descending list of sieves that has at most `budget` terms."""
        alone: list[SieveTerm] = [(), *((factor,) for own in self._monomials for factor in own)]
        # An indicator that costs nothing gives each stratum a surface of its own.
        for degree, indicator_cost in ((3, 0), (3, 1), (2, 1)):
            products = (
                t for t in self._products(self._monomials, (), degree, indicator_cost) if t[1:]
            )
            terms = alone + list(islice(products, budget))
            if len(terms) <= budget:
                return terms
        for degree in (3, 2):
            if len(terms := [t for t in alone if not t or t[0].degree <= degree]) <= budget:
                return terms
        return [term for term in alone if not term or term[0].degree <= 1]

    def _extra_knots(self, levels: Sequence[int], rows: int) -> list[SieveTerm]:
        """One more knot in the middle of each piece of each spline."""
        return [
            (Monomial(j, 3, knot),)
            for j, values in enumerate(self.standard)
            if not levels[j]
            for knot in _knots(np.unique(values), rows, 0.5)
        ]

    def _cosine_products(self, levels: Sequence[int], budget: int) -> list[SieveTerm]:
        """All products of cosines and indicators, up to the highest degree within the budget."""
        found: list[SieveTerm] = []
        shares = np.linspace(0, 1, _QUANTILES)
        distinct, known = [*map(np.unique, self.standard)], set(self.terms)
        quantiles = [tuple(np.quantile(x, shares).tolist()) for x in distinct]
        for degree in range(2, budget + 2):
            degrees = [range(1, min(degree, len(x) // _VALUES_PER_PIECE)) for x in distinct]
            factors: list[Sequence[Monomial | Cosine]] = [
                own if levels[j] else [Cosine(j, d, quantiles[j]) for d in degrees[j]]
                for j, own in enumerate(self._monomials)
            ]
            products = (
                t for t in self._products(factors, (), degree, 1) if t[1:] and t not in known
            )
            if len(terms := list(islice(products, budget + 1))) > budget:
                break
            found = terms
        return found

    def _products(
        self,
        factors: Sequence[Sequence[Monomial | Cosine]],
        term: SieveTerm,
        left: int,
        indicator_cost: int,
    ) -> Iterator[SieveTerm]:
        """The products that extend `term` by later columns, with at most `left` more degrees."""
        for own in factors[term[-1].column + 1 if term else 0 :]:
            for factor in own:
                cost, longer = factor.degree or indicator_cost, (*term, factor)
                if cost <= left and self._has_enough_rows(longer):
                    yield longer
                    yield from self._products(factors, longer, left - cost, indicator_cost)

    def _has_enough_rows(self, term: SieveTerm) -> bool:
        """Whether a curve within a stratum has enough rows, inside it and outside."""
        indicators = (
            factor for factor in term if isinstance(factor, Monomial) and not factor.degree
        )
        inside = [self.standard[factor.column] == factor.at for factor in indicators]
        if len(inside) in (0, len(term)):
            return True
        rows = np.logical_and.reduce(inside)
        return bool(_ROWS_FOR_CURVES <= rows.sum() <= len(rows) - _ROWS_FOR_CURVES)


def _monomials(column: int, values: Floats, levels: int, rows: int) -> list[Monomial]:
    if levels:
        return [Monomial(column, 0, float(code)) for code in np.unique(values)[1:]]
    distinct = np.unique(values)
    powers = [Monomial(column, degree) for degree in (1, 2, 3) if degree < len(distinct)]
    return powers + [Monomial(column, 3, knot) for knot in _knots(distinct, rows, 1)]


def _knots(distinct: Floats, rows: int, first: float) -> list[float]:
    """Evenly spaced quantiles, of which the lowest is `first` pieces from the minimum."""
    pieces = min(int(rows**0.2), len(distinct) // _VALUES_PER_PIECE)
    return [*map(float, np.quantile(distinct, np.arange(first, pieces) / max(pieces, 1)))]
