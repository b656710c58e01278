"""A picture with everything in its place: the one layout from which every format is written."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from causaldsl.graphs.graph import Link
from causaldsl.graphs.orientation import ENDS, Mark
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
from causaldsl.reporting.drawing.picture import EdgeLook, NodeLook, Pen, Picture, lines_of
from causaldsl.reporting.drawing.placement import check_extent, place
from causaldsl.reporting.drawing.routing import route

_MARGIN = 4 + 4j
_KEY_WIDTH, _KEY_LINE = 260, 48
_SAMPLE_WIDTHS = {str: 0, NodeLook: 19, EdgeLook: 26}


class EdgeEnd(NamedTuple):
    """A mark that fills the stretch from a curve's end, at `base`, to the node, at `tip`."""

    mark: Mark
    base: complex
    tip: complex


class Stroke(NamedTuple):
    """An edge in its place."""

    curve: Curve
    pen: Pen
    ends: tuple[EdgeEnd, ...] = ()


class Note(NamedTuple):
    """Small text on a white ground, about its centre."""

    lines: tuple[str, ...]
    centre: complex
    flush_left: bool = False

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
    curves = route(picture, centres, ways_round)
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
    for name, loop in picture.loops.items():
        middle = np.mean([centres[each] for each in loop])
        _add_note(layout, Note((name,), 0), middle + np.array([0, 14, -14, 14j, -14j]), points)
    layout.enclose(points)
    _add_key(layout, picture.key, points)
    check_extent(max((layout.high - layout.low).real, (layout.high - layout.low).imag))
    return layout


def _stroke(curve: Curve, link: Link, pen: Pen, *shapes: Shape) -> Stroke:
    ends = []
    for mark, shape in zip(ENDS[link], shapes, strict=True):
        touching = leaving(curve, shape, 0 if mark == "tail" else 0.7)
        length = {"tail": 0, "head": 7 + 1.5 * pen.width, "circle": 6 + pen.width}[mark]
        curve = shortened(touching, length)
        ends.append(EdgeEnd(mark, curve[0], touching[0]))
        curve = curve[::-1]
    return Stroke(curve, pen, tuple(ends))


def _add_note(layout: Layout, note: Note, spots: Points, lines: Points) -> None:
    """Put the note on the spot where it hides least, the earlier of equals."""
    boxes: list[Shape | Note] = [*layout.shapes, *layout.notes]
    centres, halves = np.array([b.centre for b in boxes]), np.array([b.half for b in boxes])
    hidden = 20 * depths(spots, centres, halves + note.half).sum(axis=1)
    hidden += depths(lines, spots, np.array([note.half + 2 + 2j])).sum(axis=0)
    layout.notes.append(note._replace(centre=complex(spots[hidden.round(1).argmin()])))


def _add_key(layout: Layout, key: list[NodeLook | EdgeLook | str], points: Points) -> None:
    """Samples and their meanings, in rows below the graph. Bare text starts a row."""
    left, width = layout.low.real + _MARGIN.real, max((layout.high - layout.low).real, _KEY_WIDTH)
    x, top, height = left, layout.low.imag - 8, 0.0
    for entry in key:
        note = Note(lines_of(entry if isinstance(entry, str) else entry.text, _KEY_LINE), 0)
        sample = _SAMPLE_WIDTHS[type(entry)]
        if x > left and (isinstance(entry, str) or x + sample + 2 * note.half.real > left + width):
            x, top, height = left, top - height - 6, 0
        start = complex(x, top - note.half.imag)
        if isinstance(entry, NodeLook):
            size = 6 + 6j if entry.shape == "square" else 12 + 12j
            layout.shapes.append(Shape(replace(entry, text=""), start + 7, size))
        elif isinstance(entry, EdgeLook):
            layout.strokes.append(Stroke(arc(start, start + 22, 0), entry.pen))
        layout.notes.append(Note(note.lines, start + sample + note.half.real, flush_left=True))
        x, height = x + sample + 2 * note.half.real + 6, max(height, 2 * note.half.imag)
    layout.enclose(np.append(points, [layout.low + _MARGIN]))
