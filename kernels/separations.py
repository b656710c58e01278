"""Every d-separation of a small mixed graph, cyclic or not, and the weight that it violates.

A graph is an array (3, p) of bit sets: each node's children, parents and spouses. The walks from a
node x are followed for 64 conditioning sets at once, a bit for each. Set number k holds the nodes
of `sets_apart_from(x)[k]`, and is bit k % 64 of word k // 64.
"""

from typing import NamedTuple

from causaldsl.kernels.arrays import Indices
from causaldsl.kernels.intrinsics import popcount
from causaldsl.kernels.jit import kernel

CHILDREN, PARENTS, SPOUSES = range(3)
INDEPENDENCES, DEPENDENCES, BOTH = 1, 2, 3
ILLEGAL = 2**60


class Constraints(NamedTuple):
    """The tested relations of each pair x < y, and the graphs to search.

    Attributes:
        holds: (x, word, v) The sets that hold v.
        independent, dependent: (x, word, y) The sets given which the pair was found so.
        weights: (x, word, y, bit) What it costs to contradict each, above 0.
        edges: (e, 3) Each edge that may be there: `a`, `b`, and CHILDREN or SPOUSES for b's role.
        unreachable: (p,) The nodes to which no directed path from each may lead.
    """

    holds: Indices
    independent: Indices
    dependent: Indices
    weights: Indices
    edges: Indices
    unreachable: Indices


@kernel
def lowest(bits: int) -> int:
    """The place of the lowest bit that is set."""
    return popcount((bits & -bits) - 1)


@kernel
def toggle(graph: Indices, edges: Indices, edge: int) -> None:
    """Add the edge, or take it away."""
    a, b, role = edges[edge, 0], edges[edge, 1], edges[edge, 2]
    graph[role, a] ^= 1 << b
    graph[SPOUSES if role == SPOUSES else PARENTS, b] ^= 1 << a


@kernel
def has(graph: Indices, edges: Indices, edge: int) -> bool:
    """Whether the graph has the edge."""
    return bool(graph[edges[edge, 2], edges[edge, 0]] >> edges[edge, 1] & 1)


@kernel
def below(graph: Indices, node: int) -> int:
    """The nodes to which a directed path of one arrow or more leads."""
    found = waiting = graph[CHILDREN, node]
    while waiting:
        fresh = graph[CHILDREN, lowest(waiting)] & ~found
        found, waiting = found | fresh, waiting & (waiting - 1) | fresh
    return int(found)


@kernel
def is_legal(problem: Constraints, graph: Indices) -> bool:
    """Whether no directed path leads where none may."""
    for node in range(graph.shape[1]):
        if problem.unreachable[node] and below(graph, node) & problem.unreachable[node]:
            return False
    return True


@kernel
def walk(graph: Indices, x: int, holds: Indices, arrivals: Indices) -> None:
    """Fill `arrivals` (2, p): the sets given which a walk from x comes with a head, or a tail."""
    for v in range(graph.shape[1]):
        arrivals[0, v] = arrivals[1, v] = 0
    arrivals[0, x] = arrivals[1, x] = -1
    walk_on(graph, 1 << x, holds, arrivals)


@kernel
def walk_on(graph: Indices, waiting: int, holds: Indices, arrivals: Indices) -> None:
    """Go on from the `waiting` nodes. A node in the set is passed as a collider, and no other."""
    while waiting:
        v = lowest(waiting)
        waiting &= waiting - 1
        head, tail, given = arrivals[0, v], arrivals[1, v], holds[v]
        by_tail, by_head = (head | tail) & ~given, head & given | tail & ~given
        children, parents, spouses = graph[CHILDREN, v], graph[PARENTS, v], graph[SPOUSES, v]
        near = children | parents | spouses
        while near:
            w = lowest(near)
            near &= near - 1
            heads = by_tail & -(children >> w & 1) | by_head & -(spouses >> w & 1)
            tails = by_head & -(parents >> w & 1)
            waiting |= ((heads & ~arrivals[0, w] | tails & ~arrivals[1, w]) != 0) << w
            arrivals[0, w] |= heads
            arrivals[1, w] |= tails


@kernel
def _weight(problem: Constraints, x: int, word: int, y: int, sets: int) -> int:
    total = 0
    while sets:
        total += problem.weights[x, word, y, lowest(sets)]
        sets &= sets - 1
    return total


@kernel
def violated(problem: Constraints, graph: Indices, which: int, most: int, walks: Indices) -> int:
    """The weight of the violated INDEPENDENCES, DEPENDENCES or BOTH, or a sum above `most`.

    Unless it is above, `walks` (x, word, 2, p) then has all the arrivals.
    """
    count, total = graph.shape[1], 0
    for x in range(count - 1):
        for word in range(problem.holds.shape[1]):
            walk(graph, x, problem.holds[x, word], walks[x, word])
            for y in range(x + 1, count):
                connected = walks[x, word, 0, y] | walks[x, word, 1, y]
                wrong = connected & problem.independent[x, word, y] & -(which & 1)
                wrong |= ~connected & problem.dependent[x, word, y] & -(which >> 1)
                total += _weight(problem, x, word, y, wrong)
            if total > most:
                return total
    return total


@kernel
def newly_violated(
    problem: Constraints, graph: Indices, joined: int, most: int, walks: Indices, arrivals: Indices
) -> int:
    """What the graph violates and the one with these `walks` does not, or a sum above `most`.

    Either it has a further edge between the two nodes `joined`, from which those walks go on. Or
    `joined` is 0, and it has fewer edges.
    """
    count, total = graph.shape[1], 0
    for x in range(count - 1):
        for word in range(problem.holds.shape[1]):
            before = walks[x, word]
            if joined:
                for v in range(count):
                    arrivals[0, v], arrivals[1, v] = before[0, v], before[1, v]
                walk_on(graph, joined, problem.holds[x, word], arrivals)
            else:
                walk(graph, x, problem.holds[x, word], arrivals)
            tested = problem.independent[x, word] if joined else problem.dependent[x, word]
            for y in range(x + 1, count):
                changed = (arrivals[0, y] | arrivals[1, y]) ^ (before[0, y] | before[1, y])
                total += _weight(problem, x, word, y, changed & tested[y])
            if total > most:
                return total
    return total


@kernel
def connections(problem: Constraints, graph: Indices, arrivals: Indices, out: Indices) -> None:
    """Fill `out` (x, word, y) with the tested sets given which x and y are connected."""
    for x in range(graph.shape[1]):
        for word in range(problem.holds.shape[1]):
            walk(graph, x, problem.holds[x, word], arrivals)
            for y in range(graph.shape[1]):
                tested = problem.independent[x, word, y] | problem.dependent[x, word, y]
                out[x, word, y] = (arrivals[0, y] | arrivals[1, y]) & tested
