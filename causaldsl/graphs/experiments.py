"""The one variable whose randomisation would direct the most edges of a class.

Setting v shows which of its neighbours are its parents, and Meek's rules do the rest. The choice is
for the worst outcome, as in Hauser and Bühlmann (2014).
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from causaldsl.graphs.cpdag import close_pdag, dag_in, with_arrows
from causaldsl.graphs.graph import PATTERN_KINDS, Graph
from causaldsl.graphs.orientation import ENDS
from causaldsl.graphs.reach import reachable
from causaldsl.graphs.subsets import depth_first

_MOST_WORK = 2_000  # Edges, summed over the outcomes that are followed through.


class NextExperiment(NamedTuple):
    """Setting `variable` would settle at least so many of the `undecided` edges.

    Attributes
    ----------
    variable
        The one to randomise.
    settled
        The edges that this directs in the worst case.
    undecided
        The edges with an open mark.
    """

    variable: str
    settled: int
    undecided: int


def best_experiment(graph: Graph) -> NextExperiment | None:
    """None if no edge is open. In a PAG, or with too many outcomes, only its own edges count."""
    is_pattern = graph.kind in PATTERN_KINDS
    own = {
        v: [
            w
            for link, w in graph.around[v]
            if (link == "--" if is_pattern else ENDS[link][0] == "circle")
        ]
        for v in sorted(graph.nodes)
    }
    settled = {v: len(near) for v, near in own.items() if near}
    if not settled:
        return None
    work = _MOST_WORK if is_pattern else 0
    for v in sorted(settled, key=lambda v: -settled[v]):
        members = reachable([v], own.__getitem__)
        edges = [
            (a, link, b) for a in members for link, b in graph.around[a] if b in members and a < b
        ]
        outcomes = [*islice(_parent_sets(graph, own[v]), work // len(edges) + 1)]
        if (work := work - len(outcomes) * len(edges)) < 0:
            break
        component = Graph("pdag", sorted(members), edges)
        settled[v] = min(_directed(component, v, outcomes))
    best = max(settled, key=settled.__getitem__)
    undecided = len({frozenset((v, w)) for v, near in own.items() for w in near})
    return NextExperiment(best, settled[best], undecided)


def _parent_sets(graph: Graph, near: list[str]) -> Iterator[tuple[str, ...]]:
    """The cliques among the neighbours: other parents would make a new v-structure."""
    adjacent = {v: {w for _, w in graph.around[v]} for v in near}

    def extensions(clique: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        later = (v for v in near if not clique or v > clique[-1])
        return ((*clique, v) for v in later if adjacent[v].issuperset(clique))

    return depth_first((), extensions)


def _directed(component: Graph, v: str, outcomes: list[tuple[str, ...]]) -> Iterator[int]:
    """The edges that each possible outcome directs."""
    for parents in outcomes:
        arrows = ((w, v) if w in parents else (v, w) for w in component.linked(v, "--"))
        if _is_possible(component, after := with_arrows(component, arrows), v):
            yield len({*close_pdag(after).edges} - {*component.edges})


def _is_possible(before: Graph, after: Graph, v: str) -> bool:
    """Whether the arrows at v make no new v-structure, and some member has them."""
    near = {w for _, w in before.around[v]} | {v}
    children = set(after.children(v)).difference(before.children(v))
    return all(near.issuperset(before.parents(w)) for w in children) and dag_in(after) is not None
