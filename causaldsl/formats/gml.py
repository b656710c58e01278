"""The Graph Modelling Language, as networkx, igraph and DoWhy use it."""

import html
import re

from lark import Token, Tree

from causaldsl.formats.attributes import arcs, node_attributes, read_edge, read_graph, read_node
from causaldsl.formats.draft import START, Draft
from causaldsl.graphs.graph import Link
from causaldsl.ir.model import Model
from causaldsl.language.names import shown
from causaldsl.language.parser import parts

_ENTITY = re.compile(r"&#(\d{1,7});|&#?\w+;")


def read(draft: Draft) -> None:
    """Read one graph. A node's name is its label, or else its `name` or its id."""
    graphs = [v for k, v in map(parts, parts(draft.syntax("gml"))) if k == "graph"]
    if len(graphs) != 1 or not isinstance(graphs[0], Tree):
        raise draft.text.failure(START, "a GML file must hold exactly one 'graph [ … ]'")
    entries = list(map(parts, parts(graphs[0])))
    settings = _fields(draft, graphs[0], ("node", "edge"))
    link: Link = "->" if settings.get("directed") == "1" else "--"
    if "directed" not in settings:
        draft.text.warn(START, "without 'directed 1', the edges of a GML graph are undirected")
    names: dict[str, str] = {}
    for key, value in entries:
        if key == "node":
            _read_node(draft, names, _fields(draft, value), key)
        elif key in settings and key not in ("directed", "multigraph"):
            read_graph(draft, str(key), settings[key], key)
    for key, value in entries:
        if key == "edge":
            fields = _fields(draft, value, ("key",))
            a, b = (fields.pop(end, None) for end in ("source", "target"))
            if a not in names or b not in names:
                raise draft.text.failure(key, "an edge needs node ids as its source and its target")
            read_edge(draft, (names[a], link, names[b]), fields, key)


def _read_node(draft: Draft, names: dict[str, str], fields: dict[str, str], place: Token) -> None:
    if (key := fields.pop("id", None)) is None or key in names:
        raise draft.text.failure(place, "a node needs an id of its own")
    names[key] = name = fields.pop("label" if "label" in fields else "name", key)
    if name in draft.nodes:
        raise draft.text.failure(place, f"two nodes are called {shown(name)}")
    if "symbol" in fields:
        fields["label"] = fields.pop("symbol")
    if name == "Unobserved Confounders":
        fields.setdefault("label", name)
    read_node(draft, name, fields, place)


def _fields(
    draft: Draft, record: Tree[Token] | Token, skipped: tuple[str, ...] = ()
) -> dict[str, str]:
    if isinstance(record, Token):
        raise draft.text.failure(record, "a list in square brackets must stand here")
    fields: dict[str, str] = {}
    for key, value in map(parts, parts(record)):
        if key in skipped:
            continue
        if isinstance(value, Token):
            text = _ENTITY.sub(_character, value.strip('"'))
            # networkx writes a list as one key many times.
            fields[str(key)] = f"{fields[key]},{text}" if key in fields else text
            continue
        inner = {str(k): v for k, v in map(parts, parts(value)) if isinstance(v, Token)}
        if key == "graphics" and "x" in inner and "y" in inner:
            fields["pos"] = f"{inner['x']},{inner['y']}"
        if key != "graphics" or "pos" not in fields or len(value.children) > 2:
            draft.drop(f"the contents of {shown(str(key))}", key)
    return fields


def _character(entity: re.Match[str]) -> str:
    code = int(entity[1] or -1)
    is_character = 0 <= code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF
    return chr(code) if is_character else html.unescape(entity[0])


def write(model: Model, style: str) -> str:
    """A directed graph, in ASCII as the format demands."""
    graph = model.graph
    ids = {name: index for index, name in enumerate(graph.nodes)}
    lines = ["directed 1", *(["multigraph 1"] * (graph.kind == "admg")), f'kind "{graph.kind}"']
    for name, attributes in node_attributes(model).items():
        if "label" in attributes:
            attributes["symbol"] = attributes.pop("label")
        lines.append(f"node [ id {ids[name]}{_pairs({'label': name} | attributes)} ]")
    for a, b, attributes in arcs(model):
        lines.append(f"edge [ source {ids[a]} target {ids[b]}{_pairs(attributes)} ]")
    return "".join(["graph [\n", *(f"  {line}\n" for line in lines), "]\n"])


def _pairs(attributes: dict[str, str]) -> str:
    return "".join(f' {key} "{_escaped(value)}"' for key, value in attributes.items())


def _escaped(text: str) -> str:
    return re.sub('[^ -~]|[&"]', lambda found: f"&#{ord(found[0])};", text)
