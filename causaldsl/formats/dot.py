"""Graphviz's DOT. An edge means what Graphviz draws at its two ends."""

import re

from lark import Token

from causaldsl.formats.attributes import edge_attributes, node_attributes, read_edge, read_node
from causaldsl.formats.braces import QUOTABLE, Attributes, Statements, quoted
from causaldsl.formats.draft import Draft
from causaldsl.formats.losses import check_names
from causaldsl.graphs.graph import Link
from causaldsl.graphs.marks import ENDS, LINKS, Mark
from causaldsl.ir.model import Model
from causaldsl.language.names import shown
from causaldsl.language.parser import parts

_SHAPES: dict[Mark, str] = {"tail": "none", "head": "normal", "circle": "odot"}
_MARKS: dict[str, Mark] = {shape: mark for mark, shape in _SHAPES.items()}


def read(draft: Draft) -> None:
    """Read one `digraph` or `graph`."""
    header, body = parts(draft.syntax("dot"))
    words = [word.lower() for word in parts(header) if word.lower() != "strict"]
    if not words or words[0] not in ("digraph", "graph"):
        raise draft.text.failure(header, "a DOT file starts with 'digraph' or 'graph'")
    arrow = "->" if words[0] == "digraph" else "--"
    found = Statements(draft, ("graph", "node", "edge"))
    found.read(body, {})
    for name, (attributes, place) in found.nodes.items():
        if "label" in attributes:
            attributes["label"] = _label(attributes["label"], name)
        read_node(draft, name, attributes, place)
    for a, word, b, attributes in found.edges:
        if word != arrow:
            raise draft.text.failure(word, f"the edges of a {words[0]} are written '{arrow}'")
        if "invis" in attributes.get("style", ""):
            draft.drop("invisible edges", word)
        else:
            rest = dict(attributes)
            read_edge(draft, (a, _take_link(draft, word, rest), b), rest, word)


def _label(written: str, name: str) -> str:
    escapes = {"N": name, "n": "\n", "l": "\n", "r": "\n"}
    return re.sub(r"\\(.)", lambda found: escapes.get(found[1], found[1]), written)


def _take_link(draft: Draft, word: Token, attributes: Attributes) -> Link:
    direction = attributes.pop("dir", "forward" if word == "->" else "none")
    if direction not in ("forward", "back", "both", "none"):
        message = f"'dir' is forward, back, both or none, not {shown(direction)}"
        raise draft.text.failure(word, message)
    start, end = (_MARKS.get(attributes.pop(key, ""), "head") for key in ("arrowtail", "arrowhead"))
    return LINKS[
        start if direction in ("back", "both") else "tail",
        end if direction in ("forward", "both") else "tail",
    ]


def write(model: Model, style: str) -> str:
    """A digraph with its kind, roles, positions, labels and coefficients."""
    # Graphviz keeps names that start with % for its anonymous nodes.
    check_names(model.graph.nodes, f"(?!%){QUOTABLE}", style)
    lines = [] if model.graph.is_diagram else [f"kind={model.graph.kind}"]
    for name, attributes in node_attributes(model).items():
        if "label" in attributes or "\\" in name:
            attributes["label"] = attributes.get("label", name).replace("\\", "\\\\")
        lines.append(quoted(name) + _listed(attributes))
    for (a, link, b), attributes in edge_attributes(model):
        if link != "->":
            start, end = (_SHAPES[mark] for mark in ENDS[link])
            attributes |= {"dir": "both", "arrowtail": start, "arrowhead": end}
        lines.append(f"{quoted(a)} -> {quoted(b)}{_listed(attributes)}")
    return "".join(["digraph {\n", *(f"  {line};\n" for line in lines), "}\n"])


def _listed(attributes: Attributes) -> str:
    pairs = ", ".join(f"{key}={quoted(value)}" for key, value in attributes.items())
    return f" [{pairs}]" if pairs else ""
