"""FCI+ (Claassen, Mooij and Heskes 2013): FCI's answer, without the subsets of Possible-D-SEP.

A pair that only a set beyond its neighbours separates lies in a telling pattern of arrowheads. Its
set is a few neighbours with, in turn, the sets that separate those. With a bound on the degree,
that takes polynomially many tests.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice, product

import numpy as np

from causaldsl.discovery.constraint.colliders import PathSeparators, judge_triples, separations
from causaldsl.discovery.constraint.fci import arbitrary_pag
from causaldsl.discovery.constraint.result import constraint_result, is_too_dense_to_orient
from causaldsl.discovery.constraint.search import ConstraintSearch
from causaldsl.discovery.constraint.skeleton import Skeleton, SkeletonRound, find_skeleton
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.knowledge.pags import orient_pag
from causaldsl.discovery.pairs import Pair, both_ways
from causaldsl.discovery.result import Discovery
from causaldsl.graphs.reach import reachable
from causaldsl.independence.interface import PADDING, BatchResults
from causaldsl.independence.registry import IndependenceTestLike

_SETS_AT_ONCE = 256


def fci_plus(
    context: SearchContext,
    *,
    test: IndependenceTestLike | None,
    alpha: float,
    depth: int | None,
    colliders: str,
) -> Discovery:
    """PC's skeleton, the search for the remaining separating sets, and FCI's rules."""
    skeleton = find_skeleton(ConstraintSearch.start(context, test, alpha, depth))
    if is_too_dense_to_orient(skeleton):
        return constraint_result(context, *arbitrary_pag(context, skeleton))
    if not (skeleton.oracle or context.monitor.cut):
        skeleton = _AugmentedSkeleton(skeleton).thinned()
    triples = judge_triples(skeleton, colliders)
    verdict = PathSeparators(skeleton, triples).is_non_collider
    found = orient_pag(skeleton.edges, triples, verdict, context.knowledge, context.nodes)
    return constraint_result(context, skeleton, found)


class _AugmentedSkeleton:
    """A skeleton with its minimal separating sets, and the arrowheads that follow from them."""

    def __init__(self, skeleton: Skeleton) -> None:
        self._skeleton, self._search = skeleton, (search := skeleton.search)
        self._near: list[set[int]] = [set() for _ in range(search.count)]
        for a, b in both_ways(skeleton.edges):
            self._near[a].add(b)
        self._heads: set[Pair] = set()  # (a, b) has an arrowhead at b.
        self._sets: dict[Pair, frozenset[int]] = {}
        keys = np.unique(np.concatenate([skeleton.keys[:0], *(r.keys for r in skeleton.rounds)]))
        best = separations(skeleton, keys)
        for key, score, row in zip(keys.tolist(), best.scores, best.sets.tolist(), strict=True):
            if score <= search.threshold:
                self._sets[divmod(key, search.count)] = frozenset(row) - {PADDING}
        # Of the pairs that are marginally independent, those with a common neighbour show a head.
        unshielded = {(a, c) for own in self._near for a, c in combinations(sorted(own), 2)}
        self._augment([*(pair for pair in unshielded if pair[1] not in self._near[pair[0]])])
        self._augment([*self._sets.keys() - unshielded])

    def _augment(self, pairs: list[Pair]) -> None:
        """A node that connects a minimally separated pair is no ancestor of them or their set."""
        asked = []
        for a, b in pairs:
            within = {a, b} | (given := self._sets.get((a, b), frozenset()))
            for w in set().union(*(self._near[v] for v in within)) - within:
                ends = {(v, w) for v in self._near[w] & within} - self._heads
                if ends:
                    asked.append((ends, (a, b, given | {w})))
        self._search.monitor.begin("arrowheads", len(asked))
        scores = self._search.scores_of([question for _, question in asked])
        for (ends, _), score in zip(asked, scores.tolist(), strict=True):
            if self._search.threshold < score < np.inf:
                self._heads |= ends

    def thinned(self) -> Skeleton:
        """The skeleton without the edges that a hierarchy separates."""
        search, tried = self._search, set[tuple[int, int, frozenset[int]]]()
        waiting = self._candidates()
        while waiting and not search.monitor.must_stop():
            a, b = waiting.pop()
            fresh = (own for own in self._hierarchies(a, b) if (a, b, own) not in tried)
            while not search.monitor.must_stop() and (sets := [*islice(fresh, _SETS_AT_ONCE)]):
                tried.update((a, b, own) for own in sets)
                scores = search.scores_of([(a, b, own) for own in sets]).round(9)
                if scores.min() <= search.threshold:
                    self._separate(a, b, sets[int(scores.argmin())], float(scores.min()))
                    waiting = self._candidates()
                    break
        return self._skeleton

    def _candidates(self) -> list[Pair]:
        """Lemma 4: u <-> a <-> b <-> v, where u and v are apart and may be ancestors of b and a."""
        near, heads = self._near, self._heads
        spouses = [{v for v in own if {(a, v), (v, a)} <= heads} for a, own in enumerate(near)]

        def above(node: int) -> set[int]:
            return reachable([node], lambda v: [u for u in near[v] if (v, u) not in heads])

        found = []
        for a, b in ((a, b) for a, own in enumerate(spouses) for b in sorted(own) if a < b):
            ends = product(spouses[a] & above(b) - {b}, spouses[b] & above(a) - {a})
            is_candidate = any(u != v and u not in near[v] for u, v in ends)
            if is_candidate and self._skeleton.is_removable(self._search.keys_of([(a, b)])):
                found.append((a, b))
        return found

    def _hierarchies(self, a: int, b: int) -> Iterator[frozenset[int]]:
        """Each set of the pair's neighbours, with all that separates any two of them in turn."""
        search, pool = self._search, sorted((self._near[a] | self._near[b]) - {a, b})
        most = len(pool) if search.depth is None else min(2 * search.depth, len(pool))
        for base in (own for size in range(most + 1) for own in combinations(pool, size)):
            members, before = {a, b, *base}, 0
            while len(members) > before:
                before, pairs = len(members), combinations(sorted(members), 2)
                members = members.union(*(self._sets.get(pair, ()) for pair in pairs))
            if len(members) - 2 <= search.test.largest_set:
                yield frozenset(members - {a, b})
            if search.monitor.must_stop():
                return

    def _separate(self, a: int, b: int, given: frozenset[int], score: float) -> None:
        """Remove the edge, by a minimal part of the set."""
        search = self._search
        while smaller := [given - {v} for v in sorted(given)]:
            scores = search.scores_of([(a, b, own) for own in smaller]).round(9)
            if scores.min() > search.threshold:
                break
            given, score = smaller[int(scores.argmin())], float(scores.min())
        key, sets = search.keys_of([(a, b)]), np.array([sorted(given)], np.int64)
        tested = SkeletonRound(key, BatchResults(np.array([score]), sets))
        self._skeleton = replace(
            self._skeleton.without(key), rounds=(*self._skeleton.rounds, tested)
        )
        self._near[a].remove(b)
        self._near[b].remove(a)
        self._sets[a, b] = given
        self._augment([(a, b)])
