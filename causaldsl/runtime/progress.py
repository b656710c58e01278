"""The clock, Ctrl-C and the progress bar of one search."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from rich.progress import Progress

Cut = Literal["time_limit", "interrupt"]
CUT_CAUSES: dict[Cut, str] = {"time_limit": "the time limit", "interrupt": "an interrupt"}
_QUIET_SECONDS = 0.5
_GRACE_NANOSECONDS = 3e8


class ProgressMonitor:
    """A search reports its progress here, and asks between short steps whether to go on.

    `time_limit` is in seconds from now. A `silent` monitor never shows a bar. `stop_when` makes it
    part of a larger run: it counts as interrupted once that returns True.
    """

    def __init__(
        self,
        time_limit: float | None = None,
        *,
        silent: bool = False,
        stop_when: Callable[[], bool] | None = None,
    ) -> None:
        self.time_limit = time_limit
        self._silent, self._stop_when = silent, stop_when
        self.cut: Cut | None = None
        """Why work was left undone, if any was."""
        self.cut_stage = ""
        self._started = time.monotonic()
        self._interrupted = False
        self._grace = 0.0
        self._stage, self._total, self._done = "", 0.0, 0.0
        self._bar: Progress | None = None

    def begin(self, stage: str, total: float) -> None:
        """Start a stage of `total` units of work."""
        self._stage, self._total, self._done = stage, total, 0.0

    def advance(self, amount: float) -> None:
        """Count work as done. A long search shows this on a terminal."""
        if self._silent:
            return
        self._done += amount
        if self._bar is None and self._elapsed() > _QUIET_SECONDS and _on_terminal():
            self._bar = _start_bar()
        if self._bar:
            share = self._done / max(self._total, self._done, 1)
            self._bar.update(self._bar.task_ids[0], description=self._stage, completed=share)

    @property
    def is_showing(self) -> bool:
        """Whether there is a bar, for a stage whose name takes time to make."""
        return self._bar is not None

    def must_stop(self) -> bool:
        """Whether to skip the next step. Once true it stays true, and the search counts as cut."""
        if self._stop_when is not None and self._stop_when():
            self._interrupted = True
        late = self.time_limit is not None and self._elapsed() >= self.time_limit
        if self.cut is None and (late or self._interrupted):
            self.cut = "interrupt" if self._interrupted else "time_limit"
            self.cut_stage = self._stage
        return self.cut is not None

    def why_cut(self) -> str:
        """The opening of a note on a search that was cut."""
        assert self.cut is not None
        return f"the search was cut short by {CUT_CAUSES[self.cut]} ({self.cut_stage})"

    def spares(self, work: float) -> bool:
        """Whether a search that was cut may still do so many nanoseconds' work."""
        if fits := work <= self._grace:
            self._grace -= work
        return fits

    @contextmanager
    def finishing(self) -> Iterator[None]:
        """Allow a search that is already cut a moment for tests that its result needs."""
        self._grace = _GRACE_NANOSECONDS if self.cut else 0.0
        try:
            yield
        finally:
            self._grace = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        """Let a first Ctrl-C cut the search short. A second one raises, as usual."""
        usual = signal.default_int_handler
        ours = threading.current_thread() is threading.main_thread()
        ours = ours and signal.getsignal(signal.SIGINT) is usual

        def interrupt(*_: object) -> None:
            self._interrupted = True
            signal.signal(signal.SIGINT, usual)

        try:
            if ours:
                signal.signal(signal.SIGINT, interrupt)
            with self.showing():
                yield
        finally:
            if ours:
                signal.signal(signal.SIGINT, usual)

    @contextmanager
    def showing(self) -> Iterator[None]:
        """Take the progress bar down afterwards, which gives the terminal its cursor back."""
        try:
            yield
        finally:
            if self._bar:
                self._bar.stop()
                self._bar = None

    def _elapsed(self) -> float:
        return time.monotonic() - self._started


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _start_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=1)
    bar.start()
    return bar
