"""The largest region of the covariates that an estimate needs, and in which its rows are absent.

A region is a box: a range of values, or a set of levels, in each of up to three variables. Of m own
rows, k lie in it, and it has the share s of the estimate. Its unsupported share is

    s − c k / n − chance / m,    c = max(10, √n),

where n is m or, if they are fewer, the rows that the estimate is about. So one row may stand for at
most c times the average share. `chance` is about how many rows the emptiest such box would miss by
luck alone. The search is a maximum-subarray problem in each variable (Kadane's algorithm), started
from every variable and from a coarse grid on every pair.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import inf, log, sqrt
from typing import NamedTuple

import numpy as np

from causaldsl.data.table import Column, Table
from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.stats.strata import thinned

_SEARCHED_ROWS = 3_000
"""Of the own rows, and of the others. What the search finds is then measured on all."""
_GRID = 6
_PAIRED_COLUMNS, _REFINED_PAIRS = 24, 2
_MOST_LEVELS_NAMED = 6
LARGEST_SHARE = 0.2


class Restriction(NamedTuple):
    """One side of a box: the values from `low` to `high`, or the codes in `levels`."""

    place: int
    low: float = -inf
    high: float = inf
    levels: tuple[int, ...] = ()

    def holds(self, values: Floats) -> Flags:
        """Which of the column's values it allows."""
        if self.levels:
            return np.isin(values, self.levels)
        return (self.low <= values) & (values <= self.high)

    @property
    def choices(self) -> int:
        """How many ends or levels were chosen from the data."""
        return len(self.levels) or int(self.low > -inf) + int(self.high < inf)

    def describe(self, column: Column) -> str:
        """The restriction in words."""
        if self.levels:
            named = [str(column.levels[code]) for code in self.levels[:_MOST_LEVELS_NAMED]]
            more = " or others" if len(self.levels) > len(named) else ""
            return f"{column.name} = {' or '.join(named)}{more}"
        low, high = (
            f"{end:.0f}" if end.is_integer() else f"{end:.4g}" for end in map(float, self[1:3])
        )
        if self.low == self.high:
            return f"{column.name} = {low}"
        if self.choices == 2:
            return f"{column.name} from {low} to {high}"
        return f"{column.name} ≥ {low}" if self.high == inf else f"{column.name} ≤ {high}"


class Region(NamedTuple):
    """A box, and how it is filled.

    Attributes:
        description: The box in words.
        rows: Which of all the rows lie in it.
        share: Its share of the estimate.
        own_rows: How many of the regression's rows lie in it.
        unsupported: The part of `share` for which those rows cannot stand, beyond chance.
        limit: The most that `unsupported` may be: beyond it, the error of extrapolating would
            outweigh that of sampling. Among categories alone there is no curve to extrapolate.
        noise: 1 / (2√n). So small a share moves an estimate by about half a standard error at most.
    """

    description: str
    rows: Flags
    share: float
    own_rows: int
    unsupported: float
    limit: float
    noise: float

    @property
    def is_too_large(self) -> bool:
        """Whether an estimate that needs it must be refused."""
        return self.unsupported > self.limit

    @property
    def beyond_noise(self) -> float:
        """The unsupported share that an interval must allow for."""
        return sqrt(max(0, self.unsupported**2 - self.noise**2))

    def fault(self, whose: str = "the rows") -> str:
        """The start of a sentence, to be ended by what the own rows have."""
        count = {0: "none of them has", 1: "only one of them has"}.get(
            self.own_rows, f"only {self.own_rows} of them have"
        )
        return f"{self.share:.0%} of {whose} have {self.description}, and {count}"


def most_rows_per_row(count: int) -> float:
    """How many times the average share of an estimate one of `count` rows may stand for."""
    return max(10, sqrt(count))


