"""dagitty's graph syntax (Textor et al. 2016)."""

import math
import re
from decimal import Decimal
from itertools import product
from typing import cast

from lark import Token, Tree

from causaldsl.formats import dagitty_legacy
from causaldsl.formats.attributes import (
    ROLES,
    node_attributes,
    read_edge,
    read_graph,
    read_node,
    truth,
)
from causaldsl.formats.dagitty_legacy import upside_down
from causaldsl.formats.draft import STRICTEST_FIRST, Draft
from causaldsl.formats.losses import check_names
from causaldsl.formats.registry import COMMENTS
from causaldsl.formats.standardised import complete_equations, standardised_betas
from causaldsl.formats.words import QUOTABLE, Attributes, attributes_in, quoted, unquote
from causaldsl.graphs.graph import Edge, GraphKind, Link, canonical
from causaldsl.ir.model import Model
from causaldsl.ir.names import shown
from causaldsl.language.parser import parts
from causaldsl.language.text import Place

_RESERVED = ("graph", "node")
_NAME = rf"(?!(?:graph|node)\Z|.*[\x00-\x1f\x7f]){QUOTABLE}"
_KINDS: dict[str, tuple[GraphKind, ...]] = {
    "dag": ("admg", "dag", "cyclic"),
    "pdag": ("cpdag", "pdag"),
    "mag": ("mag",),
    "pag": ("pag", "pmg", "cpag"),
    "digraph": STRICTEST_FIRST,
    "graph": STRICTEST_FIRST,
}
_HEADER = rf'{COMMENTS}(?i:(?:strict\s+)?(?:{"|".join(_KINDS)}))(?:\s+\w+|\s*"[^"]*")?[\s;]*\{{'
_ALIASES = {
    **dict.fromkeys(["e", "source"], "exposure"),
    **dict.fromkeys(["o", "target"], "outcome"),
    **dict.fromkeys(["l", "u"], "latent"),
    "s": "selected",
    "a": "adjusted",
}


def read(draft: Draft) -> None:
    """Read a graph. Without a header it is a `dag`."""
    draft.kinds = _KINDS["dag"]
    if re.match(_HEADER, draft.text.content):
        _, header, _, body = parts(draft.syntax("dagitty"))
        draft.kinds = _KINDS[header.lower()]
    elif dagitty_legacy.is_legacy(draft.text.content):
        dagitty_legacy.read(draft)
        return
    else:
        body = draft.syntax("dagitty", "body")
        _check_no_header(draft, body)
    found = _Statements(draft)
    found.read(body)
    for name, (attributes, place) in found.nodes.items():
        _read_node(draft, name, attributes, place)
    has_betas = draft.kinds[0] in ("admg", "dag")  # dagitty uses them in no other graph.
    for edge, (attributes, place) in found.edges.items():
        if drawn := attributes.keys() & {"dir", "arrowhead", "arrowtail"}:
            message = f"{shown(min(drawn))} changes an edge in DOT, but not in dagitty"
            raise draft.text.failure(place, message, "remove it, or read the file as dot:FILE")
        if not has_betas and attributes.pop("beta", ""):
            draft.drop("the betas of a graph that is not a dag", place)
        read_edge(draft, edge, attributes, place)
    complete_equations(draft)


def _check_no_header(draft: Draft, body: Tree[Token]) -> None:
    """dagitty would take the `cpdag` of `cpdag { … }` for a variable."""
    operands = [parts(each)[0] for each in parts(body) if len(each.children) == 2]
    shape = [getattr(each, "data", None) for each in operands]
    if len(body.children) == 2 and shape == ["nodes", "body"]:
        word = parts(operands[0])[0]
        message = f"a header is one of {', '.join(_KINDS)}, not {shown(unquote(draft, word))}"
        raise draft.text.failure(word, message)


