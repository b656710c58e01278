"""The latent projection of a stationary process with an endless past onto its last steps.

Nothing earlier than the window is an effect of anything in it, so the past adds only `<->`: between
two nodes whose parents before the window have a common ancestor. That does not depend on when they
are, and a search for it need only step back from the later of two nodes. Their distance in time
then stays within the longest lag, so there are finitely many states, and the answer is exact.
Gerhardus, Wahl, Faltenbacher, Ninad and Runge (2023) give another way to the same graph.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import combinations
from typing import NamedTuple, TypeAlias

from causaldsl.graphs.reach import reachable

Moment: TypeAlias = tuple[Hashable, int]
"""A series, and how many steps before the last it is."""


class LaggedArrow(NamedTuple):
    """`cause` affects `effect` so many steps later, at all times."""

    cause: Hashable
    lag: int
    effect: Hashable


class EndlessPast:
    """The steps before a window of `depth` + 1, in which the `hidden` series are unseen."""

    def __init__(
        self, arrows: Iterable[LaggedArrow], depth: int, hidden: Collection[Hashable]
    ) -> None:
        self._depth = depth
        self._out_of: dict[Hashable, list[LaggedArrow]] = defaultdict(list)
        self._into: dict[Hashable, list[LaggedArrow]] = defaultdict(list)
        for arrow in arrows:
            if arrow.cause in hidden:
                self._into[arrow.effect].append(arrow)
                if arrow.effect in hidden:
                    self._out_of[arrow.cause].append(arrow)
        self._longest = max((a.lag for own in self._into.values() for a in own), default=0)
        # (u, v, d): u has a common ancestor with v as it was d steps earlier.
        self._related = reachable([(each, each, 0) for each in hidden], self._one_step_on)

    def _one_step_on(
        self, state: tuple[Hashable, Hashable, int]
    ) -> Iterator[tuple[Hashable, Hashable, int]]:
        later, earlier, distance = state
        for moved, other, ahead in (later, earlier, distance), (earlier, later, -distance):
            for _, lag, effect in self._out_of[moved]:
                if 0 <= ahead + lag <= self._longest:
                    yield effect, other, ahead + lag

    def hidden_parents(self, moment: Moment) -> list[Moment]:
        """Its unseen parents before the window."""
        series, lag = moment
        return [(a.cause, lag + a.lag) for a in self._into[series] if lag + a.lag > self._depth]

    def confounded(self, moments: Iterable[Moment]) -> Iterator[tuple[Moment, Moment]]:
        """The pairs of these moments in the window that have a common cause before it."""
        parents = {each: own for each in moments if (own := self.hidden_parents(each))}
        for first, second in combinations(parents, 2):
            if any(self._are_related(a, b) for a in parents[first] for b in parents[second]):
                yield first, second

    def reached_from(self, series: Iterable[Hashable]) -> set[Hashable]:
        """The unseen series that these lead to, at some time before the window."""
        return reachable(series, lambda each: (arrow.effect for arrow in self._out_of[each]))

    def _are_related(self, first: Moment, second: Moment) -> bool:
        (a, a_lag), (b, b_lag) = first, second
        return (a, b, b_lag - a_lag) in self._related or (b, a, a_lag - b_lag) in self._related
