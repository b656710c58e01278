"""The numbers that a search gives to each series at each lag."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from causaldsl.data.table import Table
from causaldsl.discovery.context import SearchContext
from causaldsl.ir.indices import lag_of, lagged, series_of
from causaldsl.kernels.arrays import Indices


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
