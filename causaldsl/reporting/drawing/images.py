"""A layout as SVG, PNG and PDF, which Graphviz paints."""

import re
from html import escape
from xml.etree import ElementTree

from causaldsl.errors import printable
from causaldsl.reporting.colours import INK, WHITE
from causaldsl.reporting.drawing.engine import pair, quoted, rendered, sized
from causaldsl.reporting.drawing.geometry import NAME_SIZE, NOTE_SIZE, Shape
from causaldsl.reporting.drawing.layout import Layout, Note, Stroke
from causaldsl.reporting.drawing.picture import Pen, lines_of

_DPI, _LONGEST_SIDE = 200, 5000
_ARROWS = {"tail": "none", "head": "normal", "circle": "odot"}
_NATURAL_LENGTH = {"tail": 10, "head": 11.5, "circle": 9}
"""Graphviz's marks at arrowsize 1, with their outlines."""
_FONTS = "Helvetica, Arial, sans-serif"


def svg(layout: Layout, title: str, description: str) -> str:
    """One `svg` element with no ids, which shrinks to the width that it is given."""
    root = ElementTree.fromstring(rendered(_statements(layout), "svg"))
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{root.get("width")}" '
        f'height="{root.get("height")}" viewBox="{root.get("viewBox")}" font-family="{_FONTS}" '
        'style="max-width:100%;height:auto">',
        f"<title>{_text(title)}</title>",
        f"<desc>{_text(description)}</desc>",
        f'<g transform="{root[0].get("transform")}">',
    ]
    for element in root.iter():
        tag = element.tag.partition("}")[2]
        if tag in ("ellipse", "path", "polygon", "polyline", "text"):
            kept = (f'{k}="{v}"' for k, v in element.items() if k != "font-family" and k[0] != "{")
            ending = f">{_text(element.text or '')}</text>" if tag == "text" else "/>"
            lines.append(f"<{tag} {' '.join(kept)}{ending}")
    return "\n".join([*lines, "</g>", "</svg>\n"])


def frame_of(image: str) -> tuple[complex, complex]:
    """Where in an `svg` the layout's low corner lies, and its size. Graphviz may add room."""
    found = re.search(
        r'viewBox="\S+ \S+ (\S+) (\S+)".*?\n<g [^>]*translate\((\S+) (\S+)\)', image, re.S
    )
    assert found
    width, height, x, y = map(float, found.groups())
    return complex(x, y), complex(width, height)


def png(layout: Layout) -> bytes:
    """200 dots an inch, or fewer where a side would pass 5,000."""
    size = layout.high - layout.low
    dpi = min(_DPI, int(_LONGEST_SIDE * 72 / max(size.real, size.imag)))
    return rendered([f"dpi={dpi}", *_statements(layout)], "png")


def pdf(layout: Layout) -> bytes:
    """One page the size of the drawing. Blanks replace the date, so the offsets stay true."""
    data = rendered(["margin=0", *_statements(layout)], "pdf")
    return re.sub(rb"/CreationDate \(D:[^)]*\)", lambda date: b" " * len(date[0]), data)


def _text(text: str) -> str:
    """A dollar sign is written by number, or Markdown around the drawing would see a formula."""
    return escape(printable(text)).replace("$", "&#36;")


def _statements(layout: Layout) -> list[str]:
    shift = -layout.low
    return [
        f'bb="0,0,{pair(layout.high + shift)}"; pad=0; notranslate=true; outputorder=edgesfirst',
        # With fixedsize=true, Graphviz would warn of each text that fills its node.
        f'node [fixedsize=shape fontname=Helvetica label="" fontsize={NAME_SIZE}]',
        'corner [pos="0,0" shape=point width=0 style=invis]',
        f'opposite [pos="{pair(layout.high + shift)}" shape=point width=0 style=invis]',
        *(f"corner -> opposite [{_stroke(stroke, shift)}]" for stroke in layout.strokes),
        *(f"shape{i} [{_shape(shape, shift)}]" for i, shape in enumerate(layout.shapes)),
        *(f"note{i} [{_note(note, shift)}]" for i, note in enumerate(layout.notes)),
    ]


def _pen(pen: Pen, *styles: str) -> str:
    return (
        f'color="{pen.colour}" penwidth={pen.width:.2f} style="{",".join([pen.dashes, *styles])}"'
    )


def _stroke(stroke: Stroke, shift: complex) -> str:
    places, marks, size = [], "dir=none", 1.0
    for end, side in zip(stroke.ends, "se", strict=False):
        if end.mark != "tail":
            places.append(f"{side},{pair(end.tip + shift)}")
            size = min(
                size, abs(end.tip - end.base) / (_NATURAL_LENGTH[end.mark] + stroke.pen.width - 1)
            )
    if stroke.ends:
        tail, head = (_ARROWS[end.mark] for end in stroke.ends)
        marks = f"dir=both arrowtail={tail} arrowhead={head} arrowsize={size:.2f}"
    places += [pair(point + shift) for point in stroke.curve]
    return f'pos="{" ".join(places)}" {marks} {_pen(stroke.pen)}'


def _shape(shape: Shape, shift: complex) -> str:
    node = shape.node
    lines = () if node.shape == "square" else lines_of(node.text)
    return (
        f'pos="{pair(shape.centre + shift)}" {sized(shape.size)} {_pen(node.pen, "filled")} '
        f"shape={'ellipse' if node.shape == 'ellipse' else 'box'} "
        f"peripheries={2 if node.ringed else 1} "
        f'fillcolor="{node.fill}" fontcolor="{node.text_colour}" label={quoted(lines)}'
    )


def _note(note: Note, shift: complex) -> str:
    return (
        f'pos="{pair(note.centre + shift)}" {sized(2 * note.half)} shape=none style=filled '
        f'fillcolor="{WHITE}" fontcolor="{INK}" margin=0 fontsize={NOTE_SIZE} '
        f"label={quoted(note.lines, flush_left=note.flush_left)}"
    )