class _Statements:
    """The nodes and edges of a graph, each with its attributes and the place of its first use."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.nodes: dict[str, tuple[Attributes, Place]] = {}
        self.edges: dict[Edge, tuple[Attributes, Place]] = {}
        self._written_edges = 0

    def read(self, body: Tree[Token], depth: int = 0) -> list[str]:
        """Read the statements in a pair of braces, and give their nodes in dagitty's order."""
        self.draft.check_depth(depth)
        members: dict[str, None] = {}
        for statement in parts(body):
            *chain, last = parts(statement)
            if statement.data == "setting":
                key, value = unquote(self.draft, chain[0]), unquote(self.draft, last)
                read_graph(self.draft, key, value, last)
            elif chain == [Tree("nodes", ["graph"])] and last.children:
                for key, value in attributes_in(self.draft, last).items():
                    read_graph(self.draft, key, value, last)
            else:
                members |= dict.fromkeys(self._chain(chain, last, depth))
        # JavaScript lists the keys that are whole numbers first.
        return sorted(members, key=lambda n: int(n) if re.fullmatch(r"\d{1,9}", n) else math.inf)

    def _chain(self, chain: list[Tree[Token]], written: Tree[Token], depth: int) -> list[str]:
        own = attributes_in(self.draft, written)
        groups = [self._operand(operand, depth) for operand in chain[::2]]
        words = [each for each in chain if isinstance(each, Token)]
        made = []
        for left, word, right in zip(groups, words, groups[1:], strict=False):
            self._written_edges += len(left) * len(right)
            self.draft.check_edges(self._written_edges, word)
            link = cast(Link, word.replace("@", "o"))
            for a, b in product(left, right):
                made.append(self.edges.setdefault(canonical(a, link, b), ({}, word))[0])
        if made:
            made[-1].update(own)  # As in dagitty, the other edges of the statement get none.
        if not words:
            for name in groups[0]:
                self.nodes[name][0].update(own)
        return [name for group in groups for name in group]

    def _operand(self, operand: Tree[Token], depth: int) -> list[str]:
        if operand.data == "body":
            return self.read(operand, depth + 1)
        names = []
        for word in parts(operand):
            if (name := unquote(self.draft, word)) in _RESERVED:
                raise self.draft.text.failure(word, f"dagitty reserves the name {shown(name)}")
            names.append(self.draft.node(name, word))
            self.nodes.setdefault(name, ({}, word))
        return names


def _read_node(draft: Draft, name: str, written: Attributes, place: Place) -> None:
    attributes = {}
    for alias, value in written.items():
        key = _ALIASES.get(alias, alias)
        if key in ROLES and not truth(draft, alias, value or "yes", place):
            message = f"dagitty takes {shown(alias)} as set, whatever its value; remove it"
            raise draft.text.failure(place, message)
        if key in ROLES:
            attributes[key] = "yes"
        else:
            attributes[key] = upside_down(value) if key == "pos" else value
    if "eps" in attributes:
        raise draft.text.failure(
            place,
            "dagitty uses 'eps' only if it is told that betas are not standardised",
            "write the equations with their noises in an .scm file, or remove 'eps'",
        )
    read_node(draft, name, attributes, place)


def write(model: Model, style: str) -> str:
    """The graph with its flags, positions and standardised coefficients."""
    check_names(model.graph.nodes, _NAME, style)
    header = next(word for word, kinds in _KINDS.items() if model.graph.kind in kinds)
    lines = [quoted(name) + _flags(each) for name, each in node_attributes(model).items()]
    betas = standardised_betas(model)
    for edge in model.graph.edges:
        a, link, b = edge
        beta = {"beta": _positional(f"{betas[edge]:.14g}")} if edge in betas else {}
        lines.append(f"{quoted(a)} {link.replace('o', '@')} {quoted(b)}{_flags(beta)}")
    return "\n".join([f"{header} {{", *lines, "}\n"])


def _positional(number: str) -> str:
    """A number without an exponent: dagitty reads the position 1e-05 as -5."""
    return f"{Decimal(number) or Decimal(0):f}"


def _flags(attributes: Attributes) -> str:
    flags = []
    for key, value in attributes.items():
        if key == "pos":
            value = ",".join(map(_positional, upside_down(value).split(",")))
        if key != "label":
            flag = "latent" if key == "observed" else key
            flags.append(f'{key}="{value}"' if key in ("pos", "beta") else flag)
    return f" [{','.join(flags)}]" if flags else ""
