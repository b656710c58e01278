"""What the page shows, kept up to date as the model and its data are saved."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from anyio import BrokenWorkerProcess
from watchfiles import awatch

from causaldsl.api.models import files_of
from causaldsl.errors import CausalDslError
from causaldsl.files import split_sheet
from causaldsl.ir.model import Model
from causaldsl.runtime.background import Background
from causaldsl.watch.board import Board, Choice, View
from causaldsl.watch.jobs import Written

_Result = TypeVar("_Result")
_QUIET_MS, _LOOK_MS = 30, 1_000


class LiveReport:
    """The last good model's board and report, and the `error` of the newest text, if it has one.

    `version` rises at every change. The report `is_stale` while it is not that of the newest text.
    """

    def __init__(self, read: Callable[[], Model], files: Iterable[Path], options: dict[str, Any]):
        self._read, self._options = read, options
        self._given = self._files = list(files)
        self._seen = self._stamps()
        self._board: Board | None = None
        self._thread = ThreadPoolExecutor(1)  # Graphviz takes one call at a time.
        self._background, self._changed = Background("watch.jobs"), asyncio.Event()
        self.version, self.error, self.is_stale, self.is_over = 0, "", True, False
        self.report, self.model_warnings = Written(), tuple[str, ...]()

    async def follow(self) -> None:
        """Refresh whenever a file differs, until this is cancelled."""
        work = await self._refresh()
        try:
            while True:
                folders = self._folders()
                # Folders are watched, as editors save by renaming. The regular look serves drives
                # that send no events, and saves that fall between two watches.
                async for _ in awatch(
                    *folders,
                    watch_filter=None,
                    recursive=False,
                    step=_QUIET_MS,
                    rust_timeout=_LOOK_MS,
                    yield_on_timeout=True,
                    ignore_permission_denied=True,
                ):
                    if self._stamps() != self._seen:
                        work.cancel()
                        work = await self._refresh()
                    if self._folders() != folders:
                        break
        finally:
            work.cancel()

    async def changed_since(self, version: int) -> None:
        """Wait until there is another version, or the end."""
        while self.version == version and not self.is_over:
            await self._changed.wait()

    def end(self) -> None:
        """Release all who wait."""
        self.is_over = True
        self._announce()

    async def view(self, choice: Choice) -> View | None:
        """The board, unless no text has been good yet."""
        board = self._board
        return await self._aside(lambda: board.view(choice)) if board else None

    def _paths(self) -> list[Path]:
        return [Path(split_sheet(file)[0]) for file in self._files]

    def _folders(self) -> set[Path]:
        return {folder for path in self._paths() if (folder := path.resolve().parent).is_dir()}

    def _stamps(self) -> dict[Path, tuple[int, ...]]:
        stamps = dict.fromkeys(self._paths(), tuple[int, ...]())
        for path in stamps:
            with suppress(OSError):
                status = path.stat()
                stamps[path] = status.st_mtime_ns, status.st_size, status.st_ino
        return stamps

    async def _aside(self, work: Callable[[], _Result]) -> _Result:
        return await asyncio.wrap_future(self._thread.submit(work))

    async def _refresh(self) -> "asyncio.Future[None]":
        """Show the error or the new diagram, and start on the report."""
        self._background.warm_up()
        self.is_stale, self._seen = True, self._stamps()
        try:
            model = await self._aside(self._read)
        except CausalDslError as error:
            self.error = str(error)
            self._announce()
            return asyncio.Future()
        work = asyncio.create_task(self._write(model))
        self._files = [*self._given, *files_of(model)]
        self._seen = {path: self._seen.get(path, own) for path, own in self._stamps().items()}
        self._board = await self._aside(lambda: Board(model))
        self.error, self.model_warnings = "", tuple(map(str, model.warnings))
        self._announce()
        return work

    async def _write(self, model: Model) -> None:
        try:
            self.report = await self._background.run("written", model, self._options)
        except (BrokenWorkerProcess, MemoryError):
            self.report = Written(error="the report was stopped, perhaps for lack of memory")
        except Exception as fault:  # Or the page would wait for ever.
            self.report = Written(error=f"the report failed: {fault!r}")
        self.is_stale = False
        self._announce()

    def _announce(self) -> None:
        self.version += 1
        self._changed.set()
        self._changed = asyncio.Event()
