"""The adjacency search of PC-stable, and the record of its tests."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from causaldsl.discovery.constraint.oracle import Oracle
from causaldsl.discovery.constraint.search import ConstraintSearch, grouped, keep_max_p
from causaldsl.discovery.pairs import Pair, among
from causaldsl.independence.interface import PADDING, Batch, BatchResults, empty_results
from causaldsl.kernels.arrays import Flags, Indices

_QUICK = 2e9
"""Nanoseconds. Marginal tests that take longer in all are made in pieces."""
_PAIRS_AT_ONCE = 10**6


class SkeletonRound(NamedTuple):
    """Tests of pairs, by their keys. A pair may come more than once."""

    keys: Indices
    outcomes: BatchResults


@dataclass(frozen=True)
class Skeleton:
    """Each variable's neighbours, in order, and each round's tests with the largest p-values.

    Pairs are known by their keys (`ConstraintSearch.keys`). No test is kept for the pairs that are
    marginally independent, which are most.
    """

    search: ConstraintSearch
    neighbours: Batch
    rounds: tuple[SkeletonRound, ...] = ()
    oracle: Oracle | None = None
    """Set where the oracle gave the skeleton outright, and gives separating sets on demand."""
    certain: tuple[Pair, ...] = ()
    """Edges that an earlier search has shown to need no test."""

    @cached_property
    def keys(self) -> Indices:
        """The key of the edge to each neighbour."""
        return self.search.keys(self.neighbours.owners, self.neighbours.members)

    @cached_property
    def edges(self) -> list[Pair]:
        """Each edge once, in order."""
        a, b = self.neighbours.owners, self.neighbours.members
        return list(zip(a[a < b].tolist(), b[a < b].tolist(), strict=True))

    def is_removable(self, keys: Indices) -> Flags:
        """Whether a test may remove each of these edges."""
        search = self.search
        sure = search.test.inseparable if isinstance(search.test, Oracle) else []
        return ~among(keys, search.keys_of([*search.knowledge.required, *sure, *self.certain]))

    def without(self, keys: Indices) -> "Skeleton":
        """The skeleton without those edges."""
        kept, near = np.flatnonzero(~among(self.keys, keys)), self.neighbours
        if len(kept) == len(near.members):
            return self
        left = Batch.of_neighbours(self.search.count, near.owners[kept], near.members[kept])
        return replace(self, neighbours=left)

    def thinned(self, batch: Batch, size: int) -> "Skeleton":
        """The skeleton without the wanted pairs that some set of `size` separates."""
        search, owners, members = self.search, batch.owners, batch.members
        # Each pair is asked from both ends. `first` marks one of the two, so no key comes twice.
        keys, first = search.keys(owners, members), owners < members
        rounds, apart = list(self.rounds), np.empty(0, np.int64)
        if search.stops_early:  # The end with fewer sets goes first, and may spare the other.
            choices = np.bincount(batch.centres, batch.choices, search.count)
            own, other = choices[owners], choices[members]
            first = np.where(own == other, first, own < other)
        else:
            outcomes = search.max_p(batch, size)
        for side in first, ~first:
            wanted = batch.wanted & side
            if search.stops_early:
                wanted &= ~among(keys, apart)
                outcomes = search.max_p(replace(batch, wanted=wanted), size, search.threshold)
            rows = np.flatnonzero(wanted)
            found = BatchResults(outcomes.scores[rows], outcomes.sets.take(rows, axis=0))
            rounds.append(SkeletonRound(keys[rows], found))
            apart = np.append(apart, keys[rows[found.scores <= search.threshold]])
        return replace(self.without(apart), rounds=tuple(rounds))

    def max_p(self, pairs: Indices, width: int = 0) -> BatchResults:
        """The test with the largest p-value so far for each of the sorted, distinct `pairs`."""
        search = self.search
        rounds = (self._ask_oracle(self.oracle, pairs),) if self.oracle else self.rounds
        widths = [each.outcomes.sets.shape[1] for each in rounds]
        best = empty_results(len(pairs), max([0, width, *widths]))
        for keys, outcomes in rounds:
            rows = np.flatnonzero(among(keys, pairs))
            while len(rows):  # A turn for each time that a pair comes.
                distinct, firsts = np.unique(keys[rows], return_index=True)
                keep_max_p(best, np.searchsorted(pairs, distinct), outcomes, rows[firsts])
                rows = np.delete(rows, firsts)
        # Marginal tests are not stored, so they are made again where no stored test separates.
        rest = np.flatnonzero(best.scores > search.threshold)
        nothing = np.empty((len(rest), 0), np.int64)
        marginal = search.test_each(*np.divmod(pairs[rest], search.count), nothing)
        keep_max_p(best, rest, BatchResults(marginal, nothing), np.arange(len(rest)))
        return best

    def _ask_oracle(self, oracle: Oracle, pairs: Indices) -> SkeletonRound:
        asked = ((key, oracle.separator(*divmod(key, self.search.count))) for key in pairs.tolist())
        found = {key: given for key, given in asked if given is not None}
        sets = np.full((len(found), max(map(len, found.values()), default=0)), PADDING)
        for row, given in zip(sets, found.values(), strict=True):
            row[: len(given)] = given
        keys = np.array(list(found), np.int64)
        return SkeletonRound(keys, BatchResults(np.zeros(len(keys)), sets))


def find_skeleton(search: ConstraintSearch, beyond_neighbours: bool = False) -> Skeleton:
    """The skeleton of PC-stable (Colombo and Maathuis 2014).

    All of a round's tests see the neighbours that the round began with. An oracle knows which pairs
    can be separated, and that is the answer if neighbours suffice or the search goes beyond them.
    """
    test = search.test
    if isinstance(test, Oracle) and search.depth is None and (beyond_neighbours or test.is_dag):
        skeleton = _initial_skeleton(search, np.empty(0, np.int64), test.inseparable)
        return replace(skeleton, oracle=test)
    return thin_by_neighbours(marginal_skeleton(search), 1)


def marginal_skeleton(search: ConstraintSearch) -> Skeleton:
    """The pairs that are dependent given nothing."""
    return _initial_skeleton(search, np.flatnonzero(_marginally_dependent(search)), [])


def thin_by_neighbours(skeleton: Skeleton, size: int) -> Skeleton:
    """The skeleton after a round of tests for each size of set, from `size` up."""
    search = skeleton.search
    while not search.monitor.cut:
        batch = _neighbour_batch(skeleton)
        if size > search.largest_set(batch):
            break
        search.begin_round("adjacencies", batch, size)
        skeleton = skeleton.thinned(batch, size)
        size += 1
    return skeleton


def _initial_skeleton(search: ConstraintSearch, cells: Indices, pairs: list[Pair]) -> Skeleton:
    """The edges in flat `cells` of the adjacency matrix and `pairs`, amended by knowledge."""
    count, knowledge = search.count, search.knowledge
    if pairs := pairs + knowledge.required:
        cells = np.union1d(cells, [(a * count + b, b * count + a) for a, b in pairs])
    skeleton = Skeleton(search, Batch.of_neighbours(count, *np.divmod(cells, count)))
    return skeleton.without(search.keys_of(knowledge.non_adjacent))


def _marginally_dependent(search: ConstraintSearch) -> Flags:
    """The symmetric matrix of the pairs that are dependent given nothing."""
    count = search.count
    pairs = count * (count - 1) / 2
    search.monitor.begin("adjacencies, sets of 0", pairs)
    if pairs * search.test.cost < _QUICK or isinstance(search.test, Oracle):
        return search.test.dependent(search.alpha)
    dependent = np.triu(np.ones((count, count), bool), 1)
    for a, b in search.knowledge.non_adjacent:
        dependent[a, b] = False
    step = _PAIRS_AT_ONCE // count
    for first in range(0, count, step):
        rows, members = np.divmod(np.flatnonzero(dependent[first : first + step]), count)
        batch = Batch.of_neighbours(count, first + rows, members)
        scores = search.max_p(replace(batch, choices=np.zeros_like(batch.choices)), 0).scores
        dependent[first + rows, members] = scores > search.threshold
    return dependent | dependent.T


def _neighbour_batch(skeleton: Skeleton) -> Batch:
    """Each removable edge from both ends, to be tested given that end's other neighbours."""
    search, near = skeleton.search, skeleton.neighbours
    if not (search.knowledge or skeleton.certain or isinstance(search.test, Oracle)):
        return near
    offered = search.knowledge.may_condition_on(near.owners, near.members)
    wanted = skeleton.is_removable(skeleton.keys)
    return grouped(near.centres, near.owners, near.members, offered, wanted)[0]
