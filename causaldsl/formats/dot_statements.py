"""The nodes and edges that DOT's statements make, by the rules of Graphviz's cgraph."""

from collections import ChainMap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from lark import Token, Tree

from causaldsl.formats.attributes import read_graph
from causaldsl.formats.draft import START, Draft
from causaldsl.formats.words import Attributes, attributes_in, unquote
from causaldsl.language.limits import MAX_BRACKETS
from causaldsl.language.names import shown
from causaldsl.language.parser import parts
from causaldsl.language.text import Place


class DotEdge(NamedTuple):
    """An edge from its tail to its head, with the operator that first made it."""

    tail: str
    operator: Token
    head: str
    attributes: Attributes


@dataclass
class Subgraph:
    """A pair of braces. One with a name keeps its members and defaults when it is reopened."""

    defaults: dict[str, ChainMap[str, str]]
    """The attributes that a new "node" or "edge" gets, over those of the braces around."""
    around: tuple["Subgraph", ...] = ()
    members: dict[str, None] = field(default_factory=dict)
    named: dict[str, "Subgraph"] = field(default_factory=dict)

    def open(self, name: str | None) -> "Subgraph":
        """The subgraph of that name directly inside this one, or else a new one."""
        defaults = {what: chain.new_child() for what, chain in self.defaults.items()}
        inner = Subgraph(defaults, (*self.around, self))
        return inner if name is None else self.named.setdefault(name, inner)


class Statements:
    """Reads a graph's body. A strict graph has one edge for each pair, however often written."""

    def __init__(self, draft: Draft, body: Tree[Token], is_directed: bool, is_strict: bool) -> None:
        self.draft, self.is_directed, self.is_strict = draft, is_directed, is_strict
        self.nodes: dict[str, tuple[Attributes, Place]] = {}
        self.edges: list[DotEdge] = []
        self._keyed: dict[tuple[str, str, str], DotEdge] = {}
        self._written_edges = 0
        self._read(body, Subgraph({"node": ChainMap(), "edge": ChainMap()}))

    def _read(self, body: Tree[Token], scope: Subgraph) -> None:
        if len(scope.around) > MAX_BRACKETS:
            raise self.draft.text.refusal(START, f"braces nest more than {MAX_BRACKETS} deep")
        for statement in parts(body):
            first, *_, last = parts(statement)
            if statement.data == "setting":
                key, value = unquote(self.draft, first), unquote(self.draft, last)
                self._set(scope, {key: value}, first)
            elif statement.data == "statement":
                self._chain(scope, parts(statement)[:-1], last)
            elif not last.children:
                message = f"{shown(str(first))} is a keyword; as a name it needs double quotes"
                raise self.draft.text.failure(first, message)
            elif first.type == "GRAPH":
                self._set(scope, attributes_in(self.draft, last), first)
            else:
                scope.defaults[first.lower()].update(attributes_in(self.draft, last))

    def _set(self, scope: Subgraph, attributes: Attributes, place: Place) -> None:
        for key, value in attributes.items():
            if scope.around:
                self.draft.drop(f"the subgraph attribute {shown(key)}", place)
            else:
                read_graph(self.draft, key, value, place)

    def _chain(self, scope: Subgraph, chain: list[Tree[Token]], written: Tree[Token]) -> None:
        own = attributes_in(self.draft, written)
        groups = [self._operand(scope, operand) for operand in chain[::2]]
        operators = [each for each in chain if isinstance(each, Token)]
        for tails, operator, heads in zip(groups, operators, groups[1:], strict=False):
            self._written_edges += len(tails) * len(heads)
            self.draft.check_count(self._written_edges, operator)
            for tail, head in product(tails, heads):
                self._edge(DotEdge(tail, operator, head, dict(scope.defaults["edge"])), own)
        if operators or not own:
            return
        if chain[0].data == "subgraph":
            message = "Graphviz ignores attributes after braces, and so does this import"
            self.draft.text.warn(written, message, "write a, b [key=value] without the braces")
            return
        for name in groups[0]:
            self.nodes[name][0].update(own)

    def _edge(self, new: DotEdge, own: Attributes) -> None:
        """Edges are one and the same if the graph is strict, or if they have the same `key`."""
        edge = new
        if (key := "" if self.is_strict else own.get("key")) is not None:
            a, b = (new.tail, new.head) if self.is_directed else sorted((new.tail, new.head))
            edge = self._keyed.setdefault((a, b, key), new)
        if edge is new:
            self.edges.append(new)
        edge.attributes.update(own)
        edge.attributes.pop("key", None)

    def _operand(self, scope: Subgraph, operand: Tree[Token]) -> list[str] | dict[str, None]:
        """Its nodes. A subgraph's are a live view, since they count as the statement ends."""
        if operand.data == "nodes":
            return list(self._nodes(scope, parts(operand)))
        name, body = parts(operand)
        inner = scope.open(None if name is None else unquote(self.draft, name))
        self._read(body, inner)
        return inner.members

    def _nodes(self, scope: Subgraph, nodes: Iterable[Tree[Token]]) -> Iterator[str]:
        for word, *ports in map(parts, nodes):
            name = unquote(self.draft, word)
            if name not in self.nodes:
                self.nodes[name] = dict(scope.defaults["node"]), word
                self.draft.check_variables(len(self.nodes), word)
            if name not in scope.members:
                for each in (*scope.around, scope):
                    each.members[name] = None
            if ports:
                self.draft.drop("ports", ports[0])
            yield name
