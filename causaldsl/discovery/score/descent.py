"""The search of BOSS: the DAG of the best order of the variables that local moves can reach.

A descent (`kernels.order_search`) is a function of its first order alone. This module chooses those
orders: the score's own, and then the best so far with a few variables swapped.

Any score drives the same search. Its `fits` returns a named tuple of arrays, whose class is the tag
by which `kernels.local_scores` picks the score's kernels at compile time. One kernel is enough
there: the cost of a variable with given parents.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from causaldsl.data.table import Table
from causaldsl.discovery.orders import consistent_with, perturbed
from causaldsl.discovery.score.base import DecomposableScore
from causaldsl.kernels.arrays import Flags, Indices
from causaldsl.kernels.order_search import (
    OrderKnowledge,
    fit_families,
    new_order_state,
    reinsert_each,
)
from causaldsl.limits import current_limits, limit_error

_FIRST_ROOM = 52  # Parents for each variable. A descent that needs more starts again with twice it.
_PASSES_PER_CALL = 2_000  # Of one variable over another, between looks at the clock.


class _LocalOptimum(NamedTuple):
    """An order, each variable's parents in it, and their cost."""

    cost: float
    order: Indices
    families: list[list[int]]


def best_families(score: DecomposableScore, restarts: int) -> list[list[int]]:
    """Each variable's parents in the best DAG found. It honours knowledge, even if cut short.

    Where the score has a sketch, the restarts run on that. In their best order each variable then
    chooses among all before it by the score itself, and a last descent keeps to the moral graph.
    """
    context = score.context
    rules = OrderKnowledge(
        score.allowed.T.copy(), context.required.T.copy(), context.knowledge.precedence()
    )
    context.monitor.begin("first order", 1)
    if (sketch := score.sketch()) is None:
        return _exchanged(score, rules, _restarted(score, rules, restarts))
    likely = rules.allowed & (sketch.likely | rules.required)
    rough = _restarted(sketch.score, rules._replace(allowed=likely), restarts)
    if context.monitor.must_stop():
        return rough.families
    refitted = _descend(score, rules, rough.order, moves=False)
    near = rules.allowed & _moral_graph([*enumerate(rough.families), *enumerate(refitted.families)])
    final = _descend(score, rules._replace(allowed=near), rough.order, shown=True)
    return _exchanged(score, rules, min(final, rough, key=lambda each: score.total(each.families)))


def markov_blankets(score: DecomposableScore) -> Flags:
    """`[y, x]`: whether grow-shrink takes x for y, when all the others may be its parents."""
    count, monitor = len(score.allowed), score.context.monitor
    nothing, others = np.zeros((count, count), bool), ~np.eye(count, dtype=bool)
    search = new_order_state(np.arange(count), room := min(_FIRST_ROOM, count), score.tie)
    fits, blankets = score.fits(len(search.cost), room), nothing.copy()
    rules = OrderKnowledge(others, nothing, nothing)
    monitor.begin("Markov blankets", count)
    for child in range(count):
        if monitor.must_stop():
            break
        search.order[:] = np.roll(np.arange(count), -1 - child)
        has_room = fit_families(fits, search, rules, np.array([child]))
        score.raise_pending()
        blankets[
            child, search.parents[child, : search.size[child]] if has_room else others[child]
        ] = True
        monitor.advance(1)
    return blankets


def _exchanged(
    score: DecomposableScore, rules: OrderKnowledge, best: _LocalOptimum
) -> list[list[int]]:
    """The families. In series, each is also chosen afresh with each of its parents barred in turn.

    Neighbouring lags of a series are so alike that grow-shrink may take the wrong one first, and no
    single addition or removal then gains.
    """
    if not (isinstance(data := score.context.data, Table) and data.lags):
        return best.families
    rules, room = rules._replace(allowed=rules.allowed.copy()), min(_FIRST_ROOM, len(best.order))
    search = new_order_state(best.order, room, score.tie)
    fits, families = score.fits(len(search.cost), room), [*best.families]
    for child in (child for child, own in enumerate(families) if own):
        least, waiting, tried = score.local(child, families[child]), [*families[child]], set[int]()
        while waiting and not score.context.monitor.must_stop():
            if (barred := waiting.pop()) in tried or rules.required[child, barred]:
                continue
            tried.add(barred)
            rules.allowed[child, barred] = False
            is_fitted = fit_families(fits, search, rules, np.array([child]))
            score.raise_pending()
            rules.allowed[child, barred] = True
            parents = sorted(search.parents[child, : search.size[child]].tolist())
            if is_fitted and (cost := score.local(child, parents)) < least - score.tie:
                least, families[child], waiting = cost, parents, [*parents]
    return families


