"""What a hover says of a symbol. It is plain text, so that a name can never be markup."""

from collections.abc import Iterator

from causaldsl.editor.document import Document
from causaldsl.errors import first_few
from causaldsl.graphs.graph import Edge
from causaldsl.ir.groups import outer_edges
from causaldsl.ir.indices import series_of, shown_name
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing, print_name
from causaldsl.language.symbols import Symbol

_MOST_LISTED = 20


def describe(document: Document, symbol: Symbol) -> str:
    """A variable's role, kind, causes and effects; for any other symbol, its definition."""
    model, name = document.analysis.model, print_name(symbol.name)
    nodes = [v for v in model.graph.nodes if series_of(v) == symbol.name] if model else []
    if symbol.kind != "variable" or not model or not nodes:
        line = symbol.definition.line
        return f"{name}: {symbol.kind}, defined on line {line}\n{document.line(line).strip()}"
    lines = [f"{name}: {_nature(model, nodes)}", *_neighbours(model, symbol.name)]
    if not document.analysis.is_whole:
        lines.append("Statements with errors are left out of this.")
    return "\n".join(lines)


def _nature(model: Model, nodes: list[str]) -> str:
    graph, first = model.graph, nodes[0]
    role = "latent" if first in graph.latent else "observed"
    words = ["selection node" if first in graph.selection else role]
    if kind := model.kind_of.get(first):
        words.append(f"{kind.scale} ({listing(kind.levels)})" if kind.levels else kind.scale)
    if group := model.group_of.get(first):
        words.append(f"in the group {print_name(group.name)}")
    return ", ".join(words)


def _neighbours(model: Model, name: str) -> Iterator[str]:
    """For a series the edges are written whole, since their times matter."""
    lists: dict[str, list[str]] = {"Causes": [], "Effects": []}
    for edge in sorted(outer_edges(model)):
        a, link, b = edge
        for own, other, title in (b, a, "Causes"), (a, b, "Effects"):
            if series_of(own) != name:
                continue
            if link != "->":
                title = "Shares a hidden cause with" if link == "<->" else "Other edges"
            is_plain = own == name and title != "Other edges"
            lists.setdefault(title, []).append(shown_name(other) if is_plain else _whole(edge))
    for title, entries in lists.items():
        yield f"{title}: {first_few(dict.fromkeys(entries), _MOST_LISTED) or 'none'}"


def _whole(edge: Edge) -> str:
    return f"{shown_name(edge[0])} {edge[1]} {shown_name(edge[2])}"
