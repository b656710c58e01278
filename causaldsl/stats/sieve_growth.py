"""Forward selection of the jumps, bends and products that a sieve's residuals show it to lack.

For a candidate f, the weighted residuals r, and Q with orthonormal columns that span the sieve,

    z² = (Σ f r)² / (σ² (Σ w f² − ‖Σ w f Q‖²)).

Cumulative sums along a sorted column give it for a step and a hinge at every cut, as in the sup-LM
test (Andrews 1993) and MARS (Friedman 1991). A term enters only if the sandwich variance agrees.
"""

from collections.abc import Callable, Collection, Iterator
from math import inf, log
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr, stdtrit

from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.stats.least_squares import Whitening
from causaldsl.stats.sieve import (
    ROWS_BEYOND_CUT,
    Cosine,
    Joint,
    Monomial,
    Sieve,
    SieveTerm,
    values_of,
)

_ROUNDS, _MOST_TERMS, _ROWS_PER_TERM = 16, 80, 6
# A large fit is tested on a share of its rows, within bounds.
_TESTED_SHARE, _TESTED_ROWS = 0.3, (20_000, 100_000)
# z² must exceed this and 2 log(searches). A search along one column counts as so many products.
_LEAST_STATISTIC, _CUTS_PER_SEARCH = 7.0, 60
# Every cut is tried only if one of so many comes this close to the threshold.
_COARSE_CUTS, _CLOSE = 128, 0.7
_MOST_STEMS = 2
_PROPOSED_PRODUCTS, _LONGEST_PRODUCT = 24, 4
# The share of a term's square that must lie outside the sieve, for the fit to stay well determined.
_LEAST_NOVELTY = 1e-6
# Residuals with this share of the response's variance are taken as none.
_EXACT = 1e-6


def grow_sieve(
    sieve: Sieve,
    residuals: Floats,
    weights: Floats,
    units: Indices,
    variance: float,
    treatments: Collection[int],
    add_first: Callable[["Growth"], None],
) -> float:
    """Add the terms that the sieve lacks; the share of σ² that is left to those without room.

    `residuals`, `weights` and `units` have one value for each of the sieve's own rows, and rows of
    one unit may share their noise. `variance` is the response's. A jump or a bend is also sought in
    the effect of each column in `treatments`. `add_first` may add terms that these would only blur.
    """
    if not sieve.straight_factors or residuals.var() <= _EXACT * variance:
        return 0.0
    growth = Growth(sieve, residuals, weights, units, treatments)
    add_first(growth)
    for _ in range(_ROUNDS):
        size = len(sieve.terms)
        growth.add_significant()
        if growth.dispersion <= _EXACT * variance:
            return 0.0
        if len(sieve.terms) == size and not growth.unmet_share:
            return 0.0
        if len(sieve.terms) == size:
            break
    return max(growth.unmet_share, growth.serial_correlation())


