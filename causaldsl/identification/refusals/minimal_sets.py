"""Minimal sets that pass a costly test, within a number of trials."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Generic, TypeVar

from causaldsl.graphs.subsets import shrink

Item = TypeVar("Item")
_STEPS_PER_TRIAL = 20


class SpentError(Exception):
    """The trials ran out."""


class Trials(Generic[Item]):
    """A test of sets that remembers its answers, and raises a SpentError past its budget."""

    def __init__(self, test: Callable[[frozenset[Item]], bool], budget: int) -> None:
        self._test, self._budget = test, budget
        self._steps = _STEPS_PER_TRIAL * (budget + 1)
        self._known: dict[frozenset[Item], bool] = {}

    def __call__(self, items: frozenset[Item]) -> bool:
        if items not in self._known:
            if len(self._known) >= self._budget:
                raise SpentError
            self._known[items] = self._test(items)
        return self._known[items]

    def _step(self) -> None:
        self._steps -= 1
        if self._steps < 0:
            raise SpentError

    def monotone(self, items: Sequence[Item], likely: Sequence[Item]) -> Iterator[frozenset[Item]]:
        """Every minimal set, where more never hurts: each lacks an item of every other one.

        This is the hitting-set tree of Reiter (1987). It looks among `likely` first.
        """
        found: list[frozenset[Item]] = []
        queue = [frozenset[Item]()]
        seen = set(queue)
        for barred in queue:
            self._step()
            known = next((each for each in found if each.isdisjoint(barred)), None)
            if known is None:
                pools = ([item for item in pool if item not in barred] for pool in (likely, items))
                pool = next((pool for pool in pools if pool and self(frozenset(pool))), None)
                if pool is None:
                    continue
                known = shrink(pool, lambda kept: bool(kept) and self(kept))
                found.append(known)
                yield known
            fresh = [barred | {item} for item in items if item in known]
            queue += [each for each in fresh if each not in seen]
            seen.update(fresh)

    def by_size(self, items: Sequence[Item], likely: frozenset[Item]) -> Iterator[frozenset[Item]]:
        """Every minimal set, where more can hurt. The subsets of `likely` come first."""
        found: list[frozenset[Item]] = []
        for pool in ([item for item in items if item in likely], items):
            for size in range(len(pool) + 1):
                for chosen in map(frozenset, combinations(pool, size)):
                    self._step()
                    if not any(each <= chosen for each in found) and self(chosen):
                        found.append(chosen)
                        yield chosen
                        if not chosen:
                            return
