"""Giving a symbol another name, which must leave the model what it was."""

import re
from unicodedata import normalize

from lsprotocol.types import TextEdit

from causaldsl.editor.document import Document
from causaldsl.errors import UsageError
from causaldsl.ir.names import print_name, read_name, shown
from causaldsl.language.analysis import Analysis
from causaldsl.language.symbols import Symbol
from causaldsl.language.text import WORD


def rename(document: Document, symbol: Symbol, typed: str) -> list[TextEdit]:
    """The edits. The name is quoted where it must be, and may be typed in quotes."""
    if document.analysis.errors:
        raise UsageError("mend the errors first, since a faulty statement may hold the name too")
    typed = normalize("NFC", typed.strip())
    if not (name := read_name(typed) if WORD.fullmatch(typed) else typed):
        raise UsageError("a name cannot be empty")
    for other in document.analysis.symbols:
        if other.name == name and other is not symbol:
            raise UsageError(f"the model has the {other.kind} {shown(name)} already")
    _check_options(document.analysis, symbol)
    written, lines = print_name(name), document.text.split("\n")
    for span in reversed(symbol.mentions):
        line = lines[span.line - 1]
        lines[span.line - 1] = line[: span.column - 1] + written + line[span.end - 1 :]
    after = Analysis("\n".join(lines), "")
    if after.errors:
        raise UsageError(f"with that name, {after.errors[0].message}")
    if _shape(after) != _shape(document.analysis):
        raise UsageError(
            f"in some place {shown(name)} would be read as a level, or the old name is in quotes"
        )
    return [TextEdit(document.range_of(span), written) for span in symbol.mentions]


def _check_options(analysis: Analysis, symbol: Symbol) -> None:
    """These options hold names inside a quoted text, which is not edited."""
    old = re.compile(rf"(?<![\w.]){re.escape(symbol.name)}(?![\w.])")
    for query in analysis.checked().queries:
        for option, value in query.options:
            texts = value if isinstance(value, tuple) else [str(value)]
            is_inside = any(old.search(each) and each != symbol.name for each in texts)
            if is_inside and option in ("terms", "na", "zero"):
                raise UsageError(
                    f"the option {option} has this name in its text; take it out first"
                )


def _shape(analysis: Analysis) -> object:
    graph = analysis.checked().graph
    mentions = ((each.kind, [span.line for span in each.mentions]) for each in analysis.symbols)
    return sorted(mentions), len(graph.nodes), len(graph.edges)
