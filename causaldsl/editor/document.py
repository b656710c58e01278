"""One version of an open file, and the mapping between its spans and the editor's positions.

A span counts the characters of the text in form NFC, whose lines also end at Unicode's separators.
An editor counts the code units of the text as it is, and ends lines at \\r and \\n alone.
"""

import re
from bisect import bisect_left, bisect_right
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from lsprotocol.types import Position, Range
from pygls.uris import to_fs_path
from pygls.workspace import PositionCodec

from causaldsl.errors import Span
from causaldsl.language.analysis import Analysis
from causaldsl.language.symbols import Symbol
from causaldsl.language.text import LINE_BREAK


class _Line(NamedTuple):
    """A line of the compiler's, which begins at `start` in the editor's line `number`."""

    number: int
    start: int
    text: str


class Document:
    """The text of a file at one time, and its analysis."""

    def __init__(self, uri: str, source: str, codec: PositionCodec) -> None:
        self.uri, self.source, self._codec = uri, source, codec
        self.path = Path(path) if (path := to_fs_path(uri)) else None
        self.analysis = Analysis(source, self.path.name if self.path else uri)

    @cached_property
    def _lines(self) -> list[_Line]:
        lines, units = [], self._codec.client_num_units
        for number, whole in enumerate(re.split("\r\n?|\n", self.source)):
            text = whole if number else whole.lstrip("\ufeff")
            start = units(whole[: len(whole) - len(text)])
            for piece in LINE_BREAK.split(text):
                lines.append(_Line(number, start, piece))
                start += units(text[: len(piece) + 1])
                text = text[len(piece) + 1 :]
        return lines

    @cached_property
    def text(self) -> str:
        """The text that spans refer to."""
        return normalize("NFC", "\n".join(line.text for line in self._lines))

    def _offsets(self, line: _Line) -> range | list[int]:
        """The editor's offset of each of the compiler's columns, from 0."""
        if line.text.isascii():
            return range(line.start, line.start + len(line.text) + 1)
        offsets = [line.start]
        # What is composed into one character always follows an ASCII character or stands alone.
        for piece in re.findall(r"[\0-\x7f]?[^\0-\x7f]+|.", line.text):
            units = [*accumulate(map(self._codec.client_num_units, piece), initial=offsets[-1])]
            if normalize("NFC", piece) == piece:
                offsets += units[1:]
                continue
            sizes = [len(normalize("NFC", piece[:k])) for k in range(len(piece) + 1)]
            offsets += (units[bisect_right(sizes, n) - 1] for n in range(1, sizes[-1] + 1))
        return offsets

    def range_of(self, span: Span) -> Range:
        """The editor's range."""
        line = self._lines[span.line - 1]
        offsets = self._offsets(line)
        start, end = (offsets[min(at, len(offsets)) - 1] for at in (span.column, span.end))
        return Range(Position(line.number, start), Position(line.number, max(start, end)))

    def span_at(self, position: Position) -> Span:
        """The empty span of the cursor."""
        place = bisect_right(self._lines, (position.line, position.character), key=lambda a: a[:2])
        offsets = self._offsets(self._lines[(place := max(place, 1)) - 1])
        column = min(bisect_left(offsets, position.character) + 1, len(offsets))
        return Span(place, column, column)

    def line(self, number: int) -> str:
        """The line that a span with this number is in."""
        return normalize("NFC", self._lines[number - 1].text)

    def symbol_at(self, position: Position) -> tuple[Symbol, Span] | None:
        """The symbol that the cursor is in or beside, and that mention of it."""
        at = self.span_at(position)
        mentions = ((each, span) for each in self.analysis.symbols for span in each.mentions)
        return next(
            (m for m in mentions if m[1].line == at.line and m[1].column <= at.column <= m[1].end),
            None,
        )
