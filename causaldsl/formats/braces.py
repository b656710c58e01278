"""The statements in braces that DOT and dagitty share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product

from lark import Token, Tree

from causaldsl.formats.attributes import read_graph
from causaldsl.formats.draft import START, Draft
from causaldsl.language.limits import MAX_BRACKETS
from causaldsl.language.parser import parts

Attributes = dict[str, str]

QUOTABLE = r'(?:[^\\]|\\(?!["\n]|\Z))*'
"""Only a quote can be escaped, so a backslash cannot stand where it would seem to escape."""


@dataclass
class Statements:
    """The nodes and edges of a graph, with attributes. `defaults` are the words that set some."""

    draft: Draft
    defaults: tuple[str, ...]
    nodes: dict[str, tuple[Attributes, Token]] = field(default_factory=dict)
    edges: list[tuple[str, Token, str, Attributes]] = field(default_factory=list)

    def read(self, body: Tree[Token], outer: Mapping[str, Attributes], depth: int = 0) -> list[str]:
        """Read a body under the defaults of those around it, and give the nodes in it."""
        if depth > MAX_BRACKETS:
            raise self.draft.text.refusal(START, f"braces nest more than {MAX_BRACKETS} deep")
        scope = dict(outer)
        members: list[str] = []
        for statement in parts(body):
            if statement.data == "setting":
                key, value = parts(statement)
                read_graph(self.draft, unquote(key), unquote(value), key)
                continue
            *chain, written = parts(statement)
            attributes = {
                unquote(key): "yes" if value is None else unquote(value)
                for key, value in map(parts, parts(written))
            }
            word = parts(parts(chain[0])[0])[0] if chain[0].data == "nodes" else ""
            if len(chain) > 1 or word.lower() not in self.defaults:
                members += self._chain(chain, attributes, scope, depth)
            elif word.lower() == "graph":
                for key, value in attributes.items():
                    read_graph(self.draft, key, value, chain[0])
            else:
                scope[word.lower()] = scope.get(word.lower(), {}) | attributes
        return list(dict.fromkeys(members))

    def _chain(
        self, chain: list[Tree[Token]], own: Attributes, scope: Mapping[str, Attributes], depth: int
    ) -> list[str]:
        groups = [self._group(operand, scope, depth) for operand in chain[::2]]
        links = [link for link in chain if isinstance(link, Token)]
        attributes = scope.get("edge", {}) | own
        for left, link, right in zip(groups, links, groups[1:], strict=False):
            self.draft.check_count(len(self.edges) + len(left) * len(right), link)
            self.edges += [(a, link, b, attributes) for a, b in product(left, right)]
        for name in () if links else groups[0]:
            self.nodes[name][0].update(own)
        return [name for group in groups for name in group]

    def _group(self, group: Tree[Token], scope: Mapping[str, Attributes], depth: int) -> list[str]:
        if group.data == "group":
            return self.read(parts(group)[-1], scope, depth + 1)
        names = []
        for word, *ports in map(parts, parts(group)):
            names.append(self.draft.node(unquote(word), word))
            self.nodes.setdefault(names[-1], (dict(scope.get("node", {})), word))
            if ports:
                self.draft.drop("ports", ports[0])
        return names


def unquote(word: str) -> str:
    """The text that a bare, quoted or HTML word stands for."""
    if word[0] not in '"<':
        return str(word)
    escapes = {'\\"': '"', "\\\n": ""}
    return re.sub(r"\\[\s\S]", lambda found: escapes.get(found[0], found[0]), word[1:-1])


def quoted(text: str) -> str:
    """Text as one word, in quotes unless it is plainly a name."""
    keywords = ("node", "edge", "graph", "digraph", "subgraph", "strict")
    if text.isascii() and text.isidentifier() and text.lower() not in keywords:
        return text
    return '"' + text.replace('"', '\\"') + '"'
