"""Which unshielded triples are colliders, and how strongly the data say so."""

from typing import NamedTuple

import numpy as np

from causaldsl.discovery.independence import NOBODY, Batch, Outcomes
from causaldsl.discovery.skeleton import Search, Skeleton
from causaldsl.errors import LimitError
from causaldsl.kernels.arrays import Flags, Floats, Indices

MAX_PATHS = 10**7
"""The most paths of two edges in a skeleton that is to be oriented. Each is held in memory."""

# Scores that are closer than this differ by rounding, and count as tied.
_TIE = 1e-6


class Triples(NamedTuple):
    """The paths `left -- middle -- right` with left < right and those two not adjacent."""

    left: Indices
    middle: Indices
    right: Indices
    collider: Flags
    support: Floats


def judge_triples(search: Search, skeleton: Skeleton) -> Triples:
    """Decide each unshielded triple by the max-p rule (Ramsey 2016), best supported first.

    A triple is a collider if its middle is not in the set that best separates its ends. The
    support is how far the square of that test's score rises when the middle changes sides: into
    the set for a collider, out of it otherwise.
    """
    count = len(search.test.names)
    left, middle, right = _unshielded(skeleton.neighbours)
    pairs, pair_of = np.unique(left * count + right, return_inverse=True)
    best = _best_separations(search, skeleton, pairs)
    sets = best.sets[pair_of]
    is_middle = sets == middle[:, None]
    collider = ~is_middle.any(axis=1)
    changed = np.column_stack(
        [np.where(is_middle, NOBODY, sets), np.where(collider, middle, NOBODY)]
    )
    support = _test_each(search, left, right, changed) ** 2 - best.scores[pair_of] ** 2
    order = strongest_first(support)
    return Triples(left[order], middle[order], right[order], collider[order], support[order])


def _unshielded(neighbours: Batch) -> tuple[Indices, Indices, Indices]:
    owners, members = neighbours.owners, neighbours.members
    places = np.arange(len(members))
    later = neighbours.starts[owners + 1] - places - 1
    if later.sum() > MAX_PATHS:
        raise LimitError(
            f"the skeleton is too dense to orient: it has {later.sum():,} paths of two edges, and "
            f"the limit is {MAX_PATHS:,}; use a smaller alpha, a larger depth or fewer columns"
        )
    first = np.repeat(places, later)
    second = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(later) - later, later)
    left, right, count = members[first], members[second], len(neighbours.centres)
    apart = ~look_up(left * count + right, owners * count + members)[1]
    return left[apart], owners[first[apart]], right[apart]


def _best_separations(search: Search, skeleton: Skeleton, pairs: Indices) -> Outcomes:
    """The largest p-value of each pair, given subsets of either end's neighbours.

    The set that removed the edge competes too, since it may hold neighbours that were lost later.
    Ties go to the smaller set.
    """
    neighbours, count = skeleton.neighbours, len(search.test.names)
    left, right = np.divmod(pairs, count)
    owners = np.concatenate([neighbours.owners, left, right])
    order = np.argsort(owners, kind="stable")
    members = np.concatenate([neighbours.members, right, left])[order]
    starts = np.searchsorted(owners[order], np.arange(count + 1))
    wanted = np.diff(starts) > neighbours.sizes
    batch = Batch(neighbours.centres, starts, np.where(wanted, neighbours.choices, 0), members, members >= 0)
    from_left, from_right = np.argsort(order)[len(neighbours.members) :].reshape(2, -1)

    sizes = search.sizes(batch)
    width = max(sizes[-1], len(skeleton.removals))
    best = Outcomes(np.full(len(pairs), np.inf), np.full((len(pairs), width), NOBODY))
    everyone = np.arange(len(pairs))
    for size in sizes:
        outcomes = search.weakest(batch, size)
        _keep_better(best, everyone, outcomes, from_left)
        _keep_better(best, everyone, outcomes, from_right)
    for centres, others, outcomes in skeleton.removals:
        keys = np.minimum(centres, others) * count + np.maximum(centres, others)
        places, found = look_up(keys, pairs)
        for side in centres < others, centres > others:
            rows = np.flatnonzero(found & side)
            _keep_better(best, places[rows], outcomes, rows)
    return best


def look_up(keys: Indices, known: Indices) -> tuple[Indices, Flags]:
    """Where each key is among the sorted `known` ones, and whether it is there at all."""
    places = np.searchsorted(known, keys)
    return places, np.append(known, NOBODY)[places] == keys


def _keep_better(best: Outcomes, places: Indices, rivals: Outcomes, rows: Indices) -> None:
    better = np.flatnonzero(rivals.scores[rows] < best.scores[places] - _TIE)
    places, rows = places[better], rows[better]
    best.scores[places] = rivals.scores[rows]
    padded = np.full((len(rows), best.sets.shape[1]), NOBODY)
    padded[:, : rivals.sets.shape[1]] = rivals.sets.take(rows, axis=0)
    best.sets[places] = padded


def _test_each(search: Search, left: Indices, right: Indices, sets: Indices) -> Floats:
    """The score of each pair, given its own padded set."""
    scores = np.empty(len(left))
    groups = np.column_stack([sets, right])
    sizes = (sets != NOBODY).sum(axis=1)
    for size in np.flatnonzero(np.bincount(sizes)).tolist():
        rows = np.flatnonzero(sizes == size)
        members = groups[rows].ravel()
        starts = np.arange(len(rows) + 1) * (size + 1)
        members = members[members != NOBODY]
        batch = Batch(left[rows], starts, np.full(len(rows), size), members, members >= 0)
        scores[rows] = search.test.weakest(batch, size).scores[size :: size + 1]
    return scores


def strongest_first(support: Floats) -> Indices:
    """Places by falling support. Those that tie up to rounding keep their order."""
    order = np.argsort(-support)
    falling = support[order]
    gaps = -np.diff(falling, prepend=falling[:1]) > _TIE * np.maximum(1, np.abs(falling))
    return order[np.lexsort((order, np.cumsum(gaps)))]
