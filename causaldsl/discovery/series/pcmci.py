"""PCMCI+ (Runge 2020), "Discovering contemporaneous and lagged causal relations in autocorrelated
nonlinear time series datasets".

A first phase finds a few lagged candidates for each series' parents. PC then runs among the series
at t and those candidates, with momentary conditional independence (MCI) for its test: each also
conditions on the candidates of both ends, which leaves of each only what is new at its step.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, combinations
from math import comb

import numpy as np

from causaldsl.discovery.constraint.search import ConstraintSearch, Question
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.knowledge.arrows import AcyclicArrows
from causaldsl.discovery.knowledge.conflicts import Conflict, EquivalenceClass
from causaldsl.discovery.pairs import Pair
from causaldsl.discovery.result import Discovery
from causaldsl.discovery.series.columns import LaggedColumns
from causaldsl.graphs.cpdag import MEEK
from causaldsl.graphs.graph import Graph
from causaldsl.graphs.orientation import EdgeMarks, Orientation, arrow
from causaldsl.independence.interface import Batch
from causaldsl.independence.registry import IndependenceTestLike
from causaldsl.kernels.arrays import Indices
from causaldsl.limits import current_limits, limit_error

_Triple = tuple[int, int, int]
"""a *-* b -- c, with b and c at t, and a not adjacent to c."""


def pcmci_plus(
    context: SearchContext,
    *,
    test: IndependenceTestLike | None,
    alpha: float,
    depth: int | None,
    colliders: str,
) -> Discovery:
    """The edges into t. One within a step stays undirected where tests leave it open or clash."""
    search = ConstraintSearch.start(context, test, alpha, depth)
    columns = LaggedColumns.of(context)
    momentary = _Momentary(search, columns, _lagged_candidates(context, search, columns))
    neighbours = _skeleton(context, momentary)
    verdicts = _verdicts(momentary, neighbours, is_conservative=colliders == "conservative")
    return context.result(
        _oriented(context, columns, neighbours, verdicts),
        {},
        "it may have kept edges and misjudged colliders",
    )


def _largest_set(search: ConstraintSearch) -> int:
    return min(search.test.largest_set, search.count if search.depth is None else search.depth)


def _lagged_candidates(
    context: SearchContext, search: ConstraintSearch, columns: LaggedColumns
) -> dict[int, set[int]]:
    """PC₁: in round q each candidate is tested once, given the q strongest of the others."""
    now, past = np.array(columns.now), columns.number[:, 1 : columns.lags + 1].ravel()
    owner, places = np.nonzero(context.allowed[np.ix_(past, now)].T)
    members, weakest = past[places], np.full(len(owner), np.inf)
    for size in range(_largest_set(search) + 1):
        counts = np.bincount(owner, minlength=len(now))
        if not (is_tested := counts[owner] > size).any() or search.monitor.must_stop():
            break
        scores = _given_the_strongest(search, now, owner[is_tested], members[is_tested], size)
        # Rounds are compared by the size of the dependence, so the rows left are divided out.
        rows = max(context.data.rows - size - 3, 1)
        weakest[is_tested] = np.minimum(weakest[is_tested], scores / rows**0.5)
        is_kept = ~is_tested | context.required[members, now[owner]]
        is_kept[is_tested] |= scores > search.threshold
        order = np.flatnonzero(is_kept)[np.lexsort((-weakest[is_kept], owner[is_kept]))]
        owner, members, weakest = owner[order], members[order], weakest[order]
    return {int(v): {*members[owner == k].tolist()} for k, v in enumerate(now)}


def _given_the_strongest(
    search: ConstraintSearch, now: Indices, owner: Indices, members: Indices, size: int
) -> np.ndarray:
    """The score of each member, which are sorted by owner and then strongest first.

    Each owner has two groups: its first `size` members with the next, and those with all the rest.
    """
    owners, firsts = np.unique(owner, return_index=True)
    is_top = np.arange(len(owner)) - np.searchsorted(owner, owner) <= size
    ends = np.append(firsts, len(owner))
    starts = np.append(ends, len(owner) + (size + 1) * np.arange(1, len(owners) + 1))
    choices = np.repeat([size, size + 1], len(owners))
    wanted = np.append(~is_top, np.ones(is_top.sum(), bool))
    batch = Batch(
        np.tile(now[owners], 2), starts, choices, np.append(members, members[is_top]), wanted
    )
    search.begin_round("lagged candidates", batch, size)
    scores, of_top = np.split(search.max_p(batch, size).scores, [len(owner)])
    scores[is_top] = of_top
    return scores


class _Momentary:
    """MCI tests of a variable a and a variable b at t."""

    def __init__(
        self, search: ConstraintSearch, columns: LaggedColumns, candidates: Mapping[int, set[int]]
    ) -> None:
        self.search, self.columns, self.candidates = search, columns, candidates
        self._causes: dict[int, set[int]] = dict(candidates)
        for a in set().union(*candidates.values()):
            own = candidates[int(columns.number[columns.series[a], 0])]
            self._causes[a] = {*columns.earlier(own, int(columns.lag[a]))}

    def separates(self, questions: list[Question]) -> list[bool]:
        """Whether each pair is independent given its set at t, and the candidates of both."""
        full = [
            (b, a, self._causes[a].union(self._causes[b], own) - {a}) for a, b, own in questions
        ]
        return [*(self.search.scores_of(full) <= self.search.threshold).tolist()]


def _subsets(members: set[int], sizes: range) -> Iterator[tuple[int, ...]]:
    return chain.from_iterable(combinations(sorted(members), size) for size in sizes)


def _check_count(search: ConstraintSearch, count: float) -> None:
    if count > (most := current_limits().skeleton_triples):
        raise limit_error(
            "skeleton_triples",
            f"the series are so densely joined within a step that over {most:,} sets would be "
            "tested; set depth, or a smaller alpha",
        )
    search.monitor.begin("momentary tests", count)


def _skeleton(context: SearchContext, momentary: _Momentary) -> dict[int, set[int]]:
    """The neighbours of each variable at t, by the rounds of PC-stable."""
    search, now = momentary.search, {*momentary.candidates}
    may_join, must_join = context.allowed | context.allowed.T, context.required | context.required.T
    neighbours = {
        b: own | now.intersection(np.flatnonzero(may_join[b]).tolist())
        for b, own in momentary.candidates.items()
    }
    for size in range(_largest_set(search) + 1):
        at_once = {b: own & now for b, own in neighbours.items()}
        _check_count(search, sum(len(neighbours[b]) * comb(len(at_once[b]), size) for b in now))
        questions: list[Question] = [
            (a, b, given)
            for b in sorted(now)
            for given in combinations(sorted(at_once[b]), size)
            for a in neighbours[b].difference(given)
            if size or a < b or a not in now
        ]
        if not questions or search.monitor.must_stop():
            break
        for (a, b, _), is_apart in zip(questions, momentary.separates(questions), strict=True):
            if is_apart and not must_join[a, b]:
                neighbours[b].discard(a)
                neighbours.get(a, set()).discard(b)
    return neighbours


def _verdicts(
    momentary: _Momentary, neighbours: Mapping[int, set[int]], *, is_conservative: bool
) -> dict[_Triple, bool | None]:
    """Whether each unshielded triple is a collider, by the share of separating sets with b."""
    now, sizes = {*neighbours}, range(_largest_set(momentary.search) + 1)
    triples = [
        (a, b, c)
        for c in sorted(now)
        for b in sorted(neighbours[c] & now)
        for a in sorted(neighbours[b] - neighbours[c] - {c})
        if a < c or a not in now
    ]
    pairs = dict.fromkeys((a, c) for a, _, c in triples)
    near = {v: own & now for v, own in neighbours.items()}
    if momentary.search.monitor.must_stop():
        return dict.fromkeys(triples)
    subsets = {v: sum(comb(len(own), k) for k in sizes[: len(own) + 1]) for v, own in near.items()}
    _check_count(momentary.search, sum(subsets.get(v, 1) for pair in pairs for v in pair))
    questions: list[Question] = [
        (a, c, given)
        for a, c in pairs
        for given in {
            s for v in (a, c) if v in now for s in _subsets(near[v], sizes[: len(near[v]) + 1])
        }
    ]
    separators: dict[Pair, list[Collection[int]]] = defaultdict(list)
    for (a, c, given), is_apart in zip(questions, momentary.separates(questions), strict=True):
        if is_apart:
            separators[a, c].append(given)
    verdicts: dict[_Triple, bool | None] = {}
    for a, b, c in triples:
        count, with_b = len(separators[a, c]), sum(b in given for given in separators[a, c])
        is_open = 2 * with_b == count or (is_conservative and 0 < with_b < count)
        verdicts[a, b, c] = None if is_open else 2 * with_b < count
    return verdicts


def _oriented(
    context: SearchContext,
    columns: LaggedColumns,
    neighbours: Mapping[int, set[int]],
    verdicts: Mapping[_Triple, bool | None],
) -> EquivalenceClass:
    """Colliders, and then rounds of Meek's rules. Arrows that clash within a round are left out."""
    names, number = context.names, context.knowledge.number
    edges = [(a, b) for b, own in neighbours.items() for a in own if columns.lag[a] or a < b]
    marks = EdgeMarks(
        {names[v] for edge in edges for v in edge},
        ((names[a], "->" if columns.lag[a] else "o-o", names[b]) for a, b in edges),
    )
    ambiguous = sorted(
        (names[a], names[b], names[c]) for (a, b, c), v in verdicts.items() if v is None
    )
    state, arrows, clashed = (
        Orientation(marks, ambiguous=ambiguous),
        AcyclicArrows(context.knowledge),
        set[Pair](),
    )

    def direct(wanted: set[Pair]) -> bool:
        wanted = {(a, b) for a, b in wanted - clashed if names[b] in marks.circles[names[a]]}
        for a, b in sorted(wanted):
            if (b, a) in wanted or not arrows.add(a, b):
                clashed.update([(a, b), (b, a)])
            else:
                state.impose("pcmci+", arrow(names[a], names[b]))
        return bool(wanted)

    direct({(a, b) for edge in edges for a, b in (edge, edge[::-1]) if not context.allowed[b, a]})
    direct({(end, b) for (a, b, c), v in verdicts.items() if v for end in (a, c)})
    while direct(
        {
            (number[a], number[b])
            for a, others in marks.circles.items()
            for b in others
            if any(rule(state, a, b) for rule in MEEK.local.values())
        }
    ):
        pass
    conflicts = [
        Conflict(names[a], names[b], names[c], True)
        for (a, b, c), is_collider in verdicts.items()
        if is_collider and not {names[a], names[c]} <= marks.heads[names[b]]
    ]
    graph = Graph("pdag", context.nodes, marks.to_graph("pdag").edges)
    return EquivalenceClass(graph, tuple(sorted(conflicts)), tuple(ambiguous))
