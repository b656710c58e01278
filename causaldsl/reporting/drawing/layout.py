"""A picture with everything in its place: the one layout from which every format is written."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from causaldsl.graphs.graph import Edge, Link
from causaldsl.graphs.marks import ENDS, Mark
from causaldsl.reporting.drawing.geometry import (
    NOTE_SIZE,
    Curve,
    Points,
    Shape,
    arc,
    depths,
    leaving,
    node_size,
    samples,
    shortened,
    text_size,
)
from causaldsl.reporting.drawing.picture import INK, Line, Node, Pen, Picture, lines_of
from causaldsl.reporting.drawing.placement import check_extent, detours, place

_BENDS = (0.16, 0.24, 0.33, 0.45)
_CLEARANCE, _MARGIN = 5 + 5j, 4 + 4j
_KEY_WIDTH, _KEY_LINE = 260, 48


class End(NamedTuple):
    """A mark that fills the stretch from a curve's end, at `base`, to the node, at `tip`."""

    mark: Mark
    base: complex
    tip: complex


class Stroke(NamedTuple):
    """An edge in its place."""

    curve: Curve
    pen: Pen
    ends: tuple[End, ...] = ()


class Note(NamedTuple):
    """Small text on a white ground, about its centre."""

    lines: tuple[str, ...]
    centre: complex
    colour: str = INK

    @property
    def half(self) -> complex:
        """From the centre to a corner."""
        return text_size(self.lines, NOTE_SIZE) / 2


@dataclass
class Layout:
    """What is drawn, from back to front, within the corners `low` and `high`."""

    strokes: list[Stroke]
    shapes: list[Shape]
    notes: list[Note] = field(default_factory=list)
    low: complex = 0
    high: complex = 0

    def enclose(self, points: Points) -> None:
        """Move the corners out to hold the points, and every shape and note."""
        boxes: list[Shape | Note] = [*self.shapes, *self.notes]
        corners = [box.centre + sign * box.half for box in boxes for sign in (-1, 1)]
        every = np.concatenate([points, corners or [0]])
        self.low = complex(every.real.min(), every.imag.min()) - _MARGIN
        self.high = complex(every.real.max(), every.imag.max()) + _MARGIN


def lay_out(picture: Picture, direction: str) -> Layout:
    """Place the nodes, then the edges, then the texts beside them, then the key."""
    centres, ways_round = place(picture, direction)
    shapes = {name: Shape(n, centres[name], node_size(n)) for name, n in picture.nodes.items()}
    curves = _curves(picture, centres, ways_round)
    shown = {edge: line for edge, line in picture.edges.items() if not line.cut}
    strokes = {
        (a, link, b): _stroke(curves[a, link, b], link, line.pen, shapes[a], shapes[b])
        for (a, link, b), line in shown.items()
    }
    layout = Layout(sorted(strokes.values(), key=lambda s: s.pen.width), list(shapes.values()))
    # Edges that are cut count too, so that a derivation's diagrams line up.
    points = np.concatenate([np.zeros(0, complex), *(samples(c, 24) for c in curves.values())])
    for shape in shapes.values():
        if shape.node.shape == "square":
            note = Note(lines_of(shape.node.text), 0)
            reach = shape.half + note.half + 2 + 2j
            around = np.array([reach.imag * 1j, -reach.imag * 1j, -reach.real, reach.real])
            _add_note(layout, note, shape.centre + around, points)
    for edge, line in shown.items():
        if line.text:
            own = samples(curves[edge], 24)
            along = samples(strokes[edge].curve, 21)
            spots = along[[round(t * (len(along) - 1)) for t in (0.5, 0.35, 0.65, 0.2, 0.8)]]
            _add_note(layout, Note((line.text,), 0), spots, points[~np.isin(points, own)])
    layout.enclose(points)
    _add_key(layout, picture.key, points)
    check_extent(max((layout.high - layout.low).real, (layout.high - layout.low).imag))
    return layout


