"""The one place that writes the user's files. It never overwrites an input.

Readers call `note_input`, and within `one_run` no file that was noted can be written. Files are
compared by identity, so that links, letter case and other spellings of a path make no difference.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, TypeAlias

from causaldsl.errors import FileError, UsageError

File: TypeAlias = str | os.PathLike[str] | int
"""A path, or the descriptor of a standard stream."""

STANDARD_INPUT, STANDARD_OUTPUT = 0, 1
_SHEET = re.compile(r"(.+?\.(?:xls[xmb]?|ods))#(.+)", re.IGNORECASE)


@dataclass
class _Run:
    inputs: list[File] = field(default_factory=list)
    outputs: list[File] = field(default_factory=list)


_RUN: ContextVar[_Run | None] = ContextVar("run", default=None)


@contextmanager
def one_run() -> Iterator[None]:
    """The span of one command or call, in which the inputs are remembered."""
    token = _RUN.set(_RUN.get() or _Run())
    try:
        yield
    finally:
        _RUN.reset(token)


def split_sheet(path: str | os.PathLike[str]) -> tuple[str, str | None]:
    """The file and the sheet that `book.xlsx#name` names. Any other path has no sheet."""
    text = os.fspath(path)
    parts = _SHEET.fullmatch(text)
    return (parts[1], parts[2]) if parts else (text, None)


def note_input(*files: File) -> None:
    """Protect these for the rest of the run. If one is to be written later, refuse now."""
    if run := _RUN.get():
        for output in run.outputs:
            _refuse_inputs(output, files)
        run.inputs += (file for file in files if file not in run.inputs)


def noted_inputs() -> tuple[File, ...]:
    """The run's inputs so far, for a result that can write a file later and from elsewhere."""
    inputs = (_RUN.get() or _Run()).inputs
    return tuple(file if isinstance(file, int) else Path(file).absolute() for file in inputs)


def check_destination(file: Path | int, inputs: Iterable[File] = ()) -> None:
    """Refuse before the work starts what could not be written after it."""
    if isinstance(file, Path):
        try:
            if file.is_dir():
                raise FileError(f"cannot write {file}: it is a folder")
            if not file.parent.is_dir():
                raise FileError(f"cannot write {file}: there is no folder {file.parent}")
        except OSError as error:
            raise FileError(f"cannot write {file}: {error.strerror}") from None
    run = _RUN.get() or _Run()
    _refuse_inputs(file, [*inputs, *run.inputs])
    if file not in run.outputs:
        run.outputs.append(file)


@contextmanager
def replacing(path: Path, inputs: Iterable[File] = ()) -> Iterator[BinaryIO]:
    """A file to write, which replaces the one at `path` whole or not at all."""
    check_destination(path, inputs)
    try:
        if path.exists() and not path.is_file():  # A pipe or a device.
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        draft = target.with_name(f".causaldsl-{os.urandom(8).hex()}")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None


def appending(path: Path) -> BinaryIO:
    """A file that is open for adding to its end."""
    check_destination(path)
    return path.open("ab")


def _refuse_inputs(output: File, inputs: Iterable[File]) -> None:
    if (identity := _identity(output)) is None:
        return
    for file in inputs:
        spellings: list[File] = [file]
        if not isinstance(file, int):
            spellings.append(os.path.expanduser(split_sheet(file)[0]))  # noqa: PTH111
        if identity in map(_identity, spellings):
            name = "standard output" if isinstance(output, int) else output
            raise UsageError(f"{name} is an input, and is never overwritten; choose another name")


def _identity(file: File) -> tuple[int, int] | None:
    """What all names of a regular file have in common."""
    with suppress(OSError, ValueError):
        status = os.stat(file)  # noqa: PTH116
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None
