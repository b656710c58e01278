"""A variable's parent sets that cost less than all their subsets, under any `local_scores` score.

No other set can be in a best DAG (de Campos and Ji 2011). A node of the search has the parents that
are chosen, and the wider set of those that are not ruled out. It branches on one more parent. For
regressions no set between the two fits better than the wider, which bounds whole subtrees (Furnival
and Wilson 1974). Other scores have every set tried.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.kernels.gaussian_bic import LEAST_VARIANCE, Regressions
from causaldsl.kernels.jit import by_tag, kernel
from causaldsl.kernels.local_scores import best_removal, change_fit, copy_fit, cost_of, fit_family

DEPTH, FOUND = range(2)
NEW, DONE = -2, -1
_ROUNDING = 1e-3  # What a bound may be out by, after many updates.


class Branching(NamedTuple):
    """The path to a node. Slot d fits the d parents at that depth, and slot p + d the wider set.

    Attributes:
        required: (p,) The parents that every set has.
        parents: (p + 1,) Those, and then the ones chosen.
        wider: (p, p + 1) The wider set at each depth, which has `widths` (p,) members.
        chosen: (p,) The parents at each depth, as bits.
        least: (p,) The least cost on the path to each depth.
        counts: The DEPTH, or NEW or DONE; and how many sets were FOUND.
        sets, costs: Those sets as bits, with some that a subset off their path beats.
    """

    child: int
    required: Flags
    parents: Indices
    wider: Indices
    widths: Indices
    chosen: Indices
    least: Floats
    counts: Indices
    sets: Indices
    costs: Floats


def new_branching(child: int, allowed: Flags, required: Flags, room: int) -> Branching:
    """The root, with `room` for the sets that one call finds."""
    count, members = len(allowed), [*np.flatnonzero(required), *np.flatnonzero(allowed & ~required)]
    wider, (widths, chosen) = np.zeros((count, count + 1), np.int64), np.zeros((2, count), np.int64)
    root = int(required.sum())
    wider[root, : len(members)], widths[root] = members, len(members)
    chosen[root] = required @ 2 ** np.arange(count)
    path = wider[root].copy(), wider, widths, chosen, np.empty(count), np.array([NEW, 0])
    return Branching(child, required.copy(), *path, np.empty(room, np.int64), np.empty(room))


@kernel
def _most_needed(fits: Regressions, path: Branching, depth: int) -> int:
    """Excluding the parent that explains most makes the bound of the other branch tight soonest."""
    slot, child = len(path.required) + depth, path.child
    unexplained = max(fits.variance[slot, child], LEAST_VARIANCE)
    one_more = -math.log1p(-fits.threshold)
    bound = fits.rows * (math.log(unexplained) + one_more) + fits.penalties[depth]
    best, most = -1, -1.0
    for j in range(path.widths[depth] if bound < path.least[depth] + _ROUNDING else 0):
        explained = fits.slopes[slot, j] ** 2 / fits.precision[slot, j]
        if explained > most and not path.chosen[depth] >> path.wider[depth, j] & 1:
            best, most = j, explained
    return best


@by_tag({Regressions: _most_needed})
def _next_parent(fits: Any, path: Branching, depth: int) -> int:
    """The position in the wider set of the parent to branch on, or -1 if none can help."""
    for j in range(path.widths[depth]):
        if not path.chosen[depth] >> path.wider[depth, j] & 1:
            return j
    return -1


@kernel
def branch_on_parents(fits: Any, path: Branching, nodes: int) -> None:
    """Visit so many more nodes. The sets that earlier calls found are forgotten."""
    child, parents, wider, counts = path.child, path.parents, path.wider, path.counts
    count, root, depth, found = len(path.required), 0, counts[DEPTH], 0
    for is_required in path.required:
        root += is_required
    if depth == NEW:
        for side in range(2):
            size = root if side else path.widths[root]
            path.least[root] = fit_family(fits, root + count * (1 - side), child, parents, size)
        path.sets[0], path.costs[0], depth, found = path.chosen[root], path.least[root], root, 1
    while nodes and depth >= root and found < len(path.sets):
        position = _next_parent(fits, path, depth)
        if position < 0:
            depth -= 1
            continue
        nodes, parent, width = nodes - 1, wider[depth, position], path.widths[depth]
        copy_fit(fits, count + depth, count + depth + 1, width)
        for j in range(width):
            wider[depth + 1, j] = wider[depth, j]
        copy_fit(fits, depth, depth + 1, depth)
        parents[depth] = parent
        # One call for both: the parent joins this branch, and leaves the wider set of the other.
        for is_other in range(2):
            members = wider[depth, :width] if is_other else parents[: depth + 1]
            slot = count + depth if is_other else depth + 1
            change_fit(fits, slot, child, members, position if is_other else -1)
        wider[depth, position], path.widths[depth] = wider[depth, width - 1], width - 1
        depth += 1
        path.widths[depth], path.chosen[depth] = width, path.chosen[depth - 1] | 1 << parent
        cost = cost_of(fits, depth, child, parents, depth)
        path.least[depth] = min(cost, path.least[depth - 1])
        is_lower = cost < path.least[depth - 1]
        if is_lower and best_removal(fits, depth, child, parents, depth, path.required) < 0:
            path.sets[found], path.costs[found] = path.chosen[depth], cost
            found += 1
    counts[DEPTH], counts[FOUND] = depth if depth >= root else DONE, found
