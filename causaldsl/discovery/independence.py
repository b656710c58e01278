"""What a constraint-based search asks of a conditional independence test.

Variables are numbered in the order of their names, so that a tie which goes to the lower number
goes by name. Questions come in batches, since a test is fast only where it can share work.
"""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple, Protocol

import numpy as np

from causaldsl.kernels.arrays import Flags, Floats, Indices

NOBODY = -1
"""What pads a row of variables to the width of its array."""


def score_of(p_value: float) -> float:
    """The |z| with this two-sided p-value. Tests report these, since tiny p-values underflow."""
    return -NormalDist().inv_cdf(p_value / 2)


@dataclass(frozen=True)
class Batch:
    """Groups of variables, each around a centre.

    Group i is `members[starts[i]:starts[i + 1]]`. Each member is to be tested against
    `centres[i]`, given subsets of the group's first `choices[i]` members.
    """

    centres: Indices
    starts: Indices
    choices: Indices
    members: Indices

    @classmethod
    def of_neighbours(cls, count: int, owners: Indices, members: Indices) -> "Batch":
        """Each of `count` variables with its neighbours, from pairs sorted by owner."""
        starts = np.searchsorted(owners, np.arange(count + 1))
        return cls(np.arange(count), starts, np.diff(starts), members)

    @cached_property
    def sizes(self) -> Indices:
        """The number of members in each group."""
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> Indices:
        """The centre that each member is tested against."""
        return np.repeat(self.centres, self.sizes)

    def costs(self, size: int) -> Floats:
        """About how many tests each group needs with sets of `size`."""
        subsets = np.ones(self.choices.max(initial=0) + 1)
        for k in range(size):
            subsets *= np.maximum(np.arange(len(subsets)) - k, 0) / (k + 1)
        costs: Floats = subsets[self.choices] * self.sizes
        return costs


class Outcomes(NamedTuple):
    """Tests, one to a row: the score of the p-value, and the conditioning set."""

    scores: Floats
    sets: Indices


class IndependenceTest(Protocol):
    """A test of conditional independence among the variables `names`, which are sorted."""

    names: tuple[str, ...]
    largest_set: int
    """The most variables that the data allow a test to be given."""

    def dependent(self, alpha: float) -> Flags:
        """The symmetric matrix of the pairs that are dependent, given nothing, at level `alpha`."""

    def weakest(self, batch: Batch, size: int) -> Outcomes:
        """For each member, its test with the largest p-value among the sets of `size` without it.

        Ties go to the first set. With no such set, the score is infinite.
        """
