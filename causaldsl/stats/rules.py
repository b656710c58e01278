"""Covariates that a guideline would compute: conjunctions of thresholds, and the worst of several.

Splines and their products only blur "over 65, and either diabetic or hypertensive". Where treatment
and outcome both follow such a rule, the two blurs multiply into a bias. Rules are found as in MARS
(Friedman 1991), with steps for hinges, by least squares on a fit's working response. After each
split its cuts move to their best places, given all else.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, compress
from typing import NamedTuple, TypeAlias

import numpy as np

from causaldsl.kernels.arrays import Flags, Floats
from causaldsl.stats.basis import Singles
from causaldsl.stats.codes import Threshold

RULE_COLUMNS = 8
"""The most columns in which rules are sought."""
_MOST_SPLITS, _MOST_CONDITIONS, _MOST_PARENTS = 24, 5, 96
_BINS, _SEARCHED_ROWS = 12, 4_000
# Each half of a split has at least so many rows.
_FEWEST_ROWS = 10
# z² that the luckiest candidate seldom has: to join the smooth fit, and to be split off at all.
NEEDED, _WORTH_A_SPLIT = 16.0, 9.0
# The search ends after so many splits in a row that the smooth fit has no need of: at first, and
# once it has needed one.
_PATIENCE = (3, 5)
# Slopes may change at so many thresholds, and reach so many standard deviations.
_MOST_REGIMES, _REACH = 4, 4.0

_Conditions: TypeAlias = frozenset[tuple[int, bool]]
"""The number of each threshold of a rule, and whether a row must lie above it."""
ScoreTest: TypeAlias = Callable[[Singles], Floats]
"""From (terms, rows) values to the z² with which each would join the smooth fit."""


class Rule(NamedTuple):
    """1 where each threshold is exceeded or not, as its flag says, and elsewhere 0."""

    conditions: tuple[tuple[Threshold, bool], ...]

    def __call__(self, x: Floats) -> Singles:
        """(points,) at (points, columns) x."""
        met = [(x[:, each.column] > each.cut) == is_above for each, is_above in self.conditions]
        return np.asarray(np.all(met, axis=0), np.float32)


class SlopeChange(NamedTuple):
    """A column less `centre` and over `scale`, above a threshold; 0 below it."""

    threshold: Threshold
    column: int
    centre: float
    scale: float

    def __call__(self, x: Floats) -> Singles:
        """(points,) at (points, columns) x."""
        z = ((x[:, self.column] - self.centre) / self.scale).clip(-_REACH, _REACH)
        return np.asarray(z * (x[:, self.threshold.column] > self.threshold.cut), np.float32)


class ExtremeColumn(NamedTuple):
    """The greatest of some columns, or the least, less `centre` and over `scale`."""

    columns: Sequence[int]
    pick: np.ufunc
    centre: float
    scale: float

    def __call__(self, x: Floats) -> Singles:
        """(points,) at (points, columns) x."""
        extreme = self.pick.reduce(x.T[self.columns])
        return np.asarray((extreme - self.centre) / self.scale, np.float32)


DerivedCovariate: TypeAlias = Rule | SlopeChange | ExtremeColumn


class WorkingRegression(NamedTuple):
    """Rows in random order, in which rules are to explain what smooth terms cannot.

    Attributes
    ----------
    x
        (rows, columns).
    smooth
        (terms, rows), with a constant.
    response, weights
        (rows,) the working response and weights of the fit that the rules would join.
    """

    x: Floats
    smooth: Singles
    response: Singles
    weights: Singles

    def head(self, rows: int) -> "WorkingRegression":
        """In the first rows."""
        x, smooth, response, weights = self
        return WorkingRegression(x[:rows], smooth[:, :rows], response[:rows], weights[:rows])


def find_extreme(
    regression: WorkingRegression, columns: list[int], test: ScoreTest
) -> list[ExtremeColumn]:
    """The extreme that the fit lacks most, if any, of the columns that raise or lower it most."""
    x, _, response, weights = regression.head(_SEARCHED_ROWS)
    own = x.T[columns]
    spreads = own.std(axis=1)  # A column may be constant in these rows, as in a sorted table.
    centred = own - own.mean(axis=1, keepdims=True)
    slopes = centred @ (weights * response) / np.where(spreads > 0, spreads, np.inf)
    ranked = [columns[place] for place in np.argsort(slopes)]
    best, greatest = [], NEEDED
    for order in (ranked, ranked[::-1]):
        for pick in (np.maximum, np.minimum):
            values = regression.x.T[order]
            for line, before in zip(values[1:], values, strict=False):
                pick(line, before, out=line)
            centres, scales = values[1:].mean(axis=1), values[1:].std(axis=1) + 1e-300
            statistics = test(((values[1:].T - centres) / scales).T.astype(np.float32))
            if statistics[k := int(statistics.argmax())] > greatest:
                best, greatest = (
                    [ExtremeColumn(order[: k + 2], pick, centres[k], scales[k])],
                    statistics[k],
                )
    return best


def find_rules(regression: WorkingRegression, columns: list[int], test: ScoreTest) -> list[Rule]:
    """The rules in these `columns`, or none if the fit has no need of any."""
    search = _RuleSearch(regression.head(_SEARCHED_ROWS), columns)
    is_needed, splits = False, 0
    while splits < _MOST_SPLITS:
        known = len(search.rules)
        splits += sum(search.split() for _ in range(_PATIENCE[is_needed]))
        new = search.found()[known:]
        if not new or test(np.array([rule(regression.x) for rule in new])).max() <= NEEDED:
            break
        is_needed = True
    if not is_needed:
        return []
    if len(regression.x) > _SEARCHED_ROWS:
        search = _RuleSearch(regression, columns, search.thresholds, search.rules)
    search.settle()
    return search.found()


def find_slope_changes(
    x: Floats, columns: list[int], rules: Sequence[Rule], test: ScoreTest
) -> list[SlopeChange]:
    """The slopes that the fit lacks, above the thresholds of the first `rules`."""
    thresholds = [*dict.fromkeys(each for rule in rules for each, _ in rule.conditions)]
    scales = [(column, x[:, column].mean(), x[:, column].std()) for column in columns]
    candidates = [SlopeChange(each, *own) for each in thresholds[:_MOST_REGIMES] for own in scales]
    statistics = test(np.array([each(x) for each in candidates]))
    return [*compress(candidates, statistics > NEEDED)]


class _RuleSearch:
    """A weighted regression on the smooth terms and on rules that grow.

    Attributes
    ----------
    thresholds, rules
        The rules share the thresholds, so that a cut is placed by all the rows that it divides. The
        first thresholds start at the columns' medians.
    """

    def __init__(
        self,
        regression: WorkingRegression,
        columns: list[int],
        thresholds: Sequence[Threshold] = (),
        rules: Sequence[_Conditions] = (),
    ) -> None:
        self._x, self._smooth, self._response, self._weights = regression
        self._order = {column: np.argsort(self._x[:, column]) for column in columns}
        quantiles = np.arange(1, _BINS) * len(self._x) // _BINS
        self._grid = [
            Threshold(column, cut)
            for column, order in self._order.items()
            for cut in self._x[order[quantiles], column].tolist()
        ]
        if not thresholds:
            self._steps = np.array([*map(self._exceeded, self._grid)], np.float32)
        self.thresholds = [*thresholds] or self._grid[_BINS // 2 - 1 :: _BINS - 1]
        self.rules = [*rules]
        self._is_above = [*map(self._exceeded, self.thresholds)]
        self._refit()

    def found(self) -> list[Rule]:
        """The rules, with the cuts as they are now."""
        return [
            Rule(tuple((self.thresholds[number], side) for number, side in sorted(conditions)))
            for conditions in self.rules
        ]

    def split(self) -> bool:
        """Add the halves of the parent whose split gains most, unless that may be luck."""
        parents = [*dict.fromkeys(self._parents())][:_MOST_PARENTS]
        mass = self._values(parents) * self._weights
        sums = mass * self._residuals
        above, whole = mass @ self._steps.T, mass.sum(axis=1, keepdims=True) + 1e-30
        contrasts = sums @ self._steps.T - above / whole * sums.sum(axis=1, keepdims=True)
        least = _FEWEST_ROWS * self._weights.mean()
        gains = contrasts**2 / np.maximum(above * (1 - above / whole), least / 2)
        gains *= np.minimum(above, whole - above) >= least
        parent, step = np.unravel_index(gains.argmax(), gains.shape)
        if gains[parent, step] <= _WORTH_A_SPLIT * np.mean(self._weights * self._residuals**2):
            return False
        number = len(self.thresholds)
        self.thresholds.append(self._grid[step])
        self._is_above.append(self._steps[step] > 0)
        self.rules += [parents[parent] | {(number, side)} for side in (False, True)]
        self._refit()
        for number, _ in sorted(self.rules[-1], reverse=True):
            self._move(number)
        return True

    def settle(self) -> None:
        """Move every cut, now that all the rules are known."""
        for _ in range(2):
            self._refit()
            for number in sorted({number for rule in self.rules for number, _ in rule}):
                self._move(number)

    def _parents(self) -> Iterator[_Conditions]:
        """Everything; each rule, and each less a condition, the latest first.

        Each column's halves are parents too, since a condition may matter only beside another.
        """
        yield frozenset()
        for number in range(len(self._order)):
            yield from (frozenset({(number, side)}) for side in (False, True))
        for conditions in self.rules[::-1]:
            if len(conditions) < _MOST_CONDITIONS:
                yield conditions
            yield from map(frozenset, combinations(sorted(conditions), len(conditions) - 1))

    def _exceeded(self, threshold: Threshold) -> Flags:
        return self._x[:, threshold.column] > threshold.cut

    def _values(self, rules: Sequence[_Conditions]) -> Singles:
        """(rules, rows)."""
        holds = np.ones((len(rules), len(self._x)), np.bool_)
        for line, conditions in zip(holds, rules, strict=True):
            for number, side in conditions:
                line &= self._is_above[number] == side
        return holds.astype(np.float32)

    def _refit(self) -> None:
        design = np.vstack([self._values(self.rules), self._smooth])
        weighted = design * self._weights
        information = (weighted @ design.T).astype(float)
        # Halves add up to their parent, so the design is singular.
        information += np.diag(1e-5 * information.diagonal() + 1e-9)
        self._coefficients = np.linalg.solve(information, weighted @ self._response)
        self._residuals = self._response - self._coefficients.astype(np.float32) @ design

    def _move(self, number: int) -> None:
        """Put one cut where the sum of squares is least, with the coefficients as they are."""
        jump = np.zeros(len(self._x), np.float32)
        for conditions, coefficient in zip(self.rules, self._coefficients.tolist(), strict=False):
            for side in (False, True):
                if (number, side) in conditions:
                    rest = self._values([conditions - {(number, side)}])[0]
                    jump += rest * (coefficient if side else -coefficient)
        if_below = self._residuals + jump * self._is_above[number]
        order = self._order[column := self.thresholds[number].column]
        ordered = self._x[:, column][order]
        losses = np.cumsum((self._weights * jump * (2 * if_below - jump))[order], dtype=float)
        last = np.where(ordered[:-1] < ordered[1:], losses[:-1], np.inf).argmin()
        self.thresholds[number] = Threshold(column, ordered[last] / 2 + ordered[last + 1] / 2)
        self._is_above[number] = self._exceeded(self.thresholds[number])
        self._residuals = if_below - jump * self._is_above[number]
