"""What each name in a model's text stands for, and where it is written."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from lark import Token, Tree

from causaldsl.errors import Span
from causaldsl.ir.formulas import Value
from causaldsl.ir.indices import series_of
from causaldsl.ir.names import read_name
from causaldsl.language.formulas import is_name
from causaldsl.language.parser import parts
from causaldsl.language.scope import SymbolTable

SymbolKind: TypeAlias = Literal["variable", "param", "group", "intervention", "domain", "query"]

_DEFINING: dict[str, SymbolKind] = {
    "setting": "param",
    "defaulted": "param",
    "group": "group",
    "intervention": "intervention",
    "domain": "domain",
    "query": "query",
}
# The rules and places at which a name is a label, a file or a word of the language.
_NO_SYMBOL = {("show", 1), ("data", 2), ("graph", 0), ("time", 0), ("option", 0)}
_NAMING_OPTIONS = ("adjust", "benchmark", "clusters", "weights", "frequencies", "terms")
# A variable is defined by its equation or else by its declaration.
_RANKS = {"mechanism": 0, "role": 1, "kind": 1}
_MERE_USE = 2


@dataclass(frozen=True)
class Symbol:
    """A name that a model defines. A series is one symbol at all its times.

    Attributes
    ----------
    name, kind
        The name, and "variable", "param", "group", "intervention", "domain" or "query".
    definition
        Where it is defined. For a variable that is its equation, declaration or first mention.
    mentions
        Every place where it is written, in order.
    levels
        A variable's declared levels.
    """

    name: str
    kind: SymbolKind
    definition: Span
    mentions: tuple[Span, ...]
    levels: tuple[Value, ...] = ()


def symbols_of(scope: SymbolTable, statements: Iterable[Tree[Token]]) -> tuple[Symbol, ...]:
    """The symbols of statements that have been compiled into this scope."""
    text, statements = scope.text, list(statements)
    levels = {series_of(name): kind.levels for name, kind in scope.kinds.items()}
    labels = {level for own in levels.values() for level in own}
    known: dict[SymbolKind, set[str]] = {kind: set() for kind in _DEFINING.values()}
    known["variable"] = set(map(series_of, scope.variables))
    words = [each for statement in statements for each in _words(statement)]
    names = [read_name(_in_plain_quotes(text.written(text.word_at(w.offset)))) for w in words]
    for word, name in zip(words, names, strict=True):
        if word.defines:
            known[word.defines].add(name)

    ranks: dict[tuple[str, SymbolKind], dict[int, int]] = {}
    for word, name in zip(words, names, strict=True):
        kinds = word.kinds(is_variable=word.offset in scope.uses, is_label=name in labels)
        if kind := next((each for each in kinds if name in known[each]), None):
            ranks.setdefault((name, kind), {})[word.offset] = word.rank
    return tuple(
        Symbol(
            name,
            kind,
            text.word_at(min(own, key=lambda offset: (own[offset], offset))),
            tuple(map(text.word_at, sorted(own))),
            levels.get(name, ()) if kind == "variable" else (),
        )
        for (name, kind), own in ranks.items()
    )


def _in_plain_quotes(written: str) -> str:
    return f'"{written[1:-1]}"' if written[0] in "“„”" else written


@dataclass(frozen=True)
class _Word:
    """A name at `place` among the children of `tree`, in `statement`."""

    offset: int
    statement: Tree[Token]
    tree: Tree[Token]
    place: int

    @property
    def defines(self) -> SymbolKind | None:
        return None if self.place else _DEFINING.get(self.tree.data)

    @property
    def rank(self) -> int:
        """The lowest of a symbol is its definition."""
        if self.tree is not self.statement or (self.tree.data == "mechanism" and self.place):
            return 0 if self.defines else _MERE_USE
        return 0 if self.defines else _RANKS.get(self.tree.data, _MERE_USE)

    def kinds(self, *, is_variable: bool, is_label: bool) -> tuple[SymbolKind, ...]:
        """What it may be, from the likeliest on."""
        where = self.tree.data, self.place
        if self.defines:
            return (self.defines,)
        if where == ("data", 1):
            return ("domain",)
        if is_variable or where in (("mechanism", 0), ("show", 0)):
            return "group", "variable"
        if where == ("application", 0):  # A function, or the variable of a counterfactual.
            is_mean = self.tree.children[0] == "E"
            return ("variable",) if self.tree.children[-1] == "]" and not is_mean else ()
        if is_label and self.tree.data != "series":
            return ()
        if self.statement.data == "query":
            inside: tuple[SymbolKind, ...] = "group", "intervention", "param", "variable"
            return (*inside, "query") if self.tree.data == "items" else ("query", *inside)
        return "param", "group", "variable"


def _words(statement: Tree[Token]) -> Iterator[_Word]:
    waiting = [statement]
    while waiting:
        tree = waiting.pop()
        if tree.data == "option" and tree.children[0] not in _NAMING_OPTIONS:
            continue
        for place, child in enumerate(parts(tree)):
            if isinstance(child, Tree):
                waiting.append(child)
            elif is_name(child) and (tree.data, place) not in _NO_SYMBOL:
                yield _Word(child.start_pos or 0, statement, tree, place)
