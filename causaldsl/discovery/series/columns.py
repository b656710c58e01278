"""The numbers that a search gives to each series at each lag, and tests with sets of them."""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from causaldsl.data.table import Table
from causaldsl.discovery.constraint.search import ConstraintSearch
from causaldsl.discovery.context import SearchContext
from causaldsl.independence.fisher_z import FisherZ
from causaldsl.independence.interface import PADDING
from causaldsl.ir.indices import lag_of, lagged, series_of
from causaldsl.kernels.arrays import Floats, Indices

Question = tuple[int, int, Collection[int]]
"""Two variables, and the conditions."""


class LaggedColumns(NamedTuple):
    """`number[series, lag]` is a variable, whose `series` and `lag` are under its number."""

    number: Indices
    series: Indices
    lag: Indices
    lags: int
    """The longest lag of an edge."""

    @classmethod
    def of(cls, context: SearchContext) -> "LaggedColumns":
        """Those of a search whose table has lags."""
        assert isinstance(context.data, Table)
        lag = np.array([*map(lag_of, context.names)])
        names = [series_of(context.names[v]) for v in np.flatnonzero(lag == 0)]
        by_name = context.knowledge.number
        number = np.array([[by_name[lagged(s, k)] for k in range(lag.max() + 1)] for s in names])
        series = np.empty(len(lag), np.int64)
        series[number] = np.arange(len(names))[:, None]
        return cls(number, series, lag, context.data.lags)

    @property
    def now(self) -> list[int]:
        """The variables at t."""
        return [*self.number[:, 0].tolist()]

    def earlier(self, variables: Collection[int], steps: int) -> list[int]:
        """The same series so many steps earlier, where the table has those."""
        own = np.fromiter(variables, np.int64)
        own = own[self.lag[own] + steps < self.number.shape[1]]
        return [*self.number[self.series[own], self.lag[own] + steps].tolist()]


def scores_of(search: ConstraintSearch, questions: Sequence[Question]) -> Floats:
    """The |z| of each. No set of conditions holds either of its two variables."""
    if not questions:
        return np.empty(0)
    left, right, given = zip(*questions, strict=True)
    sizes = np.array([*map(len, given)])
    if isinstance(search.test, FisherZ):  # Sets of many sizes would each be a batch of their own.
        runs = np.array([v for a, b, own in questions for v in (*own, b, a)], np.int64)
        starts = np.append(0, np.cumsum(sizes + 2))
        if (scores := search.test.scores_of_each(runs, starts)) is not None:
            search.monitor.advance(len(scores))
            return scores
    sets = np.full((len(given), sizes.max()), PADDING)
    sets[np.arange(sets.shape[1]) < sizes[:, None]] = [*chain.from_iterable(map(sorted, given))]
    return search.test_each(np.array(left), np.array(right), sets)
