"""The open files, and the work that each edit starts and the next one cancels."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISREG
from typing import Any, TypeVar

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from causaldsl.editor.completion import data_files
from causaldsl.editor.document import Document
from causaldsl.editor.faults import diagnostic
from causaldsl.files import split_sheet
from causaldsl.ir.queries import Query
from causaldsl.runtime.background import Background

_Result = TypeVar("_Result")
_VERDICT_SECONDS, _COLUMN_SECONDS = 0.5, 0.3  # How long a request waits for them.


@dataclass
class _Version:
    """One text of a file, with the work on it. `is_awaited` if the editor lacks some verdicts."""

    document: "asyncio.Task[Document]" = field(init=False)
    judging: "asyncio.Task[None]" = field(init=False)
    verdicts: dict[int, str] = field(default_factory=dict)
    tasks: set["asyncio.Task[Any]"] = field(default_factory=set)
    is_awaited: bool = False

    def start(self, work: Coroutine[Any, Any, _Result]) -> "asyncio.Task[_Result]":
        self.tasks.add(task := asyncio.create_task(work))
        return task


def answerable(document: Document) -> tuple[Query, ...]:
    """The queries that get a verdict: none if an error leaves the model in doubt."""
    analysis = document.analysis
    return analysis.model.queries if analysis.model and analysis.is_whole else ()


class OpenFiles:
    """Texts are analysed on a thread, and all that is slower is done in another process."""

    def __init__(self, server: LanguageServer) -> None:
        self._server, self._versions = server, dict[str, _Version]()
        self._thread, self._background = ThreadPoolExecutor(1), Background("editor.jobs")
        self._columns: dict[Path, tuple[int, asyncio.Task[list[str]]]] = {}

    def edit(self, uri: str, source: str, number: int) -> None:
        """Take a file's new text."""
        self._cancel(uri)
        version = self._versions[uri] = _Version()
        version.document = version.start(self._analyse(uri, source, number))
        version.judging = version.start(self._judge(version, source))

    def close(self, uri: str) -> None:
        """Forget a file."""
        self._cancel(uri)
        self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))

    async def document(self, uri: str) -> Document | None:
        """The newest text of a file, if it is open."""
        while version := self._versions.get(uri):
            await asyncio.wait([version.document])
            if self._versions.get(uri) is version:
                return version.document.result()
        return None

    async def verdicts(self, uri: str) -> tuple[Document, dict[int, str]] | None:
        """Those of the newest text that are ready soon. The editor is told when there are more."""
        while (document := await self.document(uri)) is not None:
            version = self._versions[uri]
            await asyncio.wait([version.judging], timeout=_VERDICT_SECONDS)
            if self._versions.get(uri) is version:
                version.is_awaited = not version.judging.done()
                return document, version.verdicts
        return None

    async def explanation(self, document: Document, query: int) -> str | None:
        """The whole answer to a query of the newest text, unless an edit comes first."""
        job = self._background.run("explanation", document.source, query)
        task = self._versions[document.uri].start(job)
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:  # The editor no longer wants it.
            task.cancel()
            raise
        return None if task.cancelled() else task.result()

    async def columns(self, document: Document) -> tuple[dict[Path, list[str]], bool]:
        """Those of its data files that are ready soon, and whether that is all of them."""
        if tasks := self._read_columns(document):
            await asyncio.wait(tasks.values(), timeout=_COLUMN_SECONDS)
        ready = {file: task.result() for file, task in tasks.items() if task.done()}
        return ready, len(ready) == len(tasks)

    def _cancel(self, uri: str) -> None:
        for task in version.tasks if (version := self._versions.pop(uri, None)) else ():
            task.cancel()

    async def _analyse(self, uri: str, source: str, number: int) -> Document:
        codec = self._server.workspace.position_codec
        document = await asyncio.wrap_future(self._thread.submit(Document, uri, source, codec))
        found = [diagnostic(document, each) for each in document.analysis.diagnostics]
        report = types.PublishDiagnosticsParams(uri, found, number)
        self._server.text_document_publish_diagnostics(report)
        return document

    async def _judge(self, version: _Version, source: str) -> None:
        # The other process reads the text while this one does, which halves the wait.
        first = version.start(self._background.run("verdict", source, 0))
        document = await version.document
        queries = await asyncio.wrap_future(self._thread.submit(answerable, document))
        for query in range(len(queries)):
            job = self._background.run("verdict", source, query) if query else first
            version.verdicts[query] = await job
            workspace = self._server.client_capabilities.workspace
            hints = workspace.inlay_hint if workspace else None
            if version.is_awaited and hints and hints.refresh_support:
                self._server.workspace_inlay_hint_refresh(None)
        self._read_columns(document)

    def _read_columns(self, document: Document) -> dict[Path, "asyncio.Task[list[str]]"]:
        """A file is read again when it has changed. A pipe or a device is never opened."""
        tasks = {}
        for file in data_files(document):
            with suppress(OSError, ValueError):
                status = Path(split_sheet(file)[0]).stat()
                if S_ISREG(status.st_mode):
                    if self._columns.get(file, (None,))[0] != status.st_mtime_ns:
                        task = asyncio.create_task(self._background.run("columns", file))
                        self._columns[file] = status.st_mtime_ns, task
                    tasks[file] = self._columns[file][1]
        return tasks
