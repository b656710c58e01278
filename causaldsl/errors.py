"""The exception family, and the source positions that errors point at."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal, TypeVar
from unicodedata import combining, east_asian_width

_EXCERPT_WIDTH = 100
_Item = TypeVar("_Item")


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of one line of source. Both count from 1, and `end` is past the last column."""

    line: int
    column: int
    end: int


@dataclass(frozen=True, slots=True)
class Respelling:
    """A mend for a misspelling: this `text` in place of what stands at `span`."""

    span: Span
    text: str


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One thing that is wrong or doubtful in a file, with the line that it is on.

    Attributes
    ----------
    message, hint
        What is wrong, and what might mend it.
    file, span, line_text
        Where it is, and the text of that line.
    severity
        "error" or "warning".
    respellings
        The mends to choose from, if a word looks misspelt.
    """

    message: str
    file: str
    span: Span
    line_text: str
    hint: str | None = None
    severity: Literal["error", "warning"] = "error"
    respellings: tuple[Respelling, ...] = ()

    def __str__(self) -> str:
        place = f"{self.file}:{self.span.line}:{self.span.column}"
        lines = [f"{place}: {self.severity}: {self.message}", *self._excerpt()]
        return "\n".join(lines + ([f"  hint: {self.hint}"] if self.hint else []))

    def to_dict(self) -> dict[str, object]:
        """The diagnostic as JSON data."""
        return {
            "severity": self.severity,
            "file": self.file,
            "line": self.span.line,
            "column": self.span.column,
            "end": self.span.end,
            "message": self.message,
            "hint": self.hint,
        }

    def _excerpt(self) -> list[str]:
        start = self.span.column - 1
        left = 0 if start < _EXCERPT_WIDTH - 20 else start - _EXCERPT_WIDTH // 2
        right = left + _EXCERPT_WIDTH
        opening = "…" if left > 0 else ""
        closing = "…" if right < len(self.line_text) else ""
        # Control characters would move the cursor, and the marker with it.
        shown = printable(self.line_text[left:right])
        indent = _width(opening + shown[: start - left])
        marker = "^" * max(1, _width(shown[start - left : self.span.end - 1 - left]))
        return [f"    {opening}{shown}{closing}".rstrip(), f"    {' ' * indent}{marker}"]


def _width(text: str) -> int:
    """The columns that the text takes in a terminal."""
    return sum(2 if east_asian_width(c) in "WF" else 1 for c in text if not combining(c))


class CausalDslError(Exception):
    """Bad input of any kind. The message names the cause."""


class ModelError(CausalDslError):
    """A model or query text with errors; `diagnostics` holds every one."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class FileError(CausalDslError):
    """A file that cannot be read or written."""


class DataError(CausalDslError):
    """A table that cannot be used as it is."""


class OverlapError(DataError):
    """An estimate that needs values far from all of the rows."""


class UsageError(CausalDslError):
    """An argument or option that does not fit the function, or the model given with it."""


class LimitError(CausalDslError):
    """Input past one of the documented limits."""


class ProofError(CausalDslError):
    """A derivation that does not hold."""


class CausalDslWarning(UserWarning):
    """Input that is legal but probably not what was meant."""


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """A hint that names the known word closest to `word`, if any is close."""
    folded = {name.casefold(): name for name in sorted(known)}
    close = get_close_matches(word.casefold(), folded, n=1)
    return f"did you mean '{folded[close[0]]}'?" if close else None


def suggested_in(hint: str | None) -> str | None:
    """The word that a hint of `did_you_mean` names."""
    opening, ending = "did you mean '", "'?"
    is_one = hint is not None and hint.startswith(opening) and hint.endswith(ending)
    return hint[len(opening) : -len(ending)] if hint and is_one else None


def unknown(what: str, word: str, known: Iterable[str]) -> UsageError:
    """The error for an argument that is not among the known choices."""
    choices = list(known)
    listing = f"choose from {', '.join(choices)}" if 0 < len(choices) <= 20 else None
    hint = did_you_mean(word, choices) or listing
    return UsageError(f"unknown {what} '{word}'" + (f"; {hint}" if hint else ""))


def first_few(items: Iterable[_Item], most: int, show: Callable[[_Item], str] = str) -> str:
    """The first `most` items as `show` writes them, and how many more there are."""
    every = list(items)
    listed, rest = ", ".join(map(show, every[:most])), len(every) - most
    return f"{listed} and {rest:,} more" if rest > 0 else listed


def printable(text: str) -> str:
    """The text on one line, without the characters that a terminal, XML and TeX cannot hold."""
    return "".join(c if c.isprintable() else " " for c in text)
