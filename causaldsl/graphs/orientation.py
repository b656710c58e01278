"""The one fixpoint loop under which Meek's and Zhang's rules turn circles into other marks."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from causaldsl.graphs.marks import Mark, Marks

End: TypeAlias = tuple[str, str, Mark]
"""(a, b, mark): that mark at b, on the edge from a."""
Conclusion: TypeAlias = tuple[End, ...]
LocalRule: TypeAlias = Callable[["Orientation", str, str], Conclusion]
"""What follows, if anything, for the edge a o-* b from the edges next to it."""
PathRule: TypeAlias = Callable[["Orientation"], Iterable[Conclusion]]
"""What follows anywhere from paths of any length. Each conclusion is imposed as it is yielded."""


def arrow(a: str, b: str) -> Conclusion:
    """The conclusion a -> b."""
    return (b, a, "tail"), (a, b, "head")


@dataclass(frozen=True, slots=True)
class Rules:
    """Orientation rules by name."""

    local: Mapping[str, LocalRule]
    along_paths: Mapping[str, PathRule] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Clash:
    """A conclusion that was dropped, since the mark `blocked` was vetoed or its place was taken."""

    reason: str
    conclusion: Conclusion
    blocked: End


class Orientation:
    """Marks that only ever gain information: nothing but a circle is overwritten.

    An unshielded triple that is not marked as a collider counts as a non-collider, unless it is
    `ambiguous`. `allows(a, b, mark)` may veto a mark at b on the edge from a. For the ends d and c
    of a discriminating path for b, `separates(d, b, c)` says whether b is in a set that separates
    them, or None if that is not known.

    Premises that no graph satisfies can lead to cycles without a clash, so check such a result.
    """

    def __init__(
        self,
        marks: Marks,
        *,
        ambiguous: Iterable[tuple[str, str, str]] = (),
        allows: Callable[[str, str, Mark], bool] = lambda a, b, mark: True,
        separates: Callable[[str, str, str], bool | None] = lambda d, b, c: None,
    ) -> None:
        self.marks, self.separates, self._allows = marks, separates, allows
        self._ambiguous: dict[tuple[str, str], set[str]] = {}
        for a, b, c in ambiguous:
            self._ambiguous.setdefault((a, b), set()).add(c)
            self._ambiguous.setdefault((c, b), set()).add(a)
        self._clashes: dict[Conclusion, Clash] = {}
        self._queue: deque[str] = deque()
        self._queued: set[str] = set()

    @property
    def clashes(self) -> list[Clash]:
        """Each dropped conclusion once, in the order in which they were met."""
        return list(self._clashes.values())

    def is_unshielded(self, a: str, b: str, c: str) -> bool:
        """Whether a, b, c is an unshielded triple whose marks at b can be trusted."""
        apart = a != c and c not in self.marks.adjacent[a]
        return apart and c not in self._ambiguous.get((a, b), ())

    def shielded(self, a: str, b: str, among: set[str]) -> set[str]:
        """Each c `among` some neighbours of b for which `is_unshielded(a, b, c)` fails."""
        near = among & self.marks.adjacent[a] | among & {a}
        return near | among.intersection(self._ambiguous.get((a, b), ()))

    def has_unshielded(self, b: str, among: set[str]) -> bool:
        """Whether `is_unshielded(a, b, c)` for any a and c `among` some neighbours of b."""
        return len(among) > 1 and any(len(self.shielded(a, b, among)) < len(among) for a in among)

    def impose(self, reason: str, conclusion: Conclusion) -> bool:
        """Set all of the marks, or else set none, record a clash and return False."""
        marks = self.marks
        new = [(a, b, mark) for a, b, mark in conclusion if marks.mark(a, b) != mark]
        for a, b, mark in new:
            if a not in marks.circles[b] or not self._allows(a, b, mark):
                self._clashes.setdefault(conclusion, Clash(reason, conclusion, (a, b, mark)))
                return False
        for a, b, mark in new:
            marks.put(a, b, mark)
            # Every premise of a local rule meets the concluded edge, or makes a triangle with it.
            self._wake([a, b, *(marks.adjacent[a] & marks.adjacent[b])])
        return True

    def close(self, rules: Rules) -> None:
        """Apply the rules until nothing more follows: earlier rules first, ties by name."""
        self._wake(self.marks.adjacent)
        while self._queue:
            self._settle(rules)
            for name, rule in rules.along_paths.items():
                for conclusion in rule(self):
                    self.impose(name, conclusion)
                if self._queue:
                    break

    def _wake(self, nodes: Iterable[str]) -> None:
        woken = sorted(node for node in nodes if node not in self._queued)
        self._queue.extend(woken)
        self._queued.update(woken)

    def _settle(self, rules: Rules) -> None:
        circles = self.marks.circles
        while self._queue:
            node = self._queue.popleft()
            self._queued.remove(node)
            for a, b in self._circles_beside(node):
                for name, rule in rules.local.items():
                    if b in circles[a] and (conclusion := rule(self, a, b)):
                        self.impose(name, conclusion)

    def _circles_beside(self, node: str) -> Iterator[tuple[str, str]]:
        circles = self.marks.circles
        for other in sorted(self.marks.adjacent[node]):
            if other in circles[node]:
                yield node, other
            if node in circles[other]:
                yield other, node
