"""Where a command's result goes, and in which format."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO, Protocol

import typer

from causaldsl.cli.inputs import STANDARD_STREAM, unchecked
from causaldsl.display import OutputFormat
from causaldsl.errors import FileError, UsageError, unknown
from causaldsl.files import STANDARD_INPUT, STANDARD_OUTPUT, File, check_destination, replacing
from causaldsl.formats.registry import split_format
from causaldsl.reporting.writers.json import as_json

FORMAT_OF_SUFFIX = {
    ".csv": "csv",
    ".parquet": "parquet",
    ".json": "json",
    ".scm": "scm",
    ".tex": "latex",
    ".txt": "text",
    ".html": "html",
    ".md": "markdown",
    ".typ": "typst",
    ".svg": "svg",
}
_READER_GONE = 141  # What a shell reports for a program that SIGPIPE ended.

Format = Annotated[
    str | None, typer.Option("--format", help="The output format; json always works.")
]
OutputFile = Annotated[
    str | None, typer.Option("-o", "--output", help="Write here. The extension sets the format.")
]


class Result(Protocol):
    """Anything that a command can print."""

    def render(self, style: OutputFormat) -> str:
        """The result in one format."""

    def to_dict(self) -> dict[str, object]:
        """The result as JSON data."""


class Output:
    """A destination that is checked before the work starts, so that no result is lost.

    It is never one of `inputs`, nor any model or table that the command reads or a model names.
    """

    def __init__(
        self,
        file: str | None,
        style: str | None,
        styles: Sequence[str],
        inputs: Sequence[str | None],
    ) -> None:
        self.path = None if file in (None, STANDARD_STREAM) else Path(str(file))
        offered = list(dict.fromkeys([*styles, "json"]))
        self.style = style.lower() if style else self._implied_style(offered)
        if self.style not in offered:
            raise unknown("format", self.style, offered)
        files = [split_format(name)[1] for name in inputs if name]
        self._inputs: list[File] = [STANDARD_INPUT if f == STANDARD_STREAM else f for f in files]
        check_destination(self.path or STANDARD_OUTPUT, self._inputs)

    def _implied_style(self, offered: Sequence[str]) -> str:
        suffix = self.path.suffix.lower() if self.path else ""
        style = FORMAT_OF_SUFFIX.get(suffix) if suffix else offered[0]
        if style is None or style not in offered:
            choices = ", ".join(offered)
            raise UsageError(f"cannot write a {suffix} file; give --format with one of {choices}")
        return style

    def show(self, result: Result) -> None:
        """Write one result."""
        self.write(result.render(unchecked(self.style)))

    def show_each(self, results: Sequence[Result]) -> None:
        """Write a list of results."""
        if self.style == "json":
            self.write(as_json([result.to_dict() for result in results]))
        else:
            self.write("\n".join(result.render(unchecked(self.style)) for result in results))

    def write(self, text: str) -> None:
        """Write text; a file is replaced whole or not at all. A terminal gets lines that fit."""
        if self.path is None and self.style in ("text", "scm") and os.isatty(STANDARD_OUTPUT):
            from causaldsl.reporting.writers.text import folded

            text = folded(text, shutil.get_terminal_size().columns, is_scm=self.style == "scm")
        with self.stream() as file:
            file.write(text.encode(errors="backslashreplace"))

    @contextmanager
    def stream(self) -> Iterator[BinaryIO]:
        """Where to write bytes piece by piece; a file is replaced whole or not at all."""
        if self.path:
            with replacing(self.path, self._inputs) as file:
                yield file
            return
        try:
            # A stream of its own, so that nothing is left to fail at exit.
            with open(STANDARD_OUTPUT, "wb", closefd=False) as file:
                yield file
        except BrokenPipeError:
            raise typer.Exit(_READER_GONE) from None
        except OSError as error:
            raise FileError(f"cannot write to standard output: {error.strerror}") from None


def make_folder(folder: Path) -> None:
    """Make the folder and those above it, unless they are there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"cannot make the folder {folder}: {error.strerror}") from None
