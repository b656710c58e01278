"""Edges, and the graph that they make."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TypeAlias, cast, get_args

from lark import Token, Tree

from causaldsl.graphs.graph import DIAGRAM_KINDS, Edge, Graph, GraphKind, Link, canonical
from causaldsl.graphs.legality import Flaw, cycle_flaw, edge_flaw, find_flaw
from causaldsl.graphs.loops import loops_in
from causaldsl.ir.formulas import parts_of
from causaldsl.ir.mechanisms import Mechanism, NoiseCovariance
from causaldsl.ir.names import STATEMENT_WORDS, print_name, read_name, shown
from causaldsl.language.formulas import ErrorNode, is_name
from causaldsl.language.parser import parts
from causaldsl.language.scope import SymbolTable
from causaldsl.language.text import Place, Text

Edges: TypeAlias = dict[Edge, Place]
"""Canonical edges, each with the place where it is first written."""

_ARROWS = {"→": "->", "←": "<-", "↔": "<->"}
_FEEDBACK = (
    "for feedback at equilibrium, add the line `graph cyclic`; for feedback that takes time, "
    "write `time t` and lags, as in x[t-1] -> y[t]"
)
_CIRCLES = ("o->", "o-o", "o--")
LINKS_OF_KIND: Mapping[GraphKind | None, tuple[str, ...]] = {
    None: ("->", "<->"),
    "dag": ("->",),
    "admg": ("->", "<->"),
    "cpdag": ("->", "--"),
    "pdag": ("->", "--"),
    "mag": ("->", "<->", "--"),
    "pag": ("->", "<->", "--", *_CIRCLES),
    "pmg": ("->", "<->", "--", *_CIRCLES),
    "cyclic": ("->", "<->"),
    "cpag": ("->", "<->", "--", *_CIRCLES),
}


def _split(chain: Tree[Token]) -> tuple[list[list[Token]], list[Token]]:
    """A chain's groups of names, and the links between them."""
    groups: list[list[Token]] = [[]]
    links = []
    for part in parts(chain):
        if isinstance(part, Tree):
            groups[-1] += parts(part)
        elif part.type == "NAME":
            groups[-1].append(part)
        elif part.type == "LINK":
            links.append(part)
            groups.append([])
    return groups, links


def check_edge_count(text: Text, chains: Iterable[Tree[Token]]) -> None:
    """Refuse groups that stand for too many edges, before any is expanded."""
    count = 0
    for chain in chains:
        count += sum(len(left) * len(right) for left, right in pairwise(_split(chain)[0]))
        message = "with this statement the model has more than {} edges"
        text.check_limit("model_edges", count, chain, message)


def expand(
    scope: SymbolTable, chain: Tree[Token], *, new: bool = True
) -> Iterator[tuple[Edge, Token]]:
    """The edges of a chain, each with its link. Unless `new`, its variables must exist."""
    groups, links = _split(chain)
    if not links:
        _report_lone_names(scope.text, chain)
        return
    resolve = scope.introduce if new else scope.existing
    names = [[resolve(word) for word in group] for group in groups]
    if len(links) > 1 and _has_open_group(scope.text, chain, links):
        return
    for (left, right), word in zip(pairwise(names), links, strict=True):
        link = cast(Link, _ARROWS.get(word, word.value))
        for a in left:
            for b in right:
                if a == b:
                    scope.text.error(word, f"this joins {shown(a)} to itself")
                else:
                    yield canonical(a, link, b), word


def _report_lone_names(text: Text, chain: Tree[Token]) -> None:
    first = chain.children[0]
    if len(chain.children) == 1 and is_name(first) and first in STATEMENT_WORDS:
        text.error(first, f"'{first}' needs something after it, on the same line")
    elif chain.data == "edges":
        hint = "join variables with an arrow, or declare them with 'observed' or 'latent'"
        text.error(chain, "names alone are not a statement", hint)
    else:
        text.error(chain, f"'{chain.data}' needs an arrow", f"write {chain.data} a -> b")


def _has_open_group(text: Text, chain: Tree[Token], links: Sequence[Token]) -> bool:
    """Report a comma between two links outside braces, as in `a -> b, c -> d`."""
    first, last = links[0].start_pos or 0, links[-1].start_pos or 0
    for part in chain.children:
        if (
            isinstance(part, Token)
            and part.type == "COMMA"
            and first < (part.start_pos or 0) < last
        ):
            text.error(
                part,
                "a comma between two arrows can be read in two ways",
                "write a -> {b, c} -> d for one chain, or a -> b; c -> d for two",
            )
            return True
    return False


def read_edges(scope: SymbolTable, statements: Iterable[Tree[Token]]) -> Edges:
    """The edges that are written as such."""
    edges: Edges = {}
    for statement in statements:
        for edge, word in expand(scope, statement):
            edges.setdefault(edge, word)
    return edges


