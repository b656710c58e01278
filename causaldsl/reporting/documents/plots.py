"""The overlap and balance plots as TikZ, since LaTeX reads no SVG."""

from dataclasses import dataclass
from xml.etree import ElementTree

from causaldsl.reporting.documents.latex_text import latex_text

_OPTIONS = r"x=0.7pt, y=-0.7pt, inner sep=0pt, font=\sffamily\footnotesize"
_ANCHORS = {"start": "base west", "middle": "base", "end": "base east"}


@dataclass(frozen=True)
class Plot:
    """A picture of rectangles, lines, circles and text."""

    svg: str

    @property
    def tikz(self) -> str:
        """The same shapes, with 0.7 pt for each unit of the SVG."""
        shapes = (
            _shape(each.tag.rpartition("}")[2], each.attrib, latex_text(each.text or ""))
            for each in ElementTree.fromstring(self.svg)
        )
        opening = rf"\begin{{tikzpicture}}[{_OPTIONS}]"
        return "\n".join([opening, *filter(None, shapes), r"\end{tikzpicture}", ""])


def _shape(tag: str, at: dict[str, str], text: str) -> str | None:
    paint = at.get("fill", at.get("stroke", ""))
    if not paint.startswith("#"):  # the title and the background
        return None
    colour = "color={{rgb,255:red,{};green,{};blue,{}}}".format(*bytes.fromhex(paint[1:]))
    if tag == "text":
        anchor = _ANCHORS[at["text-anchor"]]
        return rf"\node[{colour}, anchor={anchor}] at ({at['x']},{at['y']}) {{{text}}};"
    paths = {
        "rect": r"\fill[{colour}] ({x},{y}) rectangle ++({width},{height});",
        "line": r"\draw[{colour}] ({x1},{y1}) -- ({x2},{y2});",
        "circle": r"\fill[{colour}] ({cx},{cy}) circle[radius={r}];",
    }
    return paths[tag].format(colour=colour, **at)
