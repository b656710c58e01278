"""What may be typed at the cursor: names, levels, words of the language, and columns."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, get_args

from lsprotocol.types import CompletionItem, Position, TextEdit
from lsprotocol.types import CompletionItemKind as ItemKind

from causaldsl.editor.document import Document
from causaldsl.errors import Span
from causaldsl.graphs.graph import GraphKind
from causaldsl.ir.distributions import DISTRIBUTIONS
from causaldsl.ir.functions import FUNCTIONS
from causaldsl.ir.names import QUOTED, STATEMENT_WORDS, print_name, read_name
from causaldsl.ir.queries import OPTION_FORMS
from causaldsl.language.formula_printer import print_value

_BEGUN = re.compile(rf'(?:{QUOTED}|[^"#])*?(?P<word>"(?:[^"\\]|\\.)*|[\w.]*)')
_STATEMENT = re.compile(rf'(?:{QUOTED}|[^";])*$')
_FILE = re.compile(rf'^(?:{QUOTED}|[^"#\n])*?\bfrom[ \t]+({QUOTED})', re.MULTILINE)
_COMPARED = re.compile(rf"({QUOTED}|[\w.]+)(?:\[[^\]]*\])?\s*(?:[=!]?=|≠)\s*$")
_CONNECTIVES = {
    "show": ("as", "at"),
    "domain": ("differs",),
    "missing": ("by",),
    "data": ("P", "do", "in", "from"),
    "query": ("P", "E", "do", "using"),
}
_IN_EQUATIONS = ("if", "then", "else", "and", "or", "not", "linear", "table")
_LONGEST_LOOK = 1_000


class _Choice(NamedTuple):
    text: str
    kind: ItemKind
    detail: str | None = None


def data_files(document: Document) -> list[Path]:
    """Those after `from`, also in statements that are being typed."""
    folder = document.path.parent if document.path else Path()
    return [folder / read_name(name) for name in dict.fromkeys(_FILE.findall(document.text))]


def completions(
    document: Document, position: Position, columns: dict[Path, list[str]]
) -> list[CompletionItem]:
    """The choices, each of which replaces the word that has been begun."""
    at = document.span_at(position)
    line = document.line(at.line)
    if (begun := _BEGUN.fullmatch(line[: at.column - 1])) is None:
        return []  # In a comment.
    is_quoted = begun["word"].startswith('"')
    end, rest = at.column, line[at.column - 1 :]
    if is_quoted and rest.count('"') % 2:  # The name is closed further on.
        end += rest.index('"') + 1
    replaced = document.range_of(Span(at.line, begun.start("word") + 1, end))
    statement = _STATEMENT.search(line[: begun.start("word")][-_LONGEST_LOOK:])
    unique: dict[str, _Choice] = {}
    for choice in _choices(document, statement[0].lstrip() if statement else "", at, columns):
        unique.setdefault(choice.text, choice)
    return [
        CompletionItem(
            text,
            kind=kind,
            detail=detail,
            sort_text=f"{rank:06}",
            filter_text=('"' if is_quoted else "") + text.lstrip('"'),
            text_edit=TextEdit(replaced, text),
        )
        for rank, (text, kind, detail) in enumerate(unique.values())
    ]


def _choices(
    document: Document, before: str, at: Span, columns: dict[Path, list[str]]
) -> Iterator[_Choice]:
    """From the likeliest on, given what stands `before` the word in its statement."""
    first, symbols = before.partition(" ")[0], document.analysis.symbols
    if first == "graph":
        yield from _words(get_args(GraphKind), ItemKind.EnumMember)
        return
    if re.search(r"\busing\s+(?:[^{}]*(?:\{[^{}]*\}[^{}]*)*,\s*)?$", before):
        yield from _words(OPTION_FORMS, ItemKind.Property)
        return
    if compared := _COMPARED.search(before):
        name = read_name(compared[1])
        if levels := [level for each in symbols if each.name == name for level in each.levels]:
            yield from _words(map(print_value, levels), ItemKind.EnumMember)
            return
    for each in symbols:
        # The word that is being typed is a variable by now, and would be offered to itself.
        if any(m.line != at.line or not m.column <= at.column <= m.end for m in each.mentions):
            yield _Choice(print_name(each.name), ItemKind.Variable, each.kind)
    for file, names in columns.items():
        yield from (_Choice(print_name(n), ItemKind.Field, f"column of {file.name}") for n in names)
    if not before:
        yield from _words(STATEMENT_WORDS, ItemKind.Keyword)
    elif first in _CONNECTIVES:
        yield from _words(_CONNECTIVES[first], ItemKind.Keyword)
    elif re.search(r":=|[~≔]", before):
        yield from _words([*DISTRIBUTIONS, *FUNCTIONS], ItemKind.Function)
        yield from _words(_IN_EQUATIONS, ItemKind.Keyword)


def _words(words: Iterable[str], kind: ItemKind) -> Iterator[_Choice]:
    return (_Choice(word, kind) for word in words)