def emptiest_region(covariates: Table, own: Flags, bearing: Floats) -> Region | None:
    """The box with the largest unsupported share, if that is positive.

    `own` are the rows that the regression is fitted to. `bearing` is each row's weight among those
    at which it is read.
    """
    count = int(np.count_nonzero(own))
    if not (covariates.columns and count):
        return None
    # A large pool of controls makes an effect on few treated rows no more precise.
    sampled = min(count, int(np.count_nonzero(bearing)))
    cost = most_rows_per_row(sampled) / sampled
    fitted = thinned(np.flatnonzero(own), _SEARCHED_ROWS)
    asked = thinned(np.flatnonzero(bearing), _SEARCHED_ROWS)
    gains = bearing[asked] / bearing[asked].sum()
    gains = np.concatenate([gains, np.full(len(fitted), -cost * count / len(fitted))])
    search = _RegionSearch(
        covariates.columns, covariates.values[np.r_[asked, fitted]], gains, len(fitted)
    )
    if not (box := search.best()):
        return None
    if len(fitted) < count:
        box = _tightened(box, covariates, bearing / bearing.sum() - cost * own)
    rows = _rows_in(box, covariates)
    share, inside = float(bearing @ rows / bearing.sum()), int(np.count_nonzero(own & rows))
    unsupported = share - cost * inside - search.chance(box) / count
    if unsupported <= 0:
        return None
    is_categorical = all(side.levels for side in box)
    limit = min(LARGEST_SHARE, (0.5 if is_categorical else 2) / sqrt(sampled))
    words = " and ".join(side.describe(covariates.columns[side.place]) for side in sorted(box))
    return Region(words, rows, share, inside, unsupported, limit, 0.5 / sqrt(sampled))


def _rows_in(box: Sequence[Restriction], covariates: Table) -> Flags:
    inside = [side.holds(covariates.values[:, side.place]) for side in box]
    return np.asarray(np.logical_and.reduce(inside))


def _tightened(box: Sequence[Restriction], covariates: Table, gains: Floats) -> list[Restriction]:
    """The box without the own rows at its edges, which a search on a sample did not see."""
    tight = list(box)
    for number, side in enumerate(box):
        rows = _rows_in(tight, covariates)
        values = covariates.values[rows, side.place][:, None]
        search = _RegionSearch([covariates.columns[side.place]], values, gains[rows], 1)
        if inner := search.best_side(0, []):
            low, high = max(side.low, inner.low), min(side.high, inner.high)
            tight[number] = Restriction(side.place, low, high, inner.levels)
    return tight


