"""The DAG of the best score."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from causaldsl.data.table import Table
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.registry import ScoreFunction
from causaldsl.discovery.result import Discovery
from causaldsl.discovery.score.base import DecomposableScore
from causaldsl.discovery.score.choice import choose_score
from causaldsl.discovery.score.descent import best_families
from causaldsl.discovery.score.gaussian import LinearBic
from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.order_graph import Families, extend_orders
from causaldsl.kernels.parent_sets import DEPTH, DONE, FOUND, branch_on_parents, new_branching
from causaldsl.limits import current_limits, limit_error

_ParentSets: TypeAlias = tuple[Indices, Floats]
"""One variable's sets as bits, and their costs."""

_NODES_AT_ONCE, _NODES_WHEN_SLOW = 2**14, 2**6
_LOW_BITS, _BLOCKS_AT_ONCE = 12, 64


def exact(
    context: SearchContext, *, score: str | ScoreFunction | None, penalty: float | None
) -> Discovery:
    """The class of the best DAG of all, with no limit on parents.

    `kernels.parent_sets` lists the families that it can have, and `kernels.order_graph` chooses.
    """
    chosen, count = choose_score(context, score, penalty), len(context.names)
    if count > (most := current_limits().exact_unpruned) and not isinstance(chosen, LinearBic):
        is_pooled = isinstance(context.data, Table) and context.data.contexts
        pooled = ", counting each experiment" if is_pooled else ""
        raise limit_error(
            "exact_unpruned",
            f"with {context.options['score']} on these data exact must try every set of parents, "
            f"so it takes at most {most} variables, and there are {count}{pooled}; boss takes more",
        )
    # The time may run out before some variables have any parents.
    if_cut = [best_families(chosen, 0)] if count > _LOW_BITS or chosen.is_slow else []
    chosen.expect_sets(2**count)
    context.monitor.begin("parent sets", count)
    found = [*context.workers.each(lambda child: _parent_sets(chosen, child), range(count))]
    families = _best_choice(context, found)
    if context.monitor.cut:
        families = min(filter(None, [families, *if_cut]), key=chosen.total)
    assert families is not None
    return chosen.result(families)


def _parent_sets(score: DecomposableScore, child: int) -> _ParentSets:
    """If the search is cut, there is at least the set of the required parents."""
    context, count = score.context, len(score.allowed)
    allowed, required = score.allowed[:, child], context.required[:, child]
    nodes = _NODES_WHEN_SLOW if score.is_slow else _NODES_AT_ONCE
    path, fits = new_branching(child, allowed, required, nodes + 1), score.fits(2 * count, count)
    sets, costs = list[Indices](), list[Floats]()
    while not sets or not (path.counts[DEPTH] == DONE or context.monitor.must_stop()):
        branch_on_parents(fits, path, 0 if context.monitor.cut else nodes)
        score.raise_pending()
        sets.append(path.sets[: path.counts[FOUND]].copy())
        costs.append(path.costs[: path.counts[FOUND]].copy())
    context.monitor.advance(1)
    return np.concatenate(sets), np.concatenate(costs)


def _best_choice(context: SearchContext, found: Sequence[_ParentSets]) -> list[list[int]] | None:
    """The cheapest parents that make no cycle, or None if the time runs out."""
    count, low = len(found), min(len(found), _LOW_BITS)
    before = context.knowledge.precedence().T @ 2 ** np.arange(count)
    starts = np.cumsum([0, *(len(sets) for sets, _ in found)])
    children = np.repeat(np.arange(count), np.diff(starts))
    sets, costs = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(keys := children << count | sets | before[children], kind="stable")
    sets, costs, runs = sets[order], costs[order], keys[order] >> low
    needs = sets | before[children]
    families = Families(starts, needs, costs, runs.searchsorted(runs, "right"))
    paid, best = np.full(2**count, np.inf), np.empty((low + 1, 2**low))
    paid[0], blocks = 0, 2 ** (count - low)
    context.monitor.begin("orders", blocks)
    for first in range(0, blocks, _BLOCKS_AT_ONCE):
        if blocks > 1 and context.monitor.must_stop():
            return None
        extend_orders(families, paid, best, first, min(first + _BLOCKS_AT_ONCE, blocks))
        context.monitor.advance(_BLOCKS_AT_ONCE)
    parents: list[list[int]] = [[] for _ in range(count)]
    placed = 2**count - 1
    while placed:  # Take off the variable that can come last.
        may_end = (placed >> children & 1 == 1) & (needs & ~placed == 0)
        children, needs, sets, costs = (each[may_end] for each in (children, needs, sets, costs))
        last = int(np.argmin(paid[placed ^ 1 << children] + costs))
        parents[children[last]] = [v for v in range(count) if sets[last] >> v & 1]
        placed ^= 1 << int(children[last])
    return parents
