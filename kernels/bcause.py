"""Branch and bound over mixed graphs (Rantanen, Hyttinen and Järvisalo 2020).

A node of the search has a least graph, of the edges that are decided to be there, and a greatest,
of those that are not ruled out. An edge only ever adds connections, so every graph between them
violates the independences that the least does, and the dependences that the greatest does.

Each open edge is tried both ways before branching. That decides those with one affordable way,
and shows on which pair of nodes to branch.
"""

import math
from typing import NamedTuple

from causaldsl.kernels.arrays import Indices
from causaldsl.kernels.jit import kernel
from causaldsl.kernels.separations import (
    BOTH,
    DEPENDENCES,
    ILLEGAL,
    INDEPENDENCES,
    Constraints,
    below,
    connections,
    has,
    is_legal,
    newly_violated,
    toggle,
    violated,
)

LEAST, GREATEST = 0, 1
SOME, ALL = 0, 1
COST, DEPTH, NODES, RANDOM = range(4)
_GROWTH = 4  # A subtree is taken to grow as this power of its slack.


class Optima(NamedTuple):
    """What is known of the graphs of least cost, and scratch.

    Attributes:
        counts: Their COST; the DEPTH of the stack; the NODES visited; a RANDOM state.
        best: (3, p) One of them.
        connected: (2, x, word, y) The connections in SOME of them, and in ALL.
        reached: (2, p) Likewise each node's descendants.
        adjacent: (p,) The nodes that no set separates from each, in all of them.
    """

    counts: Indices
    best: Indices
    connected: Indices
    reached: Indices
    adjacent: Indices
    walks: Indices
    arrivals: Indices
    pattern: Indices


@kernel
def offer(problem: Constraints, optima: Optima, graph: Indices) -> None:
    """Count a graph among the optima if it is as good, and in their place if it is better."""
    if not is_legal(problem, graph):
        return
    cost = violated(problem, graph, BOTH, optima.counts[COST], optima.walks[0])
    if cost > optima.counts[COST]:
        return
    keep = -int(cost == optima.counts[COST])
    optima.counts[COST] = cost
    connections(problem, graph, optima.arrivals, optima.pattern)
    for x in range(graph.shape[1]):
        for role in range(0 if keep else 3):
            optima.best[role, x] = graph[role, x]
        optima.reached[SOME, x] = optima.reached[SOME, x] & keep | below(graph, x)
        optima.reached[ALL, x] = (optima.reached[ALL, x] | ~keep) & below(graph, x)
        optima.adjacent[x] = 0
        for y in range(graph.shape[1]):
            for word in range(problem.holds.shape[1]):
                own, known = optima.pattern[x, word, y], optima.connected[:, x, word, y]
                known[SOME], known[ALL] = known[SOME] & keep | own, (known[ALL] | ~keep) & own
            if y != x:
                a, b, apart = min(x, y), max(x, y), 0
                for word in range(problem.holds.shape[1]):
                    tested = problem.independent[a, word, b] | problem.dependent[a, word, b]
                    apart |= tested & ~optima.connected[ALL, a, word, b]
                optima.adjacent[x] |= (apart == 0) << y


@kernel
def _may_differ(problem: Constraints, optima: Optima, bounds: Indices) -> bool:
    """Whether a graph within the bounds could lack something that all optima so far share."""
    for side in range(2):
        graph, sign = bounds[side], -side  # The least may lack what ALL have, the greatest add.
        for x in range(graph.shape[1]):
            if (
                (below(graph, x) ^ ~sign)
                & (optima.reached[1 - side, x] ^ sign)
                & optima.adjacent[x]
            ):
                return True
        connections(problem, graph, optima.arrivals, optima.pattern)
        for x in range(graph.shape[1]):
            for word in range(problem.holds.shape[1]):
                for y in range(graph.shape[1]):
                    known = optima.connected[1 - side, x, word, y]
                    if (optima.pattern[x, word, y] ^ ~sign) & (known ^ sign):
                        return True
    return False


@kernel
def anneal(
    problem: Constraints, optima: Optima, graph: Indices, steps: int, hottest: float, coldest: float
) -> None:
    """Simulated annealing from `graph`, for a first bound. A move changes one to three edges."""
    edges, counts = problem.edges, optima.counts
    cost = violated(problem, graph, BOTH, ILLEGAL, optima.walks[0])
    for step in range(steps if len(edges) else 0):
        counts[RANDOM] = (counts[RANDOM] * 0x5851F42D4C957F2D + 0x14057B7EF767814F) & (2**63 - 1)
        bits = counts[RANDOM] >> 11
        first = (bits >> 40) % len(edges)
        # Edges on one pair stand together, so the neighbours of the first may reverse it.
        second, third = (first + 1 + (bits & 1)) % len(edges), (bits >> 28) % len(edges)
        heat = hottest * (coldest / hottest) ** (step / steps)
        most = cost - int(heat * math.log(((bits >> 4 & 0xFFFFFF) + 1) / 2**24))
        second, third = second if bits & 2 else -1, -1 if bits & 12 else third
        _move(graph, edges, first, second, third)
        found = ILLEGAL
        if is_legal(problem, graph):
            found = violated(problem, graph, BOTH, most, optima.walks[0])
        if found > most:
            _move(graph, edges, first, second, third)
            continue
        if found < counts[COST]:
            offer(problem, optima, graph)
        cost = found


