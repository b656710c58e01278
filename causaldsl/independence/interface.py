"""What a constraint-based search asks of a conditional independence test.

Variables are numbered in the order of their names, so that a tie which goes to the lower number
goes by name. Tests are asked for in batches, since they are fast only where they share work. The
search keeps each batch short, by the test's `cost`, so a test need not watch the clock.

A test's score is the |z| that has its p-value: the larger the p-value, the smaller the score.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import NormalDist
from typing import NamedTuple, Protocol

import numpy as np

from causaldsl.kernels.arrays import Flags, Floats, Indices

PADDING = -1
"""What pads a row of variables to the width of its array."""


def z_from_p(p_value: float) -> float:
    """The |z| with this two-sided p-value. Tests report these, since tiny p-values underflow."""
    return -NormalDist().inv_cdf(p_value / 2)


@dataclass(frozen=True)
class Batch:
    """The tests centre ⊥ member | subset, for groups such as each variable with its neighbours.

    Group i is `members[starts[i]:starts[i + 1]]`. Each member that is `wanted` is to be tested
    against `centres[i]`, given the subsets of the group's first `choices[i]` members that hold its
    first `pinned` members. Those count towards a set's size. Members need not be in order.
    """

    centres: Indices
    starts: Indices
    choices: Indices
    members: Indices
    wanted: Flags
    pinned: int = 0

    @classmethod
    def of_neighbours(cls, count: int, owners: Indices, members: Indices) -> "Batch":
        """Each of `count` variables with its neighbours, from pairs sorted by owner."""
        starts = np.searchsorted(owners, np.arange(count + 1))
        return cls(np.arange(count), starts, np.diff(starts), members, np.ones(len(members), bool))

    @cached_property
    def sizes(self) -> Indices:
        """The number of members in each group."""
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> Indices:
        """The centre that each member is tested against."""
        return np.repeat(self.centres, self.sizes)

    @cached_property
    def questions(self) -> Indices:
        """The number of wanted members in each group."""
        return np.diff(np.searchsorted(np.flatnonzero(self.wanted), self.starts))

    def costs(self, size: int) -> Floats:
        """About how many tests each group needs with sets of `size`."""
        subsets = _subsets(int(self.choices.max(initial=0)).bit_length(), self.pinned, size)
        costs: Floats = subsets[self.choices] * self.questions
        return costs


@lru_cache(maxsize=256)
def _subsets(bits: int, pinned: int, size: int) -> Floats:
    """C(n − pinned, size − pinned), capped at 1e100, for each n below 2**bits."""
    free = np.arange(2**bits) - pinned
    subsets = np.ones(len(free))
    for k in range(size - pinned):
        subsets = np.minimum(subsets * np.maximum(free - k, 0) / (k + 1), 1e100)
    return subsets


class BatchResults(NamedTuple):
    """For each member of a batch, a test's score (members,) and its set (members, size)."""

    scores: Floats
    sets: Indices


def empty_results(count: int, width: int) -> BatchResults:
    """Results for tests that are yet to be made: infinite scores, and sets of padding."""
    return BatchResults(np.full(count, np.inf), np.full((count, width), PADDING))


class IndependenceTest(Protocol):
    """A test of conditional independence among the variables `names`, which are sorted."""

    names: tuple[str, ...]
    largest_set: int
    """The most variables that the data allow a test to be given."""

    cost: float
    """About how many nanoseconds one test of a large batch takes, from the data's shape alone."""

    speed_up: float
    """How many times sooner than `cost` says its device finishes a very large batch."""

    @property
    def takes_conditions(self) -> bool:
        """False for a test that refuses every set but the empty one."""

    def dependent(self, alpha: float) -> Flags:
        """The symmetric matrix of the pairs that are dependent, given nothing, at level `alpha`.

        The search calls this only if it is quick, and otherwise asks for sets of size 0.
        """

    def max_p(self, batch: Batch, size: int, enough: float = -1.0) -> BatchResults:
        """For each wanted member, its test with the largest p-value among the sets of `size`.

        A member is not tested against a set that holds it, and with no other set its score is
        infinite. Sets are ordered as by `itertools.combinations`, and ties go to the first. A test
        may stop on a member at the first set that scores `enough` or less, and give that one. What
        it gives for members that are not wanted is ignored.
        """