def read_graph_kind(text: Text, statements: Iterable[Tree[Token]]) -> GraphKind | None:
    """The kind that `graph` states, or None for a causal diagram of either kind."""
    kind = None
    for (word,) in map(parts, statements):
        name = read_name(word).lower()
        if name not in get_args(GraphKind):
            hint = f"choose from {', '.join(get_args(GraphKind))}"
            raise text.failure(word, f"{shown(read_name(word))} is not a kind of graph", hint)
        if kind not in (None, name):
            text.error(word, f"the graph is already declared to be a {kind}")
        kind = kind or cast(GraphKind, name)
    return kind


def add_implied_edges(
    text: Text,
    edges: Edges,
    mechanisms: Sequence[Mechanism],
    covariances: Iterable[NoiseCovariance],
) -> None:
    """Add the edges of equations and covariances, and report arrows that an equation rules out."""
    # An equation with an error may have lost some of its causes.
    whole = (m for m in mechanisms if not (text.error_count and _has_error(m)))
    defined = {mechanism.variable: mechanism for mechanism in whole}
    implied: Edges = {(p, "->", m.variable): m for m in mechanisms for p in m.parents}
    for edge, place in edges.items():
        cause, link, effect = edge
        if link == "->" and effect in defined and edge not in implied:
            text.error(
                place,
                f"the equation on line {text.span(defined[effect]).line} fixes the causes of "
                f"{shown(effect)}, and {shown(cause)} is not among them",
                f"use {print_name(cause)} in the equation, or remove this arrow",
            )
    implied |= {(each.pair[0], "<->", each.pair[1]): each for each in covariances}
    for edge, place in implied.items():
        if edge[0] != edge[2]:
            edges.setdefault(edge, place)


def _has_error(mechanism: Mechanism) -> bool:
    return any(isinstance(part, ErrorNode) for part in parts_of(mechanism))


def build_graph(
    scope: SymbolTable, kind: GraphKind | None, edges: Edges, *, is_template: bool
) -> Graph:
    """The graph, with whatever is illegal for its kind reported.

    A template has each of a process's repeated edges once, so it lacks the others.
    """
    text = scope.text
    nodes = sorted(scope.variables, key=scope.variables.__getitem__)
    allowed = [edge for edge in edges if edge[1] in LINKS_OF_KIND[kind]]
    for edge, place in edges.items():
        if edge[1] not in LINKS_OF_KIND[kind]:
            _report_link(text, kind, edge[1], place)
    latent = [name for name, role in scope.roles.items() if role == "latent"]
    selection = [name for name, role in scope.roles.items() if role == "selection"]
    if kind == "cyclic":
        graph = Graph(kind, nodes, allowed, latent, selection)
    elif kind is None or kind in DIAGRAM_KINDS:
        graph = Graph.diagram(nodes, allowed, latent, selection)
    else:
        graph = Graph(kind, nodes, allowed)
    # With edges missing, a summary graph would show flaws that the file does not have.
    is_whole = graph.is_diagram or (len(allowed) == len(edges) and not is_template)
    for flaw in _flaws(graph) if is_whole else ():
        spans = [text.span(edges[edge]) for edge in flaw.edges or edges]
        text.error(
            max(spans, key=lambda span: (span.line, span.column)),
            flaw.message,
            _FEEDBACK if graph.is_diagram else None,
        )
    return graph


def _flaws(graph: Graph) -> list[Flaw]:
    """The first flaw or, of a diagram with several loops, a cycle in each."""
    if not (first := find_flaw(graph)):
        return []
    loops = loops_in(graph) if graph.is_diagram and not edge_flaw(graph) else []
    cycles = [flaw for loop in loops if (flaw := cycle_flaw(graph.subgraph(loop)))]
    return cycles if len(cycles) > 1 else [first]


def _report_link(text: Text, kind: GraphKind | None, link: Link, place: Place) -> None:
    wider: list[GraphKind] = ["admg", "cpdag"] if kind in (None, *DIAGRAM_KINDS) else []
    needed = next((other for other in wider if link in LINKS_OF_KIND[other]), "pag")
    what = "circle marks" if link in _CIRCLES else f"'{link}' edges"
    hint = f"write 'graph {needed}' if the file holds one"
    text.error(
        place,
        f"a {'cyclic graph' if kind == 'cyclic' else kind or 'causal diagram'} has no {what}",
        hint,
    )


def check_diagram_only(text: Text, kind: GraphKind | None, statement: Tree[Token]) -> None:
    """Report a statement about hidden nodes or mechanisms in a file that holds a summary graph."""
    first = statement.children[0]
    if kind is None or kind in DIAGRAM_KINDS or (statement.data == "role" and first == "observed"):
        return
    if kind == "cyclic":
        if statement.data in ("missing", "group"):
            text.error(statement, f"a cyclic model takes no '{statement.data}' statement")
        return
    names = {"role": f"{first} nodes", "mechanism": "equations", "missing": "'missing' statements"}
    what = names.get(statement.data, f"{statement.data}s")
    hint = f"only a causal diagram does: direct each edge, and remove the line `graph {kind}`"
    text.error(statement, f"a {kind} has no {what}", hint)