class _RegionSearch:
    """Boxes with a large sum of `gains`: positive for points, and negative for own rows."""

    def __init__(self, columns: Sequence[Column], values: Floats, gains: Floats, own: int) -> None:
        self._columns, self._values, self._gains, self._own = columns, values.T.copy(), gains, own
        self._orders = np.argsort(self._values, axis=1)

    def chance(self, box: Sequence[Restriction]) -> float:
        """About the logarithm of the number of boxes like this one."""
        return 2 + sum(side.choices for side in box) * (log(2 * len(self._columns)) + 1.5)

    def best(self) -> list[Restriction]:
        """The box whose sum is furthest beyond chance; empty if there is none."""
        places = range(len(self._columns))
        singles = [[side] for place in places if (side := self.best_side(place, []))]
        boxes = [*singles, *map(self._refined, self._pairs())]
        best = max(boxes, key=self._merit, default=[])
        if len(best) == 2 and self._merit(best) > 0:
            others = set(places).difference(side.place for side in best)
            thirds = (self.best_side(place, best) for place in sorted(others))
            longer = [self._refined([*best, side]) for side in thirds if side]
            best = max([best, *longer], key=self._merit)
        return best if self._merit(best) > 0 else []

    def _inside(self, box: Sequence[Restriction]) -> Flags:
        inside = np.ones(len(self._gains), np.bool_)
        for side in box:
            inside &= side.holds(self._values[side.place])
        return inside

    def _merit(self, box: Sequence[Restriction]) -> float:
        return float(self._gains @ self._inside(box)) - self.chance(box) / self._own

    def _refined(self, box: Sequence[Restriction]) -> list[Restriction]:
        """Each side in turn chosen anew, given the others."""
        sides = list(box)
        for place in [side.place for side in box] * 2:
            sides = [side for side in sides if side.place != place]
            if side := self.best_side(place, sides):
                sides.append(side)
        return sides

    def best_side(self, place: int, others: Sequence[Restriction]) -> Restriction | None:
        """The best restriction of one column, within the others; None if none gains."""
        order = self._orders[place]
        if others:
            order = order[self._inside(others)[order]]
        if not len(order):
            return None
        values = self._values[place][order]
        starts = np.flatnonzero(np.diff(values, prepend=-inf))
        distinct, gains = values[starts], np.add.reduceat(self._gains[order], starts)
        if self._columns[place].levels:
            levels = tuple(distinct[gains > 0].astype(int).tolist())
            return Restriction(place, levels=levels) if 0 < len(levels) < len(distinct) else None
        totals = np.concatenate([[0], gains.cumsum()])
        stop = int((totals - np.minimum.accumulate(totals)).argmax())
        start = int(totals[: stop + 1].argmin())
        if start == stop or (start, stop) == (0, len(distinct)):
            return None
        low = distinct[start] if start else -inf
        return Restriction(place, low, distinct[stop - 1] if stop < len(distinct) else inf)

    def _pairs(self) -> Iterator[list[Restriction]]:
        """The best rectangles on a grid over each two columns, as starts for `_refined`."""
        grids = [self._grid(place) for place in range(len(self._columns))]
        # A column that takes part in an empty box is itself out of balance.
        places = sorted(range(len(grids)), key=lambda place: -grids[place].imbalance)
        pairs = list(combinations(places[:_PAIRED_COLUMNS], 2))
        if not pairs:
            return
        cells = (grids[a].bins * _GRID + grids[b].bins for a, b in pairs)
        tables = np.array([np.bincount(each, self._gains, _GRID**2) for each in cells])
        ranges = [(low, high) for low in range(_GRID) for high in range(low, _GRID)]
        spans = np.array([[low <= k <= high for k in range(_GRID)] for low, high in ranges], float)
        sums = (spans @ tables.reshape(-1, _GRID, _GRID) @ spans.T).reshape(len(pairs), -1)
        for number in np.argsort(-sums.max(axis=1))[:_REFINED_PAIRS].tolist():
            chosen = divmod(int(sums[number].argmax()), len(ranges))
            if sums[number].max() > 0:
                sides = zip(pairs[number], chosen, strict=True)
                yield [self._side(place, grids[place].bins, *ranges[k]) for place, k in sides]

    def _grid(self, place: int) -> "_Bins":
        """Bins of about equal size. Levels are first put in the order of their lack of own rows."""
        values, is_own = self._values[place], self._gains < 0
        if self._columns[place].levels:
            codes = values.astype(np.int64)
            scarcity = np.bincount(codes, is_own) / np.maximum(np.bincount(codes), 1)
            values = np.argsort(np.argsort(scarcity)).astype(float)[codes]
            ordered = np.sort(values)
        else:
            ordered = values[self._orders[place]]
        bins = ordered[np.arange(1, _GRID) * len(ordered) // _GRID].searchsorted(values, "right")
        shares = [
            np.bincount(bins[rows], minlength=_GRID) / rows.sum() for rows in (is_own, ~is_own)
        ]
        return _Bins(bins, float(abs(shares[0] - shares[1]).sum()))

    def _side(self, place: int, bins: Indices, low: int, high: int) -> Restriction:
        values = self._values[place][(low <= bins) & (bins <= high)]
        if self._columns[place].levels:
            return Restriction(place, levels=tuple(np.unique(values).astype(int).tolist()))
        return Restriction(place, values.min(), values.max())


class _Bins(NamedTuple):
    bins: Indices
    imbalance: float