@kernel
def _move(graph: Indices, edges: Indices, first: int, second: int, third: int) -> None:
    for edge in (first, second, third):
        if edge >= 0:
            toggle(graph, edges, edge)


@kernel
def _cost_with(problem: Constraints, optima: Optima, least: Indices, edge: int, most: int) -> int:
    toggle(least, problem.edges, edge)
    cost = ILLEGAL
    if is_legal(problem, least):
        joined = 1 << problem.edges[edge, 0] | 1 << problem.edges[edge, 1]
        cost = newly_violated(problem, least, joined, most, optima.walks[LEAST], optima.arrivals)
    toggle(least, problem.edges, edge)
    return cost


@kernel
def _look_ahead(
    problem: Constraints, optima: Optima, bounds: Indices, first: int, last: int, slack: int
) -> tuple[float, int, int]:
    """The likely size of the subtrees on one pair's edges, and those that must go or must stay.

    Those are bit sets from the `first` edge on. With no edge open, the size is infinite.
    """
    edges, least, greatest = problem.edges, bounds[LEAST], bounds[GREATEST]
    size, open_edges, too_dear = 0.0, 0, 0
    for edge in range(first, last):
        if has(greatest, edges, edge) and not has(least, edges, edge):
            open_edges |= 1 << (edge - first)
            cost = _cost_with(problem, optima, least, edge, slack)
            too_dear |= (cost > slack) << (edge - first)
            size += (max(slack - cost + 1, 0) / (slack + 1)) ** _GROWTH
    affordable = open_edges & ~too_dear
    if not affordable:
        return math.inf, too_dear, 0
    _toggle_each(greatest, edges, first, open_edges)
    cost = newly_violated(problem, greatest, 0, slack, optima.walks[GREATEST], optima.arrivals)
    _toggle_each(greatest, edges, first, open_edges)
    is_needed = cost > slack and affordable & (affordable - 1) == 0
    return (
        size + (max(slack - cost + 1, 0) / (slack + 1)) ** _GROWTH,
        too_dear,
        affordable * is_needed,
    )


@kernel
def _narrow(problem: Constraints, optima: Optima, bounds: Indices, pairs: Indices) -> int:
    """Decide the edges that have one affordable way. Returns the pair to branch on, or -1.

    The edges of pair k are `pairs[k]` up to `pairs[k + 1]`. The pair chosen is the one whose
    branches leave the least of the slack below the best cost.
    """
    least, greatest, count = bounds[LEAST], bounds[GREATEST], len(pairs) - 1
    chosen, smallest, slack, is_changed = -1, math.inf, 0, True
    pair, unchanged = 0, 0
    while is_changed or unchanged < count:
        if is_changed:
            slack = _slack(problem, optima, bounds)
            if slack < 0:
                return -1
            chosen, smallest, unchanged, is_changed = -1, math.inf, 0, False
            continue
        first = pairs[pair]
        size, gone, kept = _look_ahead(problem, optima, bounds, first, pairs[pair + 1], slack)
        _toggle_each(greatest, problem.edges, first, gone)
        _toggle_each(least, problem.edges, first, kept)
        if size < smallest:
            chosen, smallest = pair, size
        pair, unchanged, is_changed = (pair + 1) % count, unchanged + 1, gone | kept != 0
    offer(problem, optima, least)
    offer(problem, optima, greatest)
    return chosen


@kernel
def _slack(problem: Constraints, optima: Optima, bounds: Indices) -> int:
    """The best cost less the lower bound; below 0 if nothing new is to be found here."""
    if not is_legal(problem, bounds[LEAST]):
        return -1
    slack = optima.counts[COST]
    for side in range(2):
        which = INDEPENDENCES if side == LEAST else DEPENDENCES
        slack -= violated(problem, bounds[side], which, slack, optima.walks[side])
        if slack < 0:
            return -1
    return int(slack) if slack or _may_differ(problem, optima, bounds) else -1


@kernel
def _toggle_each(graph: Indices, edges: Indices, first: int, chosen: int) -> None:
    for k in range(3):
        if chosen >> k & 1:
            toggle(graph, edges, first + k)


@kernel
def branch(
    problem: Constraints, optima: Optima, stack: Indices, pairs: Indices, nodes: int
) -> None:
    """Visit up to so many nodes. `stack` (room, 2, 3, p) has the bounds of those that wait.

    A pair's branches are its first open edge, its second without the first, and so on, and none.
    """
    edges, counts = problem.edges, optima.counts
    for _ in range(nodes):
        if counts[DEPTH] == 0:
            return
        counts[NODES] += 1
        top = counts[DEPTH] - 1
        pair = _narrow(problem, optima, stack[top], pairs)
        if pair < 0:
            counts[DEPTH] = top
            continue
        for edge in range(pairs[pair], pairs[pair + 1]):
            if has(stack[top, GREATEST], edges, edge) and not has(stack[top, LEAST], edges, edge):
                for side in range(2):
                    for role in range(3):
                        for v in range(stack.shape[3]):
                            stack[top + 1, side, role, v] = stack[top, side, role, v]
                toggle(stack[top, LEAST], edges, edge)
                top += 1
                toggle(stack[top, GREATEST], edges, edge)
        counts[DEPTH] = top + 1
