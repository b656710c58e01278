"""A likelihood-ratio test for continuous and categorical columns together."""

import math
from functools import lru_cache

import numpy as np

from causaldsl.discovery.ci.base import DataTest, Finding, Variables
from causaldsl.discovery.ci.contingency import GSquare
from causaldsl.discovery.ci.distributions import chi_square_score
from causaldsl.discovery.ci.regression import logistic_deviance, new_directions
from causaldsl.discovery.ci.sample import Sample, indicators
from causaldsl.discovery.workers import Workers
from causaldsl.errors import DataError, LimitError
from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.complete_rows import centre
from causaldsl.kernels.partial_correlation import DETERMINED
from causaldsl.tables.table import Table, listing

_MOST_STRATA, _ROWS_PER_STRATUM = 64, 25
_MOST_COEFFICIENTS = 2_000


class Mixed(DataTest):
    """Compares a regression of one of the pair on the conditions with one that adds the other.

    The response is continuous if either is, and the regression linear; otherwise it is multinomial
    logistic (as in Tsagris et al. 2018). Where every column is categorical, this is G².
    """

    name = "mixed"
    effect_name = "likelihood-ratio R"

    def __init__(self, table: Table, workers: Workers, seed: int = 0) -> None:
        self._sample = Sample(table, table.values)
        self._counts = GSquare(table, workers)
        self.names = self._sample.names
        self.largest_set = max(table.rows - 4, 0)
        self.cost = 300_000 + 300 * table.rows
        self._conditions = lru_cache(1)(self._span_of)

    def measure(self, x: int, y: int, given: Variables) -> Finding:
        """Test x against y given a set, on the rows where none of them is missing."""
        sample = self._sample
        if all(sample.categorical[v] for v in (x, y, *given)):
            found = self._counts.measure(x, y, given)
            return found._replace(effect=_effect(found.statistic, found.rows))
        columns = sample.columns((x, y, *given))
        sample.refuse_untestable(self, x, y, given, len(given) + 4, columns.T)
        basis = self._conditions(given, sample.gaps(x, y, *given))
        used, rows = basis.shape
        blocks = [self._block(x, columns[0]), self._block(y, columns[1])]
        if rows < used + max(map(len, blocks)) + 2:
            raise self.untestable(x, y, given, f"{rows} complete rows are too few for the levels")
        news = [self._news(v, x, y, given, b, basis) for v, b in zip((x, y), blocks, strict=True)]
        # The response has the fewer levels, and a continuous column has none.
        response = int(sample.levels[y] < sample.levels[x])
        own, added = news[response], news[1 - response]
        degrees = len(own) * len(added)
        if sample.categorical[(x, y)[response]]:
            levels = indicators(columns[response])
            ratio = statistic = self._logistic_ratio(x, y, levels, basis.T, added.T)
        else:
            cosines = added @ own[0]
            ratio = -rows * math.log(max(1 - float(cosines @ cosines), DETERMINED))
            statistic = ratio * (rows - used - 1 - degrees / 2) / rows  # Bartlett's correction.
        score = chi_square_score(statistic, degrees)
        return Finding(score, statistic, degrees, _effect(ratio, rows), rows)

    def _block(self, variable: int, column: Floats) -> Floats:
        if self._sample.categorical[variable]:
            return indicators(column).T.copy()
        block = column[None].copy()
        centre(block[0])
        return block

    def _span_of(self, given: Variables, gaps: Variables) -> Floats:
        """An orthonormal basis of the conditions, with an intercept for each stratum if few."""
        values = self._sample.take(given, gaps)
        rows, kinds = len(values), self._sample.categorical[list(given)]
        blocks = [self._block(v, column) for v, column in zip(given, values.T, strict=True)]
        if kinds.sum() > 1:
            strata: Indices = np.zeros(rows, np.int64)
            for codes in values.T[kinds].astype(np.int64):
                strata = np.unique(strata * (codes.max() + 1) + codes, return_inverse=True)[1]
            if strata.max() < min(_MOST_STRATA, rows // _ROWS_PER_STRATUM):
                blocks.append(indicators(strata.astype(np.float64)).T.copy())
        return new_directions(np.vstack([np.ones((1, rows)), *blocks]), np.empty((0, rows)))

    def _news(
        self, variable: int, x: int, y: int, given: Variables, block: Floats, basis: Floats
    ) -> Floats:
        """The directions of one of the pair that the conditions do not span."""
        directions = new_directions(block, basis)
        if len(directions):
            return directions
        if self._sample.categorical[variable]:
            raise self.untestable(x, y, given, f"these determine {self.names[variable]!r}")
        raise DataError(
            f"column {self.names[variable]!r} is an exact linear function of "
            f"{listing([self.names[v] for v in given])}, so tests that involve them have no "
            "answer; leave one of these columns out"
        )

    def _logistic_ratio(
        self, x: int, y: int, response: Floats, basis: Floats, added: Floats
    ) -> float:
        full = np.hstack([basis, added])
        if (count := full.shape[1] * (response.shape[1] - 1)) > _MOST_COEFFICIENTS:
            raise LimitError(
                f"testing {self.names[x]!r} against {self.names[y]!r} needs {count:,} "
                f"coefficients, and the limit is {_MOST_COEFFICIENTS:,}; merge rare levels"
            )
        return max(logistic_deviance(response, basis) - logistic_deviance(response, full), 0.0)


def _effect(ratio: float, rows: int) -> float:
    """The root of Cox and Snell's R², which for two continuous columns is |partial correlation|."""
    return math.sqrt(-math.expm1(-ratio / rows))
