"""The overlap and balance plots as TikZ, since LaTeX reads no SVG."""

from dataclasses import dataclass
from xml.etree import ElementTree

from causaldsl.reporting.documents.latex_text import latex_text

_OPTIONS = r"x=0.7pt, y=-0.7pt, inner sep=0pt, font=\sffamily\footnotesize"
_PATHS = {
    "rect": "({x},{y}) rectangle ++({width},{height})",
    "line": "({x1},{y1}) -- ({x2},{y2})",
    "circle": "({cx},{cy}) circle[radius={r}]",
}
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
    if tag == "title" or at.get("width") == "100%":  # The second is the white background.
        return None
    if tag == "text":
        looks = f"text={_colour(at['fill'])}, anchor={_ANCHORS[at['text-anchor']]}"
        return rf"\node[{looks}] at ({at['x']},{at['y']}) {{{text}}};"
    paints = (
        f"{action}={_colour(at[key])}"
        for key, action in (("fill", "fill"), ("stroke", "draw"))
        if at.get(key, "none") != "none"
    )
    width = f"line width={0.7 * float(at.get('stroke-width', 1)):.2f}pt"
    return rf"\path[{', '.join([*paints, width])}] {_PATHS[tag].format_map(at)};"


def _colour(colour: str) -> str:
    return "{{rgb,255:red,{};green,{};blue,{}}}".format(*bytes.fromhex(colour[1:]))
