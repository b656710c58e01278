"""The base of the tests on data, which answers a batch by one test at a time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import combinations, compress
from typing import NamedTuple, TypeAlias

import numpy as np

from causaldsl.errors import DataError
from causaldsl.independence.interface import Batch, BatchResults, empty_results, z_from_p
from causaldsl.independence.registry import TESTS, RegisteredTest
from causaldsl.ir.names import listing
from causaldsl.kernels.arrays import Flags, Floats

Variables: TypeAlias = tuple[int, ...]


class Measurement(NamedTuple):
    """One test. `score` is the |z| with its p-value; None is what a user's test does not report."""

    score: float
    statistic: float | None
    dof: float | None
    effect: float | None
    rows: int
    reported_p_value: float | None = None

    @property
    def p_value(self) -> float:
        """2 Φ(−score). One that was reported is kept exactly, since it may equal the level."""
        if self.reported_p_value is not None:
            return self.reported_p_value
        return math.erfc(self.score / math.sqrt(2))


class UntestableError(DataError):
    """The rows say nothing about this pair given this set, so the set does not separate it."""


class DataTest(ABC):
    """An `IndependenceTest` on data. A subclass makes one test, and may answer batches faster.

    `name` is its key in the registry, and `effect_name` says what its effect size is.
    """

    name: str
    effect_name: str | None
    names: tuple[str, ...]
    largest_set: int
    cost: float
    speed_up: float = 1.0
    untested: set[tuple[int, int]] | None = None
    """Where a search collects the pairs that cannot be tested at all. They count as independent."""

    @property
    def entry(self) -> RegisteredTest:
        """What the test takes."""
        return TESTS[self.name]

    @property
    def takes_conditions(self) -> bool:
        """False for a test that refuses every set but the empty one."""
        return self.entry.conditions

    @property
    def is_randomised(self) -> bool:
        """Whether its results depend on the seed."""
        return self.entry.randomised

    @abstractmethod
    def measure(self, x: int, y: int, given: Variables) -> Measurement:
        """Test x against y given a set, on the rows where none of them is missing."""

    def dependent(self, alpha: float) -> Flags:
        """The symmetric matrix of the pairs that are dependent, given nothing, at level `alpha`."""
        count = len(self.names)
        owners, members = np.triu_indices(count, 1)
        scores = self.max_p(Batch.of_neighbours(count, owners, members), 0).scores
        dependent = np.zeros((count, count), bool)
        dependent[owners, members] = dependent[members, owners] = scores > z_from_p(alpha)
        return dependent

    def max_p(self, batch: Batch, size: int, enough: float = -1.0) -> BatchResults:
        """For each wanted member, its test with the largest p-value among the sets of `size`."""
        results = empty_results(len(batch.members), size)
        for group in np.flatnonzero(batch.questions):
            self._test_group(batch, int(group), enough, results)
        return results

    def _test_group(self, batch: Batch, group: int, enough: float, results: BatchResults) -> None:
        """Write the results of one group. A member is left alone once it scores `enough`."""
        scores, sets = results
        start, size = batch.starts[group], sets.shape[1]
        members = batch.members[start : batch.starts[group + 1]].tolist()
        waiting = {start + j: v for j, v in enumerate(members) if batch.wanted[start + j]}
        pinned, free = members[: batch.pinned], members[batch.pinned : batch.choices[group]]
        for chosen in combinations(free, size - batch.pinned):
            given = (*pinned, *chosen)
            for place, member in waiting.items():
                if member not in given:
                    score = self._score(int(batch.centres[group]), member, given)
                    if score < scores[place] * (1 - 1e-9) - 1e-12:  # Ties go to the first.
                        scores[place], sets[place] = score, given
            waiting = {place: v for place, v in waiting.items() if scores[place] > enough}
            if not waiting:
                return

    def _score(self, x: int, y: int, given: Variables) -> float:
        try:
            return self.measure(min(x, y), max(x, y), tuple(sorted(given))).score
        except UntestableError:
            if given:
                return math.inf
            if self.untested is None:
                raise
            self.untested.add((min(x, y), max(x, y)))
            return 0.0  # An edge would stand for nothing but the lack of data.

    def describe(self, x: int, y: int, given: Variables) -> str:
        """The variables of a test, for a message."""
        conditions = f" given {listing([self.names[v] for v in given])}" if given else ""
        return f"{self.names[x]!r} against {self.names[y]!r}{conditions}"

    def untestable(self, x: int, y: int, given: Variables, reason: str) -> UntestableError:
        """The error for a test that the rows cannot answer."""
        return UntestableError(f"cannot test {self.describe(x, y, given)}: {reason}")


def refuse_columns(fault: str, faulty: Flags, names: Sequence[str]) -> None:
    """Name the columns that have a fault, if any do."""
    if faulty.any():
        raise DataError(f"{fault}: {listing(list(compress(names, faulty)))}")


def refuse_constants(low: Floats, high: Floats, names: Sequence[str]) -> None:
    """Refuse the columns whose least and greatest values differ by no more than rounding."""
    rounding = np.maximum(np.abs(low) * 4 * np.finfo(np.float64).eps, 1e-300)
    with np.errstate(over="ignore", invalid="ignore"):
        spread = high - low
    refuse_columns("no test can use a constant column", ~(spread > rounding), names)
    refuse_columns("values are too far apart to compute with in", spread > 1e300, names)
