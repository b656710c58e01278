"""Giving a symbol another name, which must leave the model what it was."""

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
    typed = typed.strip()
    if not (name := read_name(typed) if WORD.fullmatch(typed) else typed):
        raise UsageError("a name cannot be empty")
    for other in document.analysis.symbols:
        if other.name == name and other is not symbol:
            raise UsageError(f"the model has the {other.kind} {shown(name)} already")
    written, lines = print_name(name), document.text.split("\n")
    for span in reversed(symbol.mentions):
        line = lines[span.line - 1]
        lines[span.line - 1] = line[: span.column - 1] + written + line[span.end - 1 :]
    after = Analysis("\n".join(lines), "")
    if after.errors:
        raise UsageError(f"with that name, {after.errors[0].message}")
    if _shape(after) != _shape(document.analysis):
        raise UsageError(f"in some place {shown(name)} would be read as a level or another word")
    return [TextEdit(document.range_of(span), written) for span in symbol.mentions]


def _shape(analysis: Analysis) -> list[tuple[str, list[int]]]:
    return sorted((each.kind, [span.line for span in each.mentions]) for each in analysis.symbols)
