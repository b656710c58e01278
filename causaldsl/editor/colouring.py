"""The colours of a file: the lexer's, and for each name that of its symbol."""

from collections.abc import Iterator

from lsprotocol.types import SemanticTokensLegend
from pygments import token

from causaldsl.editor.document import Document
from causaldsl.errors import Span
from causaldsl.reporting.lexer import CausalDslLexer

_OF_TOKEN = {
    token.Keyword: "keyword",
    token.Keyword.Pseudo: "keyword",
    token.Comment.Single: "comment",
    token.String: "string",
    token.Number: "number",
    token.Operator: "operator",
    token.Name.Class: "class",
    token.Name.Builtin: "function",
}
_OF_SYMBOL = {
    "variable": "variable",
    "param": "parameter",
    "group": "struct",
    "intervention": "method",
    "domain": "namespace",
    "query": "property",
}
LEGEND = SemanticTokensLegend(sorted({*_OF_TOKEN.values(), *_OF_SYMBOL.values()}), [])


def colours(document: Document) -> list[int]:
    """Five numbers for each token, whose place counts from the token before, as LSP has it."""
    numbers, line, start = list[int](), 0, 0
    for span, colour in _coloured(document):
        own = document.range_of(span)
        first, down = own.start.character, own.start.line - line
        numbers += down, first if down else first - start, own.end.character - first
        numbers += LEGEND.token_types.index(colour), 0
        line, start = own.start.line, first
    return numbers


def _coloured(document: Document) -> Iterator[tuple[Span, str]]:
    symbols = document.analysis.symbols
    named = {(at.line, at.column): (at, each.kind) for each in symbols for at in each.mentions}
    line, column, free = 1, 1, (1, 1)
    for _, kind, word in CausalDslLexer().get_tokens_unprocessed(document.text):
        if mention := named.get((line, column)):
            free = line, mention[0].end
            yield mention[0], _OF_SYMBOL[mention[1]]
        elif kind in _OF_TOKEN and (line, column) >= free:
            yield Span(line, column, column + len(word)), _OF_TOKEN[kind]
        line, column = (line + 1, 1) if word == "\n" else (line, column + len(word))
