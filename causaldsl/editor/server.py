"""The requests of the Language Server Protocol that are served, on standard input and output."""

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

import causaldsl
from causaldsl.editor import renaming
from causaldsl.editor.colouring import LEGEND, colours
from causaldsl.editor.completion import completions
from causaldsl.editor.descriptions import describe
from causaldsl.editor.document import Document
from causaldsl.editor.faults import quick_fixes
from causaldsl.editor.workspace import OpenFiles, answerable
from causaldsl.errors import Span, UsageError
from causaldsl.language.symbols import Symbol

server = LanguageServer("causaldsl", causaldsl.__version__, lsp.TextDocumentSyncKind.Full)
_files = OpenFiles(server)


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: lsp.DidOpenTextDocumentParams) -> None:
    file = params.text_document
    _files.edit(file.uri, file.text, file.version)


@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: lsp.DidChangeTextDocumentParams) -> None:
    file = params.text_document
    _files.edit(file.uri, server.workspace.get_text_document(file.uri).source, file.version)


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: lsp.DidCloseTextDocumentParams) -> None:
    _files.close(params.text_document.uri)


@server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionOptions([lsp.CodeActionKind.QuickFix]))
async def _code_actions(params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    document = await _files.document(params.text_document.uri)
    return [*quick_fixes(document, params.range)] if document else []


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(['"', "="]))
async def _completion(params: lsp.CompletionParams) -> lsp.CompletionList | None:
    if (document := await _files.document(params.text_document.uri)) is None:
        return None
    columns, has_all = await _files.columns(document)
    return lsp.CompletionList(not has_all, completions(document, params.position, columns))


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
async def _hover(params: lsp.HoverParams) -> lsp.Hover | None:
    """A symbol's description or, elsewhere on a query's line, its answer."""
    if (document := await _files.document(params.text_document.uri)) is None:
        return None
    symbol, mention = document.symbol_at(params.position) or (None, None)
    at = symbol.definition if symbol else document.span_at(params.position)
    spans = enumerate(each.span for each in answerable(document))
    on_line = [(k, span) for k, span in spans if span and span.line == at.line]
    text = describe(document, symbol) if symbol else None
    if on_line and (symbol is None or symbol.kind == "query"):
        begun = [k for k, span in on_line if span.column <= at.column]
        text = await _files.explanation(document, begun[-1] if begun else on_line[0][0])
    if text is None:
        return None
    content = lsp.MarkupContent(lsp.MarkupKind.PlainText, text)
    return lsp.Hover(content, document.range_of(mention) if mention else None)


@server.feature(lsp.TEXT_DOCUMENT_INLAY_HINT)
async def _verdicts(params: lsp.InlayHintParams) -> list[lsp.InlayHint]:
    if (known := await _files.verdicts(params.text_document.uri)) is None:
        return []
    (document, verdicts), hints = known, []
    for number, query in enumerate(answerable(document)):
        assert query.span
        column = len(document.line(query.span.line)) + 1
        end = document.range_of(Span(query.span.line, column, column)).end
        if params.range.start.line <= end.line <= params.range.end.line:
            hints.append(lsp.InlayHint(end, verdicts.get(number, "…"), padding_left=True))
    return hints


@server.feature(lsp.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, LEGEND)
async def _colours(params: lsp.SemanticTokensParams) -> lsp.SemanticTokens | None:
    document = await _files.document(params.text_document.uri)
    return lsp.SemanticTokens(colours(document)) if document else None


async def _symbol(uri: str, position: lsp.Position) -> tuple[Document, Symbol, Span] | None:
    document = await _files.document(uri)
    found = document.symbol_at(position) if document else None
    return (document, *found) if document and found else None


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
async def _definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    if (found := await _symbol(params.text_document.uri, params.position)) is None:
        return None
    document, symbol, _ = found
    return lsp.Location(document.uri, document.range_of(symbol.definition))


@server.feature(lsp.TEXT_DOCUMENT_REFERENCES)
async def _references(params: lsp.ReferenceParams) -> list[lsp.Location]:
    if (found := await _symbol(params.text_document.uri, params.position)) is None:
        return []
    document, symbol, _ = found
    left_out = None if params.context.include_declaration else symbol.definition
    spans = (span for span in symbol.mentions if span != left_out)
    return [lsp.Location(document.uri, document.range_of(span)) for span in spans]


@server.feature(lsp.TEXT_DOCUMENT_PREPARE_RENAME)
async def _prepare_rename(params: lsp.PrepareRenameParams) -> lsp.Range | None:
    found = await _symbol(params.text_document.uri, params.position)
    return found[0].range_of(found[2]) if found else None


@server.feature(lsp.TEXT_DOCUMENT_RENAME)
async def _rename(params: lsp.RenameParams) -> lsp.WorkspaceEdit | None:
    if (found := await _symbol(params.text_document.uri, params.position)) is None:
        return None
    document, symbol, _ = found
    try:
        return lsp.WorkspaceEdit({document.uri: renaming.rename(document, symbol, params.new_name)})
    except UsageError as error:
        raise JsonRpcException(str(error), lsp.LSPErrorCodes.RequestFailed) from None
