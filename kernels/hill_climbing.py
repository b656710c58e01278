"""Tabu search over DAGs, by adding, removing or turning one arrow, under any `local_scores` score.

Each step takes the best move to a graph that is not among the last few, even a worse graph
(Tsamardinos, Brown and Aliferis 2006). Only the families that a move changes are scored again.
"""

from typing import Any, NamedTuple

import numpy as np

from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.kernels.cpdag import PARENT, CpdagKnowledge, LabelledDag, find_region, toggle_edge
from causaldsl.kernels.jit import kernel
from causaldsl.kernels.local_scores import change_fit, copy_fit, cost_of, fit_family

FINGERPRINT, STEPS, IDLE, SCORED = range(4)
_REMEMBERED, PATIENCE = 100, 15


class Climb(NamedTuple):
    """The e arrows that may be there, in the order of their heads, and the state of the search.

    Attributes:
        tails, heads: (e,)
        starts: (p + 1,) Where the arrows into each variable begin.
        reverse: (e,) The number of the opposite arrow, or -1 if that is not allowed.
        rise: (e,) What the cost would rise by if the arrow came or went.
        keys: (e,) Random numbers. Their xor over a graph's arrows is its FINGERPRINT.
        recent: The fingerprints of the last graphs.
        counts: The FINGERPRINT, the STEPS taken, the IDLE ones since the best, the families SCORED.
        excess: (1,) The cost above that of the best graph.
        best: (e,) That graph's arrows.
        tie: Costs that are closer than this differ by rounding alone.
    """

    tails: Indices
    heads: Indices
    starts: Indices
    reverse: Indices
    rise: Floats
    keys: Indices
    recent: Indices
    counts: Indices
    excess: Floats
    best: Flags
    tie: float
    moves: Floats
    parents: Indices


def new_climb(knowledge: CpdagKnowledge, tie: float) -> Climb:
    """A search from the graph of the required arrows."""
    is_open, count = knowledge.allowed | knowledge.required, len(knowledge.allowed)
    heads, tails = map(np.ascontiguousarray, np.nonzero(is_open))
    numbers = np.searchsorted(heads * count + tails, tails * count + heads)
    return Climb(
        tails,
        heads,
        starts=np.searchsorted(heads, np.arange(count + 1)),
        reverse=np.where(is_open[tails, heads], numbers, -1),
        rise=np.empty(len(heads)),
        keys=np.random.default_rng(0).integers(1, 2**63, len(heads)),
        recent=np.zeros(_REMEMBERED, np.int64),
        counts=np.zeros(4, np.int64),
        excess=np.zeros(1),
        best=knowledge.required[heads, tails],
        tie=tie,
        moves=np.empty(2 * len(heads)),
        parents=np.empty(count + 1, np.int64),
    )


@kernel
def climb(fits: Any, dag: LabelledDag, knowledge: CpdagKnowledge, state: Climb, work: int) -> None:
    """Score or step `work` times, or until PATIENCE steps in a row have found no better graph."""
    counts = state.counts
    for _ in range(work):
        if counts[SCORED] < len(dag.link):
            _score_family(fits, dag, knowledge, state, counts[SCORED])
            counts[SCORED] += 1
            continue
        move = _best_move(dag, knowledge, state) if counts[IDLE] < PATIENCE else -1
        if move < 0:
            counts[IDLE] = PATIENCE
            return
        counts[FINGERPRINT] = _after(state, move)
        counts[STEPS], counts[IDLE] = counts[STEPS] + 1, counts[IDLE] + 1
        state.recent[counts[STEPS] % len(state.recent)] = counts[FINGERPRINT]
        state.excess[0] += state.moves[move]
        tail, head = state.tails[move >> 1], state.heads[move >> 1]
        toggle_edge(dag, head if move & 1 else tail, tail if move & 1 else head)
        for side in range(1 + (move & 1)):
            _score_family(fits, dag, knowledge, state, tail if side else head)
        if state.excess[0] < -state.tie:
            state.excess[0], counts[IDLE] = 0.0, 0
            for arrow in range(len(state.best)):
                state.best[arrow] = dag.link[state.heads[arrow], state.tails[arrow]] == PARENT


@kernel
def _score_family(
    fits: Any, dag: LabelledDag, knowledge: CpdagKnowledge, state: Climb, child: int
) -> None:
    """Set the `rise` of each arrow into the child."""
    parents, arrows, size = state.parents, range(state.starts[child], state.starts[child + 1]), 0
    for arrow in arrows:
        if dag.link[child, state.tails[arrow]] == PARENT:
            parents[size] = state.tails[arrow]
            size += 1
    cost, position = fit_family(fits, 1, child, parents, size), 0
    for arrow in arrows:
        tail = state.tails[arrow]
        if dag.link[child, tail] != PARENT:
            parents[size] = tail
            copy_fit(fits, 1, 0, size)
            change_fit(fits, 0, child, parents[: size + 1], -1)
            state.rise[arrow] = cost_of(fits, 0, child, parents, size + 1) - cost
            continue
        parents[position] = parents[size - 1]
        without = fit_family(fits, 0, child, parents, size - 1)
        state.rise[arrow] = np.inf if knowledge.required[child, tail] else without - cost
        parents[position], position = tail, position + 1


@kernel
def _after(state: Climb, move: int) -> int:
    """The fingerprint after a move. Move 2k adds or removes arrow k, and 2k + 1 turns it."""
    turned = state.keys[state.reverse[move >> 1]] if move & 1 else 0
    return int(state.counts[FINGERPRINT] ^ state.keys[move >> 1] ^ turned)


@kernel
def _best_move(dag: LabelledDag, knowledge: CpdagKnowledge, state: Climb) -> int:
    """The move of the least rise that is not tabu and closes no cycle, or -1."""
    moves = state.moves
    for arrow in range(len(state.rise)):
        link, reverse = dag.link[state.heads[arrow], state.tails[arrow]], state.reverse[arrow]
        moves[2 * arrow] = state.rise[arrow] if link == 0 or link == PARENT else np.inf
        may_turn = link == PARENT and reverse >= 0
        moves[2 * arrow + 1] = state.rise[arrow] + state.rise[reverse] if may_turn else np.inf
    while True:
        best, least = -1, np.inf
        for move in range(len(moves)):
            if moves[move] < least - state.tie:
                best, least = move, moves[move]
        if best < 0 or _is_open(dag, knowledge, state, best):
            return best
        moves[best] = np.inf


@kernel
def _is_open(dag: LabelledDag, knowledge: CpdagKnowledge, state: Climb, move: int) -> bool:
    fingerprint = _after(state, move)
    for seen in state.recent:
        if seen == fingerprint:
            return False
    tail, head, is_turned = state.tails[move >> 1], state.heads[move >> 1], move & 1
    if is_turned:
        toggle_edge(dag, tail, head)
    elif dag.link[head, tail]:
        return True
    size = find_region(dag, knowledge, tail if is_turned else head, dag.inside, False)
    is_cycle = dag.inside[head if is_turned else tail]
    for position in range(size):
        dag.inside[dag.region[position]] = False
    if is_turned:
        toggle_edge(dag, tail, head)
    return not is_cycle