class Growth:
    """A least-squares fit that takes one term at a time, by Gram-Schmidt.

    Its arrays hold each row times the root of its weight.

    Attributes
    ----------
    rows
        The places of those that are tested. `columns`, `roots`, `units` and `design` have these.
    most
        The number of terms that the rows can bear.
    unmet_share
        The most of the residual variance that a significant term without room would explain.
    """

    def __init__(
        self,
        sieve: Sieve,
        residuals: Floats,
        weights: Floats,
        units: Indices,
        treatments: Collection[int],
    ) -> None:
        self.rows = rows = _tested_rows(len(residuals))
        self.sieve, self.columns = sieve, [x[rows] for x in sieve.standard]
        self.roots = np.sqrt(weights[rows] / weights[rows].mean())
        self.units = np.unique(units[rows], return_inverse=True)[1]
        self.most = min(len(sieve.terms) + _MOST_TERMS, len(rows) // _ROWS_PER_TERM)
        design = sieve.standard_design(self.columns, len(rows)).T * self.roots
        self.design, self._basis = design, Whitening(design @ design.T).root.T @ design
        self._residuals = self.beyond_sieve(self.roots * residuals[rows])
        self._factors: list[Monomial] = [*sieve.straight_factors]
        own = [(factor,) for factor in self._factors if factor.column in treatments]
        self._stems: list[SieveTerm] = [(), *own[:_MOST_STEMS]]
        self._orders = {j: np.argsort(self.columns[j]) for j in sieve.numeric_columns}
        self._refined: set[int] = set()
        searches = _CUTS_PER_SEARCH * len(self._stems) * len(self._orders)
        self._threshold = _LEAST_STATISTIC + 2 * log(searches + len(design) * len(self._factors))
        self.unmet_share = 0.0

    @property
    def dispersion(self) -> float:
        """σ²."""
        squares = float(self._residuals @ self._residuals)
        return squares / max(len(self._residuals) - len(self._basis), 1)

    def serial_correlation(self) -> float:
        """About the share of σ² that the roughest function of one column would explain.

        It is the greatest correlation of the residuals of neighbours in a column's order.
        """
        ordered = (self._residuals[order] for order in self._orders.values())
        return max((float(r[1:] @ r[:-1] / (r @ r)) for r in ordered), default=0.0)

    def add_significant(self) -> None:
        """One round. The strongest candidate goes first, as the others may only be its echoes."""
        self.unmet_share = 0.0
        candidates = [*self._cuts(), *self._products()]
        gains = {term: self.gain(self.beyond_sieve(self.values(term))) for term in candidates}
        for term in sorted(gains, key=gains.__getitem__, reverse=True):
            if gains[term] <= self._threshold * self.dispersion:
                break
            novel = self.beyond_sieve(self.values(term))
            if (gain := self.gain(novel)) < gains[term] / 2 or not self.is_significant(
                novel, self._threshold
            ):
                continue
            if len(self.sieve.terms) >= self.most:
                share = gain / float(self._residuals @ self._residuals)
                self.unmet_share = max(self.unmet_share, share)
                continue
            self.add(term)
            self._add_companions(term)

    def _add_companions(self, term: SieveTerm) -> None:
        """A new jump or bend comes by itself too, and a column's first bend brings more knots.

        What is left when no single knot is significant would still bias a contrast of near values.
        """
        factor = term[-1]
        if not isinstance(factor, Monomial) or factor in self._factors:
            return
        self._factors.append(factor)
        companions = [factor]
        if not factor.is_step and factor.column not in self._refined:
            self._refined.add(factor.column)
            companions += self.sieve.hinges(factor.column)
        for each in companions:
            if len(self.sieve.terms) < self.most:
                self.add((each,))

    def add(self, term: SieveTerm) -> None:
        """Fit it too, unless the sieve spans it."""
        values = self.values(term)
        novel = self.beyond_sieve(self.beyond_sieve(values))  # Twice, against rounding.
        if not novel.any():
            return
        novel /= np.linalg.norm(novel)
        self.sieve.terms.append(term)
        self.design = np.vstack([self.design, values])
        self._basis = np.vstack([self._basis, novel])
        self._residuals -= novel * (novel @ self._residuals)

    def values(self, term: SieveTerm) -> Floats:
        """(rows,) times the roots."""
        return np.asarray(np.prod([self.roots, *(values_of(f, self.columns) for f in term)], 0))

    def beyond_sieve(self, values: Floats) -> Floats:
        """What the sieve leaves of the values; 0 if that is next to nothing."""
        left = values - self._basis @ values @ self._basis
        return np.asarray(left * (left @ left > _LEAST_NOVELTY * (values @ values)))

    def gain(self, novel: Floats) -> float:
        """The fall in the sum of squares."""
        return float((novel @ self._residuals) ** 2 / (novel @ novel)) if novel.any() else 0.0

    def is_significant(self, novel: Floats, threshold: float) -> bool:
        """By σ², and by Student's t over the units, which no outlier or single cluster passes."""
        scores = np.bincount(self.units, novel * self._residuals)
        if len(scores) < 2 or self.gain(novel) <= threshold * self.dispersion:
            return False
        quantile = stdtrit(len(scores) - 1, ndtr(-np.sqrt(threshold)))
        return bool(scores.sum() ** 2 > quantile**2 * len(scores) * scores.var(ddof=1))

    def _cuts(self) -> Iterator[SieveTerm]:
        """The best step and the best hinge in each column, alone and times each treatment."""
        for stem in self._stems:
            values = self.values(stem)
            parts = np.multiply(
                np.vstack([self._residuals, self._basis]).T, values[:, None], order="C"
            )
            for column, order in self._orders.items():
                if not stem or stem[0].column != column:
                    search = _CutSearch(column, self.columns[column], order, parts, values**2)
                    cuts = search.best(self._threshold * self.dispersion)
                    yield from ((*stem, factor) for factor in cuts)

    def _products(self) -> Iterator[SieveTerm]:
        """The terms times one more factor that look best, without allowing for the sieve.

        Products of cosines come in whole degrees, within which their errors cancel in an average.
        Extending only some of them would bias it.
        """
        factors = np.array([each.of(self.columns[each.column]) for each in self._factors])
        factors -= factors.mean(axis=1, keepdims=True)
        sums = self.design @ (factors * self._residuals).T
        gains = sums**2 / np.maximum(self.design**2 @ (factors**2).T, 1e-300)
        proposed = 0
        for place in np.argsort(-gains, axis=None).tolist():
            row, column = divmod(place, len(self._factors))
            if proposed == _PROPOSED_PRODUCTS or gains[row, column] < self.dispersion:
                return
            stem, factor = self.sieve.terms[row], self._factors[column]
            is_open = all(
                f.column != factor.column and not isinstance(f, Cosine | Joint) for f in stem
            )
            if len(stem) < _LONGEST_PRODUCT and is_open:
                proposed += 1
                yield (*stem, factor)


class _CutSearch(NamedTuple):
    """The search along one column, whose `values` are sorted by `order`.

    `parts` is (rows, 1 + rank): the residuals and the basis, times the stem that the step or hinge
    would multiply. `squares` are the stem's.
    """

    column: int
    values: Floats
    order: Indices
    parts: Floats
    squares: Floats

    def best(self, least: float) -> list[Monomial]:
        """The step and the hinge that lower the sum of squares most, if by more than `least`."""
        ordered = self.values[self.order]
        cuts = np.arange(ROWS_BEYOND_CUT, len(ordered) - ROWS_BEYOND_CUT + 1)
        cuts = cuts[ordered[cuts - 1] < ordered[cuts]]
        if not len(cuts):
            return []
        ranks = np.linspace(cuts[0], cuts[-1], _COARSE_CUTS)
        if not any(self._among(np.unique(cuts[cuts.searchsorted(ranks)]), _CLOSE * least)):
            return []
        return [*self._among(cuts, least)]

    def _among(self, cuts: Indices, least: float) -> Iterator[Monomial]:
        """A cut is the number of rows below it."""
        x, rows = self.values, self.order[: cuts[-1]]
        knots, before = x[self.order[cuts]], x[self.order[cuts - 1]]

        def below(factor: Floats, summands: Floats) -> Floats:
            bins = sparse.csr_array((factor[rows], rows, np.append(0, cuts)), (len(cuts), len(x)))
            return np.asarray(np.cumsum(bins @ summands, axis=0))

        ones = np.ones(len(x))
        step, mass = below(ones, self.parts), below(ones, self.squares)
        hinge = knots[:, None] * step - below(x, self.parts)
        moment = knots**2 * mass - 2 * knots * below(x, self.squares) + below(x**2, self.squares)
        for sums, total, degree in ((step, mass, 0), (hinge, moment, 1)):
            novel = total - np.vecdot(sums[:, 1:], sums[:, 1:])
            gains = sums[:, 0] ** 2 / np.where(novel > _LEAST_NOVELTY * abs(total), novel, inf)
            if gains[best := int(gains.argmax())] > least:
                at = knots[best] if degree else (before[best] + knots[best]) / 2
                yield Monomial(self.column, degree, float(at), is_step=not degree)


def _tested_rows(count: int) -> Indices:
    size = int(np.clip(_TESTED_SHARE * count, *_TESTED_ROWS))
    if count <= size:
        return np.arange(count)
    return np.sort(np.random.default_rng(count).choice(count, size, replace=False))
