"""The text being compiled, and the errors and warnings found in it."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator
from copy import copy
from itertools import accumulate
from typing import Any, Literal, TypeAlias
from unicodedata import normalize

from lark import Token, Tree

from causaldsl.errors import (
    Diagnostic,
    LimitError,
    ModelError,
    Respelling,
    Span,
    did_you_mean,
    suggested_in,
)
from causaldsl.ir.formulas import Node
from causaldsl.ir.indices import series_of
from causaldsl.ir.names import QUOTED, print_name
from causaldsl.limits import current_limits, naming_limit

Syntax: TypeAlias = Token | Tree[Token]
Place: TypeAlias = Syntax | Span | Node
Mends: TypeAlias = Iterable[Respelling] | None

WORD = re.compile(rf'{QUOTED}|[“„”][^"“”\n]*+[“”"]|(?:[\w.]|[^\x00-\x7f\s‐-„←-⩾，；：×])+')
"""A name as it is typed, or a number."""
LINE_BREAK = re.compile("\r\n?|[\x85\u2028\u2029]")
START = Span(1, 1, 2)
_LONGEST_MISSPELLING = 100
_SPELLING_BUDGET = 100_000


class ModelLimitError(ModelError, LimitError):
    """A place in a model that goes past one of the documented limits."""


class Text:
    """The source of a model or query, and the diagnostics found in it so far.

    `content` is in Unicode's form NFC and has one kind of line break. Spans refer to that.
    """

    def __init__(self, content: str, name: str) -> None:
        self.name = name
        self.content = normalize("NFC", LINE_BREAK.sub("\n", content.lstrip("\ufeff")))
        self._lines = self.content.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        self._found: dict[Diagnostic, None] = {}
        self._comparisons_left = _SPELLING_BUDGET
        self._limits = current_limits()
        self.error_count = 0
        self.stopped_at: Span | None = None

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """The errors and warnings so far, as they were found."""
        return tuple(self._found)

    def afresh(self) -> "Text":
        """The same source, with nothing found in it."""
        other = copy(self)
        other._found, other.error_count, other.stopped_at = {}, 0, None
        return other

    def between(self, start: int, end: int) -> Span:
        """The span of two offsets, cut at the end of the first one's line."""
        line = bisect_right(self._starts, start)
        before = self._starts[line - 1] - 1
        return Span(line, start - before, min(end, self._starts[line] - 1) - before)

    def span(self, place: Place) -> Span:
        """Where something was written."""
        if isinstance(place, Span):
            return place
        if isinstance(place, Node):
            return place.span or START
        first, last = _outer_token(place, iter), _outer_token(place, reversed)
        return self.between(first.start_pos or 0, last.end_pos or 0)

    def excerpt(self, syntax: Syntax) -> str:
        """A formula as it was typed. Its tree has no tokens for the brackets that group."""
        start, end = _outer_token(syntax, iter).start_pos, _outer_token(syntax, reversed).end_pos
        typed = self.content[start:end]
        depths = list(accumulate((c == "(") - (c == ")") for c in typed))
        opened = -min(0, *depths)
        return "(" * opened + typed + ")" * (opened + depths[-1])

    def word_at(self, offset: int) -> Span:
        """The name that starts here, with its quotes and without its index."""
        found = WORD.match(self.content, offset)
        return self.between(offset, found.end() if found else offset)

    def written(self, span: Span) -> str:
        """What stands there."""
        return self._lines[span.line - 1][span.column - 1 : span.end - 1]

    def respelling(self, offset: int, word: str) -> Respelling:
        """Another word for the one that starts here."""
        return Respelling(self.word_at(offset), word)

    def error(
        self, place: Place, message: str, hint: str | None = None, mends: Mends = None
    ) -> None:
        """Note an error and carry on. A hint from `suggest` is a mend for the name at the place."""
        self.error_count += 1
        self._note(place, message, hint, "error", mends)

    def warn(
        self, place: Place, message: str, hint: str | None = None, mends: Mends = None
    ) -> None:
        """Note something legal but doubtful."""
        self._note(place, message, hint, "warning", mends)

    def failure(self, place: Place, message: str, hint: str | None = None) -> ModelError:
        """What to raise at an error after which the text cannot be read."""
        self.error(place, message, hint)
        self.stopped_at = self.span(place)
        return self.rejection()

    def rejection(self) -> ModelError:
        """What to raise for the errors so far."""
        return ModelError(self._diagnostics("error"))

    def refusal(self, place: Place, message: str) -> ModelLimitError:
        """What to raise at a limit."""
        self.error(place, message)
        return ModelLimitError(self._diagnostics("error"))

    def check_limit(self, limit: str, size: int, place: Place, message: str) -> None:
        """Refuse a size above that field of `Limits`, whose value takes the place of `{}`."""
        if size > (most := getattr(self._limits, limit)):
            raise self.refusal(place, naming_limit(limit, message.format(f"{most:,}")))

    def finish(self) -> tuple[Diagnostic, ...]:
        """Raise the errors if there are any, and otherwise give the warnings."""
        if self.error_count:
            raise self.rejection()
        return self._diagnostics("warning")

    def suggest(self, word: str, known: Collection[str]) -> str | None:
        """A spelling hint. Each one reads all known words, so a text gets a limited number."""
        if self._comparisons_left < 0 or len(word) > _LONGEST_MISSPELLING:
            return None
        self._comparisons_left -= len(known)
        return did_you_mean(word, known)

    def _note(
        self,
        place: Place,
        message: str,
        hint: str | None,
        severity: Literal["error", "warning"],
        mends: Mends,
    ) -> None:
        span = self.span(place)
        line = self._lines[span.line - 1]
        if mends is None and (word := suggested_in(hint)):
            offset = self._starts[span.line - 1] + span.column - 1
            mends = [self.respelling(offset, print_name(series_of(word)))]
        found = Diagnostic(message, self.name, span, line, hint, severity, tuple(mends or ()))
        self._found[found] = None

    def _diagnostics(self, severity: str) -> tuple[Diagnostic, ...]:
        found = (each for each in self._found if each.severity == severity)
        return in_reading_order(found)


def in_reading_order(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    """By line and column."""
    return tuple(sorted(diagnostics, key=lambda each: (each.span.line, each.span.column)))


def _outer_token(syntax: Syntax, order: Callable[[list[Any]], Iterator[Any]]) -> Token:
    """The first token of a tree, when each list of children is taken in that order."""
    if isinstance(syntax, Token):
        return syntax
    waiting = [order(syntax.children)]
    while True:  # A part such as `{}` has no token.
        for child in waiting[-1]:
            if isinstance(child, Token):
                return child
            if child is not None:
                waiting.append(order(child.children))
                break
        else:
            waiting.pop()


def joined(first: Span | None, last: Span | None) -> Span | None:
    """From the start of one span to the end of another, or the first if they are lines apart."""
    if first and last and first.line == last.line:
        return Span(first.line, first.column, last.end)
    return first
