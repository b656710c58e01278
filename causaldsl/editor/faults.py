"""Errors and warnings as an editor shows them, and their quick fixes."""

from collections.abc import Iterator

from lsprotocol import types

from causaldsl.editor.document import Document
from causaldsl.errors import Diagnostic

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


def diagnostic(document: Document, found: Diagnostic) -> types.Diagnostic:
    """The message with its hint."""
    return types.Diagnostic(
        document.range_of(found.span),
        f"{found.message}\n{found.hint}" if found.hint else found.message,
        _SEVERITIES[found.severity],
        source="causaldsl",
    )


def quick_fixes(document: Document, chosen: types.Range) -> Iterator[types.CodeAction]:
    """The respellings for the faults on the chosen lines."""
    for found in document.analysis.diagnostics:
        for mend in found.respellings:
            shown, place = diagnostic(document, found), document.range_of(mend.span)
            lines = shown.range.start.line, place.start.line
            if any(chosen.start.line <= line <= chosen.end.line for line in lines):
                old = document.line(mend.span.line)[mend.span.column - 1 : mend.span.end - 1]
                yield types.CodeAction(
                    f"Change {old} to {mend.text}",
                    types.CodeActionKind.QuickFix,
                    [shown],
                    edit=types.WorkspaceEdit({document.uri: [types.TextEdit(place, mend.text)]}),
                )
