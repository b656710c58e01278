"""Tetrad's graphs as text, which causal-learn prints too."""

import re

from causaldsl.errors import Span
from causaldsl.formats.attributes import read_graph
from causaldsl.formats.draft import START, Draft
from causaldsl.formats.losses import check_names
from causaldsl.graphs.graph import REVERSED, Link
from causaldsl.ir.model import Model
from causaldsl.language.names import shown

_WRITTEN = {link: {"->": "-->", "<-": "<--", "--": "---"}.get(link, link) for link in REVERSED}
_LINKS: dict[str, Link] = {written: link for link, written in _WRITTEN.items()}
_EDGE = re.compile(r"(?:\d+\.\s+)?(.+?)\s([-<o]-[->o])\s(.+)")
_BRACKETS = {"()": "latent", "[]": "selection"}


def read(draft: Draft) -> None:
    """Read the sections of nodes, edges and attributes."""
    section = None
    for line, span in draft.lines():
        if heading := re.fullmatch(r"(?i)graph (nodes|edges):\s*(.*)", line):
            section, line = heading[1].lower(), heading[2]
        elif section and re.fullmatch(r"(?i).*(?:attributes|triples.*):", line):
            section = line.lower()
            continue
        if not line or line.startswith(("//", "#")):
            continue
        if section == "nodes":
            _read_nodes(draft, line, span)
        elif section == "edges":
            _read_edge(draft, line, span)
        elif section == "graph attributes:":
            key, _, value = line.partition(":")
            read_graph(draft, key, value.strip(), span)
        elif section:
            draft.drop(f"the section {shown(section)}", span)
        else:
            break
    if section is None:
        raise draft.text.failure(START, "a Tetrad graph starts with 'Graph Nodes:'")


def _read_nodes(draft: Draft, line: str, span: Span) -> None:
    separator = ";" if ";" in line else "," if "," in line else None
    for word in filter(None, map(str.strip, line.split(separator))):
        if role := _BRACKETS.get(word[0] + word[-1]):
            draft.mark(word[1:-1], role, span)
        else:
            draft.node(word, span)


def _read_edge(draft: Draft, line: str, span: Span) -> None:
    if not (found := _EDGE.fullmatch(" ".join(line.split()))):
        raise draft.text.failure(span, "an edge is written like '1. a --> b'")
    a, link, b = found.groups()
    if b not in draft.nodes and (notes := re.search(r" (?:(?:dd|nl|pd|pl)\b|\[).*", b)):
        b = b[: notes.start()]
        draft.drop("the notes after edges, such as 'dd' and 'nl'", span)
    for name in (a, b):
        if name not in draft.nodes:
            hint = draft.text.suggest(name, draft.nodes)
            raise draft.text.failure(span, f"{shown(name)} is not among the graph's nodes", hint)
    draft.edge(a, _LINKS[link], b, span)


def write(model: Model, style: str) -> str:
    """The graph, with latents in round brackets and selection nodes in square ones."""
    graph = model.graph
    check_names(graph.nodes, r"(?![(\[#]|//)[^\s,;]+(?<!:)", style)
    nodes = (
        f"({node})" if node in graph.latent else f"[{node}]" if node in graph.selection else node
        for node in graph.nodes
    )
    edges = (f"{i}. {a} {_WRITTEN[link]} {b}" for i, (a, link, b) in enumerate(graph.edges, 1))
    kind = [] if graph.is_diagram else ["", "Graph Attributes:", f"Kind: {graph.kind}"]
    return "\n".join(["Graph Nodes:", ";".join(nodes), "", "Graph Edges:", *edges, *kind, ""])
