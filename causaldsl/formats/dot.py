"""Graphviz's DOT. An edge means what Graphviz draws at its two ends."""

import re

from causaldsl.formats.attributes import edge_attributes, node_attributes, read_edge, read_node
from causaldsl.formats.dot_statements import DotEdge, Statements
from causaldsl.formats.draft import Draft
from causaldsl.formats.losses import check_names
from causaldsl.formats.words import QUOTABLE, Attributes, quoted, without_entities
from causaldsl.graphs.graph import Link
from causaldsl.graphs.marks import ENDS, LINKS, Mark
from causaldsl.ir.model import Model
from causaldsl.language.names import shown
from causaldsl.language.parser import parts

_SHAPES: dict[Mark, str] = {"tail": "none", "head": "normal", "circle": "odot"}
_NUMBERED = re.compile("[0-9]+")


def read(draft: Draft) -> None:
    """Read one `digraph` or `graph`."""
    (strict, keyword, _, body), *others = map(parts, parts(draft.syntax("dot")))
    if others:
        message = f"the file holds {len(others) + 1} graphs, and a model is one; keep that one"
        raise draft.text.failure(others[0][1], message)
    is_directed = keyword.type == "DIGRAPH"
    found = Statements(draft, body, is_directed, strict is not None)
    names = _read_nodes(draft, found)
    operator = "->" if is_directed else "--"
    for edge in found.edges:
        if edge.operator != operator:
            message = f"the edges of a {keyword.lower()} are written '{operator}'"
            hint = "dir=both draws <-> and dir=none --; to read dagitty's edges, write dagitty:FILE"
            raise draft.text.failure(edge.operator, message, hint)
        if "invis" in edge.attributes.get("style", ""):
            draft.drop("invisible edges", edge.operator)
        else:
            link = _take_link(draft, edge)
            ends = names[edge.tail], link, names[edge.head]
            read_edge(draft, ends, edge.attributes, edge.operator)


def _read_nodes(draft: Draft, found: Statements) -> dict[str, str]:
    """Note the nodes, and give each identifier's name. A numbered node is named by its label."""
    names = {}
    shapes = {attributes.get("shape", "") for attributes, _ in found.nodes.values()}
    for identifier, (attributes, place) in found.nodes.items():
        label = attributes["label"] = _label(attributes.get("label", ""), identifier)
        is_numbered = _NUMBERED.fullmatch(identifier) and label and "symbol" not in attributes
        name = names[identifier] = label if is_numbered else identifier
        if name in draft.nodes:
            hint = "a node whose identifier is a number is named by its label"
            raise draft.text.failure(place, f"two nodes are called {shown(name)}", hint)
        is_marked = shapes == {"", "square"} and attributes.get("shape")
        if is_numbered and is_marked and not attributes.get("observed"):
            message = f"{shown(name)} is a square, which is how causal-learn draws a latent"
            raise draft.text.failure(place, message, "give it observed=no or observed=yes")
        if symbol := attributes.pop("symbol", ""):
            attributes["label"] = _label(symbol, identifier)
        read_node(draft, name, attributes, place)
    return names


def _label(written: str, identifier: str) -> str:
    """The text that Graphviz shows."""
    escapes = {"N": identifier, "n": "\n", "l": "\n", "r": "\n"}
    text = re.sub(r"\\(.)", lambda found: escapes.get(found[1], found[1]), written)
    return without_entities(text)


def _take_link(draft: Draft, edge: DotEdge) -> Link:
    """The marks that are drawn. An empty attribute is one that is not set."""
    direction = edge.attributes.pop("dir", "") or ("forward" if edge.operator == "->" else "none")
    if direction not in ("forward", "back", "both", "none"):
        message = f"'dir' is forward, back, both or none, not {shown(direction)}"
        raise draft.text.failure(edge.operator, message)
    start, end = (edge.attributes.pop(key, "") for key in ("arrowtail", "arrowhead"))
    return LINKS[
        _mark(draft, start, edge) if direction in ("back", "both") else "tail",
        _mark(draft, end, edge) if direction in ("forward", "both") else "tail",
    ]


def _mark(draft: Draft, shape: str, edge: DotEdge) -> Mark:
    drawn = shape.replace("none", "")  # In a row of shapes, `none` is a gap.
    if "dot" in drawn and drawn != "odot":
        message = f"the arrow shape {shown(shape)} may stand for a circle or for an arrowhead"
        raise draft.text.failure(edge.operator, message, "write odot or normal")
    return "circle" if drawn == "odot" else "tail" if shape and not drawn else "head"


def write(model: Model, style: str) -> str:
    """A digraph with its kind, roles, positions, labels and coefficients."""
    # Graphviz keeps names that start with % for its anonymous nodes.
    check_names(model.graph.nodes, f"(?!%){QUOTABLE}", style)
    lines = [] if model.graph.is_diagram else [f"kind={model.graph.kind}"]
    for name, attributes in node_attributes(model).items():
        label = attributes.get("label", name).replace("\\", "\\\\").replace("&", "&amp;")
        if label != name:
            attributes["label"] = label
            if _NUMBERED.fullmatch(name):
                attributes["symbol"] = label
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
