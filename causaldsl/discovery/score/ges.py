"""Greedy equivalence search: from class to class, by the best change of one edge in any member."""

import time
from itertools import chain

import numpy as np

from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.registry import ScoreFunction
from causaldsl.discovery.result import Discovery
from causaldsl.discovery.score.base import DecomposableScore
from causaldsl.discovery.score.choice import choose_score
from causaldsl.errors import LimitError
from causaldsl.kernels.arrays import Flags
from causaldsl.kernels.cpdag import (
    PARENT,
    CpdagKnowledge,
    LabelledDag,
    label_edges,
    new_labelled_dag,
    toggle_edge,
)
from causaldsl.kernels.ges import (
    DELETE,
    FINISHED,
    INSERT,
    PAUSED,
    TURN,
    new_operator_state,
    run_phase,
)
from causaldsl.limits import current_limits

_STAGES = {INSERT: "adding edges", DELETE: "removing edges", TURN: "turning edges"}
_SECONDS_PER_CALL, _MOST_GROWTH = 0.02, 8


def ges(
    context: SearchContext, *, score: str | ScoreFunction | None, penalty: float | None
) -> Discovery:
    """GES (Chickering 2002), with the turning phase of Hauser and Bühlmann (2012).

    From the graph of the required arrows, it inserts the edge that lowers the cost most for as long
    as one does, then deletes edges likewise, then turns them, and repeats until nothing changes.
    """
    chosen = choose_score(context, score, penalty)
    return chosen.result(greedy_families(chosen))


def greedy_families(
    score: DecomposableScore, screen: tuple[int, Flags] | None = None
) -> list[list[int]]:
    """Each variable's parents in a DAG of the class where no phase gains any more.

    The DAG honours knowledge, even if the search is cut. A `screen` is as in `OperatorState`.
    """
    context, known = score.context, knowledge_arrays(score)
    pattern = required_dag(context, known)
    label_edges(pattern, np.argsort(context.knowledge.precedence().sum(axis=0)))
    seen = set()  # Rounding in nearly dependent columns could lead round in a circle.
    while (edges := np.flatnonzero(pattern.link & PARENT).tobytes()) not in seen:
        seen.add(edges)
        for phase in _STAGES:
            _run_phase(score, pattern, known, phase, screen)
    return [np.flatnonzero(links & PARENT).tolist() for links in pattern.link]


def required_dag(context: SearchContext, known: CpdagKnowledge) -> LabelledDag:
    """The graph of the required arrows, without labels."""
    dag = new_labelled_dag(len(context.names), len(known.starts) - 1)
    for parent, child in sorted(context.knowledge.required):
        toggle_edge(dag, parent, child)
    return dag


def knowledge_arrays(score: DecomposableScore) -> CpdagKnowledge:
    """The knowledge as arrays, with its order as compressed rows."""
    context = score.context
    order = context.knowledge.order
    later = [sorted(order.get(v, ())) for v in range(max([len(context.names) - 1, *order]) + 1)]
    starts, flat = np.cumsum([0, *map(len, later)]), np.array([*chain(*later)], np.int64)
    return CpdagKnowledge(score.allowed.T.copy(), context.required.T.copy(), starts, flat)


def _run_phase(
    score: DecomposableScore,
    pattern: LabelledDag,
    known: CpdagKnowledge,
    phase: int,
    screen: tuple[int, Flags] | None,
) -> None:
    """One phase, in calls that are short enough to heed the clock. Their length alters nothing."""
    monitor, count = score.context.monitor, len(pattern.link)
    limits = current_limits()
    room = min(count, limits.ges_parents + 1)
    moves = new_operator_state(count, room, score.tie, limits.ges_parent_sets, screen)
    fits, budget = score.fits(1, room), 1
    monitor.begin(_STAGES[phase], count)
    settled, outcome = 0, PAUSED
    while outcome == PAUSED and moves.made[0] <= count**2 and not monitor.must_stop():
        start = time.monotonic()
        outcome = run_phase(fits, pattern, known, moves, phase, budget)
        score.raise_pending()
        room_to_grow = _SECONDS_PER_CALL / max(time.monotonic() - start, 1e-6)
        budget = int(budget * min(room_to_grow, _MOST_GROWTH)) + 1
        newly = max(int((moves.gain <= score.tie).sum()) - settled, 0)
        monitor.advance(newly)
        settled += newly
    if outcome not in (FINISHED, PAUSED):
        name = score.context.names[outcome]
        raise LimitError(
            f"{name!r} has come to have {pattern.degree[outcome]} neighbours, "
            f"and ges takes at most {limits.ges_parents} parents (the limit ges_parents) and at "
            f"most {limits.ges_parent_sets:,} ways to choose them (ges_parent_sets); use boss, or "
            "a higher penalty"
        )