def _moral_graph(families: list[tuple[int, list[int]]]) -> Flags:
    """(p, p): the pairs that are together in one of the families, each a child and its parents."""
    together = np.zeros((1 + max(child for child, _ in families),) * 2, bool)
    for child, parents in families:
        together[np.ix_([child, *parents], [child, *parents])] = True
    return together


def _restarted(score: DecomposableScore, rules: OrderKnowledge, restarts: int) -> _LocalOptimum:
    """The best of the descents from the score's first order and from `restarts` others.

    Each restart sets out from the best order before it. Threads run the next few on the guess that
    none will improve on that, and those after one that does are run again.
    """
    context = score.context
    monitor, workers, knowledge = context.monitor, context.workers, context.knowledge
    start = consistent_with(knowledge, score.first_order())
    best, done = _descend(score, rules, start, shown=True), 0
    monitor.begin("restarts", restarts)
    while done < restarts and not monitor.must_stop():
        batch = range(done, min(done + workers.count, restarts))
        starts = [consistent_with(knowledge, perturbed(best.order, context.seed, t)) for t in batch]
        for found in workers.each(lambda order: _descend(score, rules, order), starts):
            done += 1
            monitor.advance(1)
            if found.cost < best.cost - score.tie:
                best = found
                break
    return best


def _descend(
    score: DecomposableScore,
    rules: OrderKnowledge,
    order: Indices,
    shown: bool = False,
    moves: bool = True,
) -> _LocalOptimum:
    """A local optimum near the order, or without `moves` its own DAG. `shown` reports progress."""
    room = min(_FIRST_ROOM, len(order))
    found, lacked_room = _descend_within(score, rules, order, room, shown, moves)
    while lacked_room:
        if len(order) * (2 * room) ** 2 > current_limits().boss_cells:
            raise limit_error(
                "boss_cells",
                f"among {len(order):,} variables boss has room for {room} parents each, and one "
                "needs more; a higher penalty keeps fewer",
            )
        room = min(2 * room, len(order))
        again, lacked_room = _descend_within(score, rules, order, room, shown, moves)
        found = again if again.cost < found.cost or not score.context.monitor.cut else found
    return found


def _descend_within(
    score: DecomposableScore,
    rules: OrderKnowledge,
    order: Indices,
    room: int,
    shown: bool,
    moves: bool,
) -> tuple[_LocalOptimum, bool]:
    """Fit the order, and move each variable in turn until two rounds in a row gain nothing.

    Also says whether it ended early because some variable needed more than `room` parents.
    """
    monitor, count = score.context.monitor, len(order)
    search = new_order_state(order, room, score.tie)
    fits = score.fits(len(search.cost), room)
    step = 1 if score.is_slow else max(_PASSES_PER_CALL // count, 1)

    def sweep(stage: str, kernel: Callable[[Indices], bool]) -> bool:
        variables = search.order.copy()
        if shown:
            monitor.begin(stage, count)
        for first in range(0, count, step):
            going_on = not monitor.must_stop() and kernel(variables[first : first + step])
            score.raise_pending()
            if not going_on:
                return False
            if shown:
                monitor.advance(step)
        return True

    finished = sweep("first parents", partial(fit_families, fits, search, rules))
    least, idle, tie_direction = search.cost[:count].sum(), 0, -1
    while finished and moves and idle < 2:
        finished = sweep(
            "moving variables", partial(reinsert_each, fits, search, rules, tie_direction)
        )
        cost, tie_direction = search.cost[:count].sum(), -tie_direction
        if cost < least - score.tie:
            least, idle = cost, 0
        else:
            idle += 1
    chosen = [set(search.parents[v, : search.size[v]].tolist()) for v in range(count)]
    for parent, child in score.context.knowledge.required:  # A cut may leave variables unfitted.
        chosen[child].add(parent)
    families = [sorted(parents) for parents in chosen]
    lacked_room = not (finished or monitor.cut)
    return _LocalOptimum(search.cost[:count].sum(), search.order, families), lacked_room
