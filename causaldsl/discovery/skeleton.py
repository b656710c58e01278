"""The adjacency search of PC-stable."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from causaldsl.discovery.independence import Batch, IndependenceTest, Outcomes, score_of
from causaldsl.errors import LimitError
from causaldsl.kernels.arrays import Indices

TEST_BUDGET = 10**10
"""The most tests with one size of conditioning set, unless the user chooses a depth."""


class Removals(NamedTuple):
    """The tests that removed edges at one depth, with the pairs that they separated."""

    centres: Indices
    others: Indices
    outcomes: Outcomes


@dataclass(frozen=True)
class Skeleton:
    """Each variable's neighbours, in order, and why the pairs that had been dependent are apart."""

    neighbours: Batch
    removals: tuple[Removals, ...]


@dataclass(frozen=True)
class Search:
    """A test, its level, and the user's bound on conditioning sets, if any."""

    test: IndependenceTest
    alpha: float
    depth: int | None

    def sizes(self, batch: Batch) -> range:
        """The sizes of the conditioning sets that can be drawn from a batch."""
        largest = min(int(batch.choices.max()), self.test.largest_set)
        return range(1 + (largest if self.depth is None else min(largest, self.depth)))

    def weakest(self, batch: Batch, size: int) -> Outcomes:
        """The test's answers, or a `LimitError` where they would take too long."""
        if self.depth is None and (costs := batch.costs(size)).sum() > TEST_BUDGET:
            worst = costs.argmax()
            raise LimitError(
                f"conditioning sets of {size} variables need {costs.sum():.1e} tests, and the "
                f"limit is {TEST_BUDGET:.0e}: {self.test.names[batch.centres[worst]]!r} still has "
                f"{batch.choices[worst]} neighbours; set depth to {size - 1} to stop before these "
                "sets, or higher to lift the limit"
            )
        return self.test.weakest(batch, size)


def find_skeleton(search: Search) -> Skeleton:
    """The skeleton of PC-stable (Colombo and Maathuis 2014).

    All of a depth's tests see the neighbours that the depth began with. None is skipped, so each
    removed edge has the best separating set of its size and not merely the first.
    """
    count = len(search.test.names)
    pairs = np.flatnonzero(search.test.dependent(search.alpha))
    neighbours = Batch.of_neighbours(count, *np.divmod(pairs, count))
    removals = []
    size = 1
    while size in search.sizes(neighbours) and size < neighbours.choices.max():
        scores, sets = search.weakest(neighbours, size)
        owners, members = neighbours.owners, neighbours.members
        apart = scores <= score_of(search.alpha)
        removals.append(
            Removals(owners[apart], members[apart], Outcomes(scores[apart], sets[apart]))
        )
        # Sorting by member lists each pair where its mirror image stands.
        kept = ~(
            apart | apart[np.argsort(members.astype(np.min_scalar_type(count)), kind="stable")]
        )
        neighbours = Batch.of_neighbours(count, owners[kept], members[kept])
        size += 1
    return Skeleton(neighbours, tuple(removals))
