"""The course of each edge, from centre to centre: straight if that reads well, or else an arc."""

import cmath
from collections import Counter

import numpy as np

from causaldsl.graphs.graph import Edge
from causaldsl.graphs.orientation import ENDS, Mark
from causaldsl.reporting.drawing.geometry import Curve, Points, arc, depths, node_size, samples
from causaldsl.reporting.drawing.picture import Picture
from causaldsl.reporting.drawing.placement import Centres, detours

_BENDS = (0.16, 0.24, 0.33, 0.45)
_CLEARANCE = 5 + 5j
_CLOSE_ANGLE = 0.36
_CROSSINGS_COUNTED_UP_TO = 150
# What spoils a course, against 1 for a crossing. Unlike marks that touch could be misread.
_BENT, _PER_BEND, _LIKE_MARKS, _UNLIKE_MARKS, _TWIN = 2.5, 0.3, 0.8, 4, 20


def route(picture: Picture, centres: Centres, ways_round: dict[Edge, Curve]) -> dict[Edge, Curve]:
    """No curve passes through a node: where every arc would, Graphviz finds a way round."""
    sheet = _Sheet(picture, centres)
    pairs = Counter(frozenset(edge[::2]) for edge in picture.edges if edge[1] != "<->")
    blocked = []
    # Short edges choose first, since they have the least room to bend.
    by_need = sorted(
        picture.edges, key=lambda e: (e[1] == "<->", abs(centres[e[0]] - centres[e[2]]))
    )
    for edge in by_need:
        if edge[1] == "<->":
            bends = list(_BENDS[1:])
        else:
            bends = list(_BENDS[:1] if edge in ways_round else _BENDS[bool(picture.loops) :])
            if pairs[frozenset(edge[::2])] == 1:
                bends.insert(0, 0.0)
        if curve := sheet.best_arc(edge, bends) or ways_round.get(edge):
            sheet.add(edge, curve)
        else:
            blocked.append(edge)
    straight = {(a, link, b): arc(centres[a], centres[b], 0) for a, link, b in blocked}
    return sheet.curves | straight | (detours(picture, centres, blocked) if blocked else {})


class _Sheet:
    """The nodes, and the curves that are drawn so far."""

    def __init__(self, picture: Picture, centres: Centres) -> None:
        self.curves: dict[Edge, Curve] = {}
        self._edges = picture.edges if picture.loops else {}
        self._centres = {name: centres[name] for name in picture.nodes}
        self._at = np.array(list(self._centres.values()))
        self._halves = np.array([node_size(n) / 2 + _CLEARANCE for n in picture.nodes.values()])
        self._ends: dict[str, list[tuple[complex, Mark, str]]] = {name: [] for name in centres}
        self._segments = np.zeros((2, 0), complex)
        self._counts_crossings = len(picture.edges) <= _CROSSINGS_COUNTED_UP_TO

    def add(self, edge: Edge, curve: Curve) -> None:
        self.curves[edge] = curve
        for node, end in _ends(edge, curve):
            self._ends[node].append(end)
        if self._counts_crossings:
            self._segments = np.hstack([self._segments, _segments(curve)])

    def best_arc(self, edge: Edge, bends: list[float]) -> Curve | None:
        """Of the arcs that miss every node, the one that is spoilt least."""
        start, end = self._centres[edge[0]], self._centres[edge[2]]
        length, others = abs(end - start), (self._at != start) & (self._at != end)
        leaning = ((self._at.mean() - start) / (end - start)).imag * length
        outwards = 1 if (end.real >= start.real if abs(leaning) < 1 else leaning < 0) else -1
        best, least = None, np.inf
        for rank, bend in enumerate(bends):
            floor = (_BENT if bend else 0) + _PER_BEND * rank
            if floor >= least:
                continue
            # Two arrows that make a loop each bend to their own left.
            for side in (1,) if edge[::-1] in self._edges else (outwards, -outwards):
                curve = arc(start, end, side * bend * min(max(length, 100), 300 + length / 6))
                points = samples(curve, int(length / 10) + 20)
                if depths(points, self._at[others], self._halves[others]).any():
                    continue
                if (cost := floor + self._clutter(edge, curve)) < least:
                    best, least = curve, cost
        return best

    def _clutter(self, edge: Edge, curve: Curve) -> float:
        cost = float(_crossings(_segments(curve), self._segments))
        for node, (heading, mark, far) in _ends(edge, curve):
            for other_heading, other_mark, other_far in self._ends[node]:
                if abs(cmath.phase(heading / other_heading)) < _CLOSE_ANGLE:
                    if far == other_far:
                        cost += _TWIN
                    elif mark != other_mark:
                        cost += _UNLIKE_MARKS
                    elif mark != "tail":
                        cost += _LIKE_MARKS
        return cost


def _ends(edge: Edge, curve: Curve) -> list[tuple[str, tuple[complex, Mark, str]]]:
    """At each node: the way that the curve sets out, its mark, and the node at its other end."""
    (a, link, b), points = edge, samples(curve, 12)
    at_a, at_b = ENDS[link]
    return [(a, (_heading(points), at_a, b)), (b, (_heading(points[::-1]), at_b, a))]


def _heading(points: Points) -> complex:
    offsets = points - points[0]
    return complex(offsets[(abs(offsets) > 18).argmax()]) or 1


def _segments(curve: Curve) -> Points:
    """The curve as starts and ends of straight pieces, less those at the centres."""
    points = samples(curve, 12)[1:-1]
    return np.array([points[:-1], points[1:]])


def _crossings(first: Points, second: Points) -> int:
    def parts(line: Points, other: Points) -> np.ndarray:
        along = (line[1] - line[0]).conj()
        return np.asarray(
            ((other[0] - line[0]) * along).imag * ((other[1] - line[0]) * along).imag < -1e-6
        )

    mine, theirs = first[:, :, None], second[:, None, :]
    return int((parts(mine, theirs) & parts(theirs, mine)).sum())
