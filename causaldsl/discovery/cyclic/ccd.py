"""Cyclic causal discovery (Richardson 1996), and FCI's marks as they read where there are loops."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from causaldsl.discovery.constraint.colliders import judge_triples, separations
from causaldsl.discovery.constraint.fci import fci
from causaldsl.discovery.constraint.result import constraint_result, is_too_dense_to_orient
from causaldsl.discovery.constraint.search import ConstraintSearch, Question
from causaldsl.discovery.constraint.skeleton import Skeleton, find_skeleton
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.cyclic.marks import AncestralMarks
from causaldsl.discovery.knowledge.background import Knowledge
from causaldsl.discovery.knowledge.conflicts import Conflict, EquivalenceClass
from causaldsl.discovery.result import Discovery
from causaldsl.graphs.graph import Graph
from causaldsl.graphs.orientation import ENDS
from causaldsl.independence.interface import PADDING, z_from_p
from causaldsl.independence.registry import IndependenceTestLike
from causaldsl.kernels.arrays import Floats

_MOST_SUPERSETS = 2_000
_NO_HEADS = "tests often miss weak feedback, so none is denied; name the method for its arrowheads"


class _Collider(NamedTuple):
    """left -> middle <- right, and a set that separates the ends."""

    left: int
    middle: int
    right: int
    given: frozenset[int]


def ccd(
    context: SearchContext,
    *,
    test: IndependenceTestLike | None,
    alpha: float,
    depth: int | None,
    cautious: bool,
) -> Discovery:
    """PC's skeleton (step A), and then claims of ancestry, the best supported first.

    Without hidden causes one end of every edge is an ancestor of the other. So whoever is found to
    be none has an arrowhead, and the other end a tail.
    """
    search = ConstraintSearch.start(context, test, alpha, depth, d_separation=True)
    skeleton, names = find_skeleton(search), context.names
    marks = AncestralMarks(context.knowledge, skeleton.edges)
    colliders, conflicts, ambiguous = list[_Collider](), list[Conflict](), []
    if not is_too_dense_to_orient(skeleton):
        # With loops a larger set may separate too, and only the smallest shows a collider.
        triples = judge_triples(skeleton, "recorded")
        is_open = triples.ambiguous | (triples.support < search.threshold**2 / 2)
        clear = np.flatnonzero(triples.collider & ~is_open)
        arrows = {
            (end[k], triples.middle[k]) for end in (triples.left, triples.right) for k in clear
        }
        for k in np.flatnonzero(triples.collider | triples.ambiguous):
            a, b, c = (int(each[k]) for each in (triples.left, triples.middle, triples.right))
            if is_open[k]:
                ambiguous.append((names[a], names[b], names[c]))
            # Step B. Opposite arrows can cancel, so the stronger of two rivals is no surer.
            elif arrows.isdisjoint([(b, a), (b, c)]) and _point_at(marks, b, [a, c]):
                colliders.append(
                    _Collider(a, b, c, frozenset(triples.sets[k].tolist()) - {PADDING})
                )
            else:
                conflicts.append(Conflict(names[a], names[b], names[c], True))
    for a, b in marks.ends:
        if marks.mark(a, b) == "head":
            marks.claim(b, a, True)
    # Steps C to F trust any one of many tests, so two paths that nearly cancel mislead them.
    if not (cautious or context.monitor.must_stop()):
        _by_distant_tests(skeleton, marks)
        _by_supersets(search, marks, colliders)
    graph = _drawn(context, marks, cautious)
    found = EquivalenceClass(graph, tuple(conflicts), tuple(sorted(ambiguous)))
    return constraint_result(context, skeleton, found)


def _drawn(context: SearchContext, marks: AncestralMarks, cautious: bool) -> Graph:
    """The CPAG. An arrowhead rests on an independence, which a long or weak loop can pass for."""
    if not cautious:
        return marks.graph(context.nodes)
    context.notes.append(_NO_HEADS)
    tails = AncestralMarks(context.knowledge, marks.ends)
    for a, b in marks.ends:
        if marks.mark(a, b) == "tail":
            tails.claim(a, b, True)
    return tails.graph(context.nodes)


def _point_at(marks: AncestralMarks, head: int, tails: Sequence[int]) -> bool:
    """Claim an arrow from each, unless one goes against earlier claims."""
    if any(marks.mark(head, v) == "tail" or marks.mark(v, head) == "head" for v in tails):
        return False
    return all(marks.claim(head, v, False) and marks.claim(v, head, True) for v in tails)


def _scores(search: ConstraintSearch, questions: Iterable[Question]) -> Floats:
    """The |z| of each; NaN, which claims nothing, for a test that was not made."""
    scores = search.scores_of([*questions])
    return np.where(np.isfinite(scores), scores, np.nan)


def _by_distant_tests(skeleton: Skeleton, marks: AncestralMarks) -> None:
    """Step C: if a set separates a from y and not from y's neighbour x, x is no ancestor of y.

    A weak path from a through x would look the same, so x must also connect a and y when it is
    given. Since any a may show it, the level is divided among them.
    """
    search, count = skeleton.search, skeleton.search.count
    triples = [
        (a, x, y)
        for x, y in marks.ends
        if marks.mark(x, y) == "circle"
        for a in range(count)
        if a not in (x, y) and (a, x) not in marks.ends and (a, y) not in marks.ends
    ]
    keys, key_of = np.unique(
        [min(a, y) * count + max(a, y) for a, _, y in triples], return_inverse=True
    )
    best = separations(skeleton, keys.astype(np.int64))
    sets = [frozenset(row) - {PADDING} for row in best.sets.tolist()]
    asked = [
        (a, x, y, sets[k])
        for (a, x, y), k in zip(triples, key_of.tolist(), strict=True)
        if best.scores[k] <= search.threshold and x not in sets[k]
    ]
    search.monitor.begin("distant tests", 2 * len(asked))
    support = np.minimum(
        _scores(search, ((a, x, given) for a, x, _, given in asked)),
        _scores(search, ((a, y, given | {x}) for a, x, y, given in asked)),
    )
    clear = np.flatnonzero(support > z_from_p(search.alpha / count))
    for k in clear[np.argsort(-support[clear], kind="stable")]:
        _point_at(marks, asked[k][1], [asked[k][2]])


def _by_supersets(
    search: ConstraintSearch, marks: AncestralMarks, colliders: Sequence[_Collider]
) -> None:
    """Steps D to F, on the colliders whose ends some set with the middle in it separates too."""
    near: dict[int, set[int]] = {}
    for a, b in marks.ends:
        near.setdefault(a, set()).add(b)
    local = {v: set(own) for v, own in near.items()}
    for a, _, c, _ in colliders:
        local[a].add(c)
        local[c].add(a)
    middles = {each[:3] for each in colliders}
    for a, b, c, given in colliders:
        open_ends = sorted(d for d in near[b] - {a, c} if marks.mark(d, b) == "circle")
        supersets = _supersets(search, a, c, given | {b}, local) if open_ends else iter(())
        if (superset := next(supersets, None)) is None:
            continue
        for d in open_ends:
            if d in superset:
                if (a, d, c) in middles:
                    marks.claim(d, b, True)
            elif (a, d, c) in middles or (
                not {a, c} <= near[d]
                and _scores(search, [(a, c, superset | {d})]) > search.threshold
            ):
                _point_at(marks, d, [b])


def _supersets(
    search: ConstraintSearch, a: int, c: int, given: frozenset[int], local: dict[int, set[int]]
) -> Iterator[frozenset[int]]:
    """The best sets of each size that add nodes near a, or near c, and separate the two."""
    pools = [sorted(local[end] - given - {a, c}) for end in (a, c)]
    most = min(search.test.largest_set, search.count if search.depth is None else search.depth)
    for size in range(min(max(map(len, pools)), most - len(given)) + 1):
        if sum(comb(len(pool), size) for pool in pools) > _MOST_SUPERSETS:
            return
        sets = [given.union(extra) for pool in pools for extra in combinations(pool, size)]
        scores = np.nan_to_num(_scores(search, ((a, c, each) for each in sets)), nan=np.inf)
        if scores.min() <= search.threshold:
            yield sets[int(scores.argmin())]


def cyclic_fci(
    context: SearchContext,
    *,
    test: IndependenceTestLike | None,
    alpha: float,
    depth: int | None,
    cautious: bool,
) -> Discovery:
    """FCI, whose marks are sound for σ-separation too (Mooij and Claassen 2020).

    A required arrow leaves open whether its head is an ancestor of its tail, so FCI is not told.
    Linear loops have further independences, so a triple counts only if all separating sets agree.
    """
    knowledge, model = context.knowledge, context.knowledge.model
    model = model and replace(model, graph=Graph("dag", model.graph.nodes, ()), forbidden=())
    inner = replace(context, knowledge=Knowledge(model, context.names, hidden_causes=True))
    found = fci(inner, test=test, alpha=alpha, depth=depth, colliders="conservative", device="cpu")
    number, apart = knowledge.number, knowledge.non_adjacent_in_dag
    edges = [(number[a], link, number[b]) for a, link, b in found.graph.edges]
    edges = [(a, link, b) for a, link, b in edges if (min(a, b), max(a, b)) not in apart]
    marks = AncestralMarks(knowledge, (edge[::2] for edge in edges))
    in_doubt = [{number[v], number[own[1]]} for own in found.ambiguous for v in own[::2]]
    for a, link, b in edges:
        if cautious and {a, b} in in_doubt:
            continue
        if ENDS[link][1] == "head":  # A tail with no head beside it would stand for selection.
            for near, far, mark in (a, b, ENDS[link][0]), (b, a, "head"):
                if mark != "circle":
                    marks.claim(near, far, mark == "tail")
    graph = _drawn(context, marks, cautious)
    return replace(found, graph=graph, notes=tuple(context.notes))