def _curves(
    picture: Picture, centres: dict[str, complex], ways_round: dict[Edge, Curve]
) -> dict[Edge, Curve]:
    """From centre to centre: straight where that is free, else an arc, else a way round."""
    names, at = np.array(list(centres), dtype=object), np.array(list(centres.values()))
    halves = np.array([node_size(node) / 2 + _CLEARANCE for node in picture.nodes.values()])
    pairs = Counter(frozenset(edge[::2]) for edge in picture.edges if edge[1] != "<->")
    curves: dict[Edge, Curve] = {}
    middles: dict[frozenset[str], list[complex]] = {}
    blocked = []
    for edge in sorted(picture.edges, key=lambda edge: edge[1] == "<->"):
        a, link, b = edge
        others, twins = (names != a) & (names != b), middles.setdefault(frozenset((a, b)), [])
        straight = link != "<->" and pairs[frozenset((a, b))] == 1
        choices = _arcs(centres[a], centres[b], complex(at.mean()), straight, link == "<->")
        if straight and edge in ways_round:
            del choices[3:]  # A deep arc would cross more than the way that was kept free.
        for curve in choices:
            points = samples(curve, 2 * int(abs(curve[0] - curve[3]) / 20) + 21)
            middle = complex(points[len(points) // 2])
            crowded = any(abs(middle - twin) < 12 for twin in twins)
            if not (crowded or depths(points, at[others], halves[others]).any()):
                curves[edge] = curve
                twins.append(middle)
                break
        else:
            curves[edge] = ways_round.get(edge, choices[0])
            blocked += [edge] * (edge not in ways_round)
    return curves | (detours(picture, centres, blocked) if blocked else {})


def _arcs(start: complex, end: complex, hub: complex, straight: bool, bowed: bool) -> list[Curve]:
    """The curves to try, shallow before deep, and away from the hub before towards it."""
    length = abs(end - start)
    leaning = ((hub - start) / (end - start)).imag * length
    side = (1 if end.real >= start.real else -1) if abs(leaning) < 1 else -np.sign(leaning)
    bends = [min(share * length, share * 300 + length / 20) for share in _BENDS[bowed:]]
    bends = [0.0] * straight + [sign * float(side) * bend for bend in bends for sign in (1, -1)]
    return [arc(start, end, bend) for bend in bends]


def _stroke(curve: Curve, link: Link, pen: Pen, *shapes: Shape) -> Stroke:
    ends = []
    for mark, shape in zip(ENDS[link], shapes, strict=True):
        touching = leaving(curve, shape, 0 if mark == "tail" else 0.7)
        length = {"tail": 0, "head": 7 + 1.5 * pen.width, "circle": 6 + pen.width}[mark]
        curve = shortened(touching, length)
        ends.append(End(mark, curve[0], touching[0]))
        curve = curve[::-1]
    return Stroke(curve, pen, tuple(ends))


def _add_note(layout: Layout, note: Note, spots: Points, lines: Points) -> None:
    """Put the note on the spot where it hides least, the earlier of equals."""
    boxes: list[Shape | Note] = [*layout.shapes, *layout.notes]
    centres, halves = np.array([b.centre for b in boxes]), np.array([b.half for b in boxes])
    hidden = 20 * depths(spots, centres, halves + note.half).sum(axis=1)
    hidden += depths(lines, spots, np.array([note.half + 2 + 2j])).sum(axis=0)
    layout.notes.append(note._replace(centre=complex(spots[hidden.round(1).argmin()])))


def _add_key(layout: Layout, key: list[Node | Line | str], points: Points) -> None:
    """Samples and their meanings, in rows below the graph."""
    left, width = layout.low.real + _MARGIN.real, max((layout.high - layout.low).real, _KEY_WIDTH)
    x, top, height = left, layout.low.imag - 8, 0.0
    for entry in key:
        note = Note(lines_of(entry if isinstance(entry, str) else entry.text, _KEY_LINE), 0)
        sample = 0 if isinstance(entry, str) else 19 if isinstance(entry, Node) else 26
        if x > left and x + sample + 2 * note.half.real > left + width:
            x, top, height = left, top - height - 6, 0
        start = complex(x, top - note.half.imag)
        if isinstance(entry, Node):
            size = 6 + 6j if entry.shape == "square" else 12 + 12j
            layout.shapes.append(Shape(replace(entry, text=""), start + 7, size))
        elif isinstance(entry, Line):
            layout.strokes.append(Stroke(arc(start, start + 22, 0), entry.pen))
        layout.notes.append(note._replace(centre=start + sample + note.half.real))
        x, height = x + sample + 2 * note.half.real + 8, max(height, 2 * note.half.imag)
    layout.enclose(np.append(points, [layout.low + _MARGIN]))
