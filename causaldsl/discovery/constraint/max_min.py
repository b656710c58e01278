"""Max-min parents and children: MMPC (Tsamardinos, Brown and Aliferis 2006)."""

from dataclasses import replace

import numpy as np

from causaldsl.discovery.constraint.search import ConstraintSearch, grouped
from causaldsl.discovery.constraint.skeleton import Skeleton, marginal_skeleton
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.pairs import among
from causaldsl.independence.registry import IndependenceTestLike
from causaldsl.kernels.arrays import Flags


def max_min_skeleton(search: ConstraintSearch) -> Skeleton:
    """The pairs that no subset of either end's chosen neighbours separates.

    Each variable chooses, in turn, the candidate whose weakest association with it is strongest,
    given subsets of those chosen before. Only the subsets with the newest choice need testing.
    Earlier choices are tested against those too, which does the backward phase along the way.
    """
    skeleton = marginal_skeleton(search)
    near, keys = skeleton.neighbours, skeleton.keys
    owners, members, is_removable = near.owners, near.members, skeleton.is_removable(keys)
    weakest = search.max_p(replace(near, choices=np.zeros_like(near.choices)), 0).scores
    is_choice = search.knowledge.may_condition_on(owners, members)
    turn, is_joined = np.zeros(len(members), np.int64), np.ones(len(members), bool)
    while len(waiting := np.flatnonzero(is_joined & is_choice & (turn == 0))):
        if search.monitor.cut:
            break
        ranked = waiting[np.lexsort((-weakest[waiting].round(6), owners[waiting]))]
        chosen = ranked[np.unique(owners[ranked], return_index=True)[1]]
        turn[chosen] = turn.max() + 1
        places = np.flatnonzero(np.isin(owners, owners[chosen]) & is_joined)
        places = places[np.argsort(-turn[places], kind="stable")]
        wanted = (is_removable & (turn < turn.max()))[places]
        batch, order = grouped(
            near.centres, owners[places], members[places], turn[places] > 0, wanted
        )
        batch, places = replace(batch, pinned=1), places[order]
        for size in range(1, search.largest_set(batch) + 1):
            search.begin_round("neighbours", batch, size)
            asked, found = places[batch.wanted], search.max_p(batch, size, search.threshold)
            weakest[asked] = np.minimum(weakest[asked], found.scores[batch.wanted])
            is_joined &= ~among(keys, keys[asked[weakest[asked] <= search.threshold]])
            batch = replace(batch, wanted=batch.wanted & is_joined[places])
    return skeleton.without(keys[~is_joined])


def max_min_pairs(
    context: SearchContext, test: IndependenceTestLike | None, alpha: float, depth: int | None
) -> Flags:
    """(p, p) The adjacencies of `max_min_skeleton`."""
    near = max_min_skeleton(ConstraintSearch.start(context, test, alpha, depth)).neighbours
    is_joined = np.zeros((len(context.names),) * 2, bool)
    is_joined[near.owners, near.members] = True
    return is_joined
