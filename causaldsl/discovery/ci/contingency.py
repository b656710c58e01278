"""G² and χ² tests for categorical columns."""

import math

import numpy as np

from causaldsl.discovery.ci.base import DataTest, Finding, Variables, untested
from causaldsl.discovery.ci.distributions import chi_square_score, log_p_of, scores_of
from causaldsl.discovery.ci.sample import Sample
from causaldsl.discovery.independence import Batch, Outcomes
from causaldsl.discovery.workers import Workers
from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.bits import pack_levels
from causaldsl.kernels.contingency import Packed, Scratch, make_scratch, weakest_tables
from causaldsl.tables.table import Table

_FISHER_Z_COST = 3  # Workers size their tasks in such tests.


class GSquare(DataTest):
    """The likelihood-ratio test of independence within each stratum of the conditions.

    A stratum in which r levels of x and c of y occur has (r − 1)(c − 1) degrees of freedom.
    """

    name = "g2"
    effect_name = "Cramér's V"
    _pearson = False

    def __init__(self, table: Table, workers: Workers, seed: int = 0) -> None:
        self._sample = Sample(table, table.values)
        self._sample.refuse_identifiers()
        self.names = self._sample.names
        self.largest_set = len(self.names)
        self.cost = 200 + table.rows * float(self._sample.levels.mean()) ** 2 / 40
        self._workers = workers
        self._packed = _pack(table.values, self._sample)

    def measure(self, x: int, y: int, given: Variables) -> Finding:
        """Test x against y given a set, on the rows where none of them is missing."""
        statistic, degrees = self._statistic(x, y, given, self._pearson)
        if not degrees:
            raise self.untestable(x, y, given, "no stratum has rows in which both vary")
        pair = self._sample.take((x, y), self._sample.gaps(x, y, *given))
        most = len(pair) * (min(len(np.unique(column)) for column in pair.T) - 1)
        effect = math.sqrt(self._statistic(x, y, given, True)[0] / most)
        return Finding(chi_square_score(statistic, degrees), statistic, degrees, effect, len(pair))

    def weakest(self, batch: Batch, size: int, enough: float = -1.0) -> Outcomes:
        """For each wanted member, its test with the largest p-value among the sets of `size`."""
        best, sets = untested(batch, size)
        best *= -1

        def task(first: int, last: int) -> None:
            self._run(batch, slice(first, last), self._pearson, log_p_of(enough), best, sets)

        list(self._workers.map(task, batch.costs(size) * (self.cost / _FISHER_Z_COST)))
        if size == 0:
            for j in np.flatnonzero(batch.wanted & np.isinf(best)):
                self.measure(batch.owners[j], batch.members[j], ())  # Raises, with the names.
        return Outcomes(scores_of(best), sets)

    def _statistic(self, x: int, y: int, given: Variables, pearson: bool) -> tuple[float, int]:
        size, members = len(given), np.array([*given, y])
        batch = Batch(
            np.array([x]), np.array([0, size + 1]), np.array([size]), members, members == y
        )
        best, sets = untested(batch, size)
        scratch = self._run(batch, slice(0, 1), pearson, math.inf, -best, sets)
        return float(scratch.statistics[size]), int(scratch.degrees[size])

    def _run(
        self, batch: Batch, part: slice, pearson: bool, enough: float, best: Floats, sets: Indices
    ) -> Scratch:
        scratch = make_scratch(self._packed, sets.shape[1], batch.sizes[part].max(initial=0))
        groups = batch.centres[part], batch.starts[part.start :], batch.choices[part]
        questions = batch.members, batch.wanted, batch.pinned, enough
        weakest_tables(self._packed, pearson, *groups, *questions, best, sets, scratch)
        return scratch


class ChiSquare(GSquare):
    """Pearson's test of independence within each stratum of the conditions."""

    name = "chi2"
    _pearson = True


def _pack(codes: Floats, sample: Sample) -> Packed:
    """The categorical columns as bit sets."""
    firsts = np.concatenate([[0], np.cumsum(sample.levels)])
    bits = np.zeros((firsts[-1], -(-sample.rows // 64)), np.int64)
    columns = np.flatnonzero(sample.categorical)
    pack_levels(codes, sample.order[columns], firsts[columns], bits)
    counts = np.arange(sample.rows + 1.0)
    return Packed(bits, firsts, sample.complete, counts * np.log(np.maximum(counts, 1)))
