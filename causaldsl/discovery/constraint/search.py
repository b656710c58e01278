"""A search by tests of independence: its settings, and the one way in which it calls its test."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TypeAlias

import numpy as np

from causaldsl.discovery.constraint.oracle import Oracle
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.knowledge.background import Knowledge
from causaldsl.discovery.knowledge.triples import TIE
from causaldsl.discovery.pairs import Pair
from causaldsl.errors import UsageError
from causaldsl.independence.choice import choose_test
from causaldsl.independence.fisher_z import FisherZ
from causaldsl.independence.interface import (
    PADDING,
    Batch,
    BatchResults,
    IndependenceTest,
    empty_results,
    z_from_p,
)
from causaldsl.independence.registry import IndependenceTestLike
from causaldsl.ir.model import Model
from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.limits import current_limits, limit_error
from causaldsl.runtime.progress import ProgressMonitor

# In nanoseconds, as tests estimate them: so no result depends on the clock or on threads.
_PIECE = 2e8
_COSTLY = 100

Question: TypeAlias = tuple[int, int, Collection[int]]
"""Two variables, and the conditions."""
_Piece: TypeAlias = tuple[Batch, Indices]
"""Part of a batch, and the places that its members have in the whole."""


@dataclass(frozen=True)
class ConstraintSearch:
    """A test, its level, the user's bound on conditioning sets, and what is known beforehand.

    A test reports each p-value as its score, the |z| with that two-sided p-value. So the largest
    p-value is the lowest score.
    """

    test: IndependenceTest
    alpha: float
    depth: int | None
    knowledge: Knowledge
    monitor: ProgressMonitor
    untested: Collection[Pair] = ()
    """The pairs that the rows say nothing about, as far as they are known yet."""

    @classmethod
    def start(
        cls,
        context: SearchContext,
        test: IndependenceTestLike | None,
        alpha: float,
        depth: int | None,
        device: str = "cpu",
        *,
        d_separation: bool = False,
    ) -> "ConstraintSearch":
        """Set up the test that the options ask for, and record it among the context's options.

        A model with loops answers by σ-separation, unless the search assumes `d_separation`.
        """
        chosen: IndependenceTest
        if isinstance(context.source, Model):
            if device == "cuda":
                raise UsageError("a model is its own test, and device cuda needs data")
            if test not in (None, "oracle"):
                other = "a function" if callable(test) else test
                raise UsageError(f"a model is its own test, and {other} needs data")
            chosen, name = Oracle(context.source.graph, d_separation), "oracle"
        else:
            chosen = choose_test(
                context.data, test, context.workers, context.seed, device == "cuda"
            )
            name, chosen.untested = chosen.name, context.untested
            if chosen.is_randomised:
                context.options["seed"] = context.seed
        context.options.update(test=name, alpha=alpha)
        return cls(chosen, alpha, depth, context.knowledge, context.monitor, context.untested)

    @property
    def count(self) -> int:
        """The number of variables."""
        return len(self.test.names)

    @cached_property
    def threshold(self) -> float:
        """The highest score that counts as independence."""
        return z_from_p(self.alpha)

    @property
    def stops_early(self) -> bool:
        """Whether tests cost so much that a pair is left alone once a set separates it."""
        return self.test.cost > _COSTLY

    @property
    def _piece(self) -> float:
        """The most work, in the units of `nanoseconds`, between two looks at the clock."""
        return _PIECE * self.test.speed_up

    def keys(self, a: Indices, b: Indices) -> Indices:
        """One number for each pair, whichever way round it is given."""
        keys: Indices = np.minimum(a, b) * self.count + np.maximum(a, b)
        return keys

    def keys_of(self, pairs: Iterable[Pair]) -> Indices:
        """The sorted keys of some pairs."""
        return np.sort(self.keys(*np.array(list(pairs), np.int64).reshape(-1, 2).T))

    def largest_set(self, batch: Batch) -> int:
        """The size of the largest set that a wanted member can be given, or -1."""
        asked = np.flatnonzero(batch.questions)
        last = np.flatnonzero(batch.wanted)[np.cumsum(batch.questions[asked]) - 1]
        others = batch.choices[asked] - (last < batch.starts[asked] + batch.choices[asked])
        bound = self.test.largest_set
        return min(int(others.max(initial=-1)), bound, bound if self.depth is None else self.depth)

    def nanoseconds(self, batch: Batch, costs: Floats) -> float:
        """About how long a batch with these costs takes. Each member adds one to each set."""
        overhead = batch.sizes / np.maximum(batch.questions, 1)
        return float((costs * np.maximum(overhead, self.test.cost)).sum())

    def begin_round(self, stage: str, batch: Batch, size: int) -> None:
        """Announce a round of tests, or raise a `LimitError` if it would take too long."""
        costs, limits = batch.costs(size), current_limits()
        most, limit = min(
            (limits.skeleton_round_tests, "skeleton_round_tests"),
            (1e9 * limits.skeleton_round_seconds / self.test.cost, "skeleton_round_seconds"),
        )
        unbounded = self.depth is None and self.monitor.time_limit is None and not self.monitor.cut
        if unbounded and costs.sum() > most:
            worst = costs.argmax()
            raise limit_error(
                limit,
                f"conditioning sets of {size} variables need {costs.sum():.1e} tests, and the "
                f"limit is {most:.0e}: {self.test.names[batch.centres[worst]]!r} still has "
                f"{batch.choices[worst]} neighbours; set depth to {size - 1} to stop before these "
                "sets, or a higher depth or a time_limit to lift the limit",
            )
        self.monitor.begin(f"{stage}, sets of {size}", costs.sum())

    def max_p(self, batch: Batch, size: int, enough: float = -1.0) -> BatchResults:
        """Each wanted member's test with the largest p-value among the sets of `size`.

        A long batch is asked in pieces, so that it can be cut short. Scores then stay infinite.
        """
        costs = batch.costs(size)
        work = self.nanoseconds(batch, costs)
        if not work or (self.monitor.must_stop() and not self.monitor.spares(work)):
            return empty_results(len(batch.members), size)
        if work > self._piece and not self.monitor.cut:
            return self._in_pieces(batch, size, enough)
        outcomes = self.test.max_p(batch, size, enough)
        self.monitor.advance(costs.sum())
        return outcomes

    def _in_pieces(self, batch: Batch, size: int, enough: float) -> BatchResults:
        best = empty_results(len(batch.members), size)
        waiting = [(batch, np.arange(len(batch.members)))]
        while waiting and not self.monitor.must_stop():
            piece, places = waiting.pop()
            piece = replace(piece, wanted=piece.wanted & (best.scores[places] > enough))
            costs = piece.costs(size)
            if self.nanoseconds(piece, costs) > self._piece and (
                parts := _halves(piece, places, size)
            ):
                waiting += reversed(parts)
            elif costs.any():
                rows = np.flatnonzero(piece.wanted)
                keep_max_p(best, places[rows], self.test.max_p(piece, size, enough), rows)
                self.monitor.advance(costs.sum())
        return best

    def scores_of(self, questions: Sequence[Question]) -> Floats:
        """The score of each. No set of conditions holds either of its two variables."""
        if not questions:
            return np.empty(0)
        left, right, given = zip(*questions, strict=True)
        sizes = np.array([*map(len, given)])
        if isinstance(self.test, FisherZ):  # Sets of many sizes would each be a batch of their own.
            runs = np.array([v for a, b, own in questions for v in (*own, b, a)], np.int64)
            starts = np.append(0, np.cumsum(sizes + 2))
            if (scores := self.test.scores_of_each(runs, starts)) is not None:
                self.monitor.advance(len(scores))
                return scores
        sets = np.full((len(given), sizes.max()), PADDING)
        sets[np.arange(sets.shape[1]) < sizes[:, None]] = [*chain.from_iterable(map(sorted, given))]
        return self.test_each(np.array(left), np.array(right), sets)

    def test_each(self, left: Indices, right: Indices, sets: Indices) -> Floats:
        """The score of each pair `left[i]`, `right[i]` given the padded set `sets[i]`."""
        scores = np.empty(len(left))
        groups = np.column_stack([sets, right])
        sizes = (sets != PADDING).sum(axis=1)
        for size in np.flatnonzero(np.bincount(sizes)).tolist():
            rows = np.flatnonzero(sizes == size)
            members = groups[rows].ravel()
            members = members[members != PADDING]
            starts = np.arange(len(rows) + 1) * (size + 1)
            wanted = np.zeros(len(members), bool)
            wanted[size :: size + 1] = True
            batch = Batch(left[rows], starts, np.full(len(rows), size), members, wanted)
            scores[rows] = self.max_p(batch, size).scores[size :: size + 1]
        return scores


def grouped(
    centres: Indices, groups: Indices, members: Indices, offered: Flags, wanted: Flags
) -> tuple[Batch, Indices]:
    """A batch whose sets are drawn from the `offered` members, and where its members came from.

    `members[i]` belongs to the group `groups[i]`, whose centre is `centres[groups[i]]`.
    """
    order = np.argsort(2 * groups + ~offered, kind="stable")
    order = order[(offered | wanted)[order]]
    starts = np.searchsorted(groups[order], np.arange(len(centres) + 1))
    choices = np.bincount(groups[offered], minlength=len(centres))
    return Batch(centres, starts, choices, members[order], wanted[order]), order


def keep_max_p(best: BatchResults, places: Indices, rivals: BatchResults, rows: Indices) -> None:
    """Put `rivals[rows]` at distinct `places` of `best`, wherever its p-value is the larger."""
    better = np.flatnonzero(rivals.scores[rows] < best.scores[places] - TIE)
    places, rows = places[better], rows[better]
    best.scores[places] = rivals.scores[rows]
    padded = np.full((len(rows), best.sets.shape[1]), PADDING)
    padded[:, : rivals.sets.shape[1]] = rivals.sets.take(rows, axis=0)
    best.sets[places] = padded


def _halves(batch: Batch, places: Indices, size: int) -> list[_Piece]:
    """Two pieces that share out the tests, the earlier sets first; none for a single test."""
    if len(batch.centres) > 1:
        spent = np.cumsum(batch.costs(size))
        middle = int(np.clip(np.searchsorted(spent, spent[-1] / 2), 1, len(spent) - 1))
        return [_groups(batch, places, 0, middle), _groups(batch, places, middle, len(spent))]
    if batch.pinned < size < batch.choices[0]:
        # The sets that hold the first free choice, and then those that do not.
        order = np.append(np.delete(np.arange(len(places)), batch.pinned), batch.pinned)
        members, wanted = batch.members[order], batch.wanted[order]
        without = replace(batch, choices=batch.choices - 1, members=members, wanted=wanted)
        return [(replace(batch, pinned=batch.pinned + 1), places), (without, places[order])]
    if batch.questions[0] > 1:
        early = np.cumsum(batch.wanted) <= batch.questions[0] // 2
        return [(replace(batch, wanted=batch.wanted & half), places) for half in (early, ~early)]
    return []


def _groups(batch: Batch, places: Indices, first: int, last: int) -> _Piece:
    own = slice(batch.starts[first], batch.starts[last])
    starts = batch.starts[first : last + 1] - batch.starts[first]
    groups = batch.centres[first:last], starts, batch.choices[first:last]
    return Batch(*groups, batch.members[own], batch.wanted[own]), places[own]
