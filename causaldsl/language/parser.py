"""Text to syntax trees. After a statement that cannot be read, reading goes on with the next."""

import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from lark import Lark, Token, Tree, UnexpectedInput
from platformdirs import user_cache_dir

from causaldsl.grammar import FOLDER
from causaldsl.ir.names import QUOTED
from causaldsl.language.layout import Fault, layout_of
from causaldsl.language.syntax_errors import explain, place_of
from causaldsl.language.text import Text

_TIME = re.compile(r"(?:^|[;\n])[ \t]*time[ \t]+(\w+)[ \t]*(?:in\b|[;\n]|$)")
_BOUNDARY = re.compile(rf"{QUOTED}|[{{}};\n]")
_CONTENT = re.compile(r"[^\s;]|\Z")
INDEX_OPEN, INDEX_CLOSE = "\x02", "\x03"
_BRACKETS = str.maketrans(INDEX_OPEN + INDEX_CLOSE, "[]")
_DEPTH = {"{": 1, "}": -1}
MOST_UNREAD = 50
"""After so many statements that cannot be read, the text is taken to be no model."""


class Statements(NamedTuple):
    """The trees of those that were `read`, and the text of the others."""

    read: list[Tree[Token]]
    unread: list[str]


def query_syntax(text: Text, *, has_time: bool) -> Tree[Token]:
    """The tree of one query, or a ModelError for the first place that cannot be read."""
    plain, faults = layout_of(text)
    for offset, fault in faults.items():
        raise text.failure(text.between(offset, offset + 1), *fault)
    plain = _with_marked_indices(plain, "t") if has_time else plain
    try:
        return _parser().parse(plain, start="query_text")
    except UnexpectedInput as error:
        accepted = error.interactive_parser.accepts()  # type: ignore[no-untyped-call]
        _report(text, plain, place_of(error, plain), accepted)
        raise text.rejection() from None


def model_syntax(text: Text) -> Statements:
    """A model's statements. The text gets one error for each that cannot be read."""
    plain, faults = layout_of(text)
    if stated := _TIME.search(re.sub(QUOTED, '""', plain)):
        plain = _with_marked_indices(plain, stated[1])
    found, start, head, is_aftermath = Statements([], []), 0, 0, False
    while len(found.unread) < MOST_UNREAD:
        # Blanks in place of what has been read keep the offsets true.
        rest = plain[start:].rjust(len(plain))
        if isinstance(outcome := _read(rest), Tree):
            return Statements(found.read + parts(outcome), found.unread)
        found.read.extend(outcome.before)
        first = _next_content(rest, outcome.start)
        breaks, end = _breaks(plain, first, outcome.offset)
        if outcome.before or not is_aftermath:
            head = first
            _report_statement(text, plain, range(first, end), faults, outcome)
        # A line that an unfinished one ran on into may be a statement of its own.
        start = breaks[-1] if breaks else end
        found.unread.append(text.content[first:start])
        is_aftermath = bool(breaks) or _runs_on(text, head, _next_content(plain, start))
    text.error(text.between(start, start), "there are too many errors to read on")
    return Statements(found.read, [*found.unread, text.content[start:]])


class _Stop(NamedTuple):
    """The `offset` of a syntax error, the `start` of its statement, and what could stand there.

    The statements `before` it have been read.
    """

    offset: int
    start: int
    accepted: set[str]
    before: list[Tree[Token]]


def _read(plain: str) -> Tree[Token] | _Stop:
    run = _parser().parse_interactive(plain, start="model")
    ends, depth, token = [0], 0, None
    try:
        for token in run.iter_parse():
            depth += _DEPTH.get(token, 0)
            if token.type == "_END" and not depth:
                ends.append(token.end_pos or 0)
        tree: Tree[Token] = run.feed_eof(token)  # type: ignore[no-untyped-call]
    except UnexpectedInput as error:
        offset, before = place_of(error, plain), _finished(run.parser_state.value_stack)
        accepted = run.accepts()  # type: ignore[no-untyped-call]
        return _Stop(offset, max(end for end in ends if end <= offset), accepted, before)
    return tree


def _finished(stack: list[Any]) -> list[Tree[Token]]:
    """The statements on the parser's stack: its list of them, and one whose end has just come."""
    found = []
    for place, item in enumerate(stack, 1):
        rule = item.data if isinstance(item, Tree) else ""
        if rule.startswith("__model") or (rule == "_statement" and place < len(stack)):
            found += item.children
    return found


def _next_content(plain: str, offset: int) -> int:
    found = _CONTENT.search(plain, offset)
    assert found
    return found.start()


def _breaks(plain: str, first: int, error: int) -> tuple[list[int], int]:
    """The statement's line breaks outside braces before the error, and the end after it."""
    depth, breaks = 0, list[int]()
    for piece in _BOUNDARY.finditer(plain, first):
        depth += _DEPTH.get(piece[0], 0)
        if piece[0] in ";\n" and not depth:
            if piece.start() >= error:
                return breaks, piece.end()
            breaks.append(piece.end())
    return breaks, len(plain)


def _runs_on(text: Text, first: int, following: int) -> bool:
    """Whether what follows is indented under the statement, or closes a bracket of it."""
    own, other = text.between(first, first), text.between(following, following)
    is_indented = other.line > own.line and other.column > own.column
    return is_indented or text.content.startswith((")", "]", "}"), following)


def _report_statement(
    text: Text, plain: str, extent: range, faults: dict[int, Fault], stop: _Stop
) -> None:
    if (offset := next((each for each in faults if each in extent), None)) is not None:
        text.error(text.between(offset, offset + 1), *faults[offset])
    else:
        _report(text, plain, stop.offset, stop.accepted)


def _report(text: Text, plain: str, offset: int, accepted: set[str]) -> None:
    explain(text, plain.translate(_BRACKETS), offset, accepted)


def _parser() -> Lark:
    return parser_of("scm", "model", "query_text")


def _with_marked_indices(plain: str, index: str) -> str:
    """The text with other brackets in `y[t-1]` and `a[1..3]`, which are then parts of names."""
    point = rf"\s*(?:\d{{1,9}}|(?:t|{index})(?:\s*[-+]\s*\d{{1,9}})?)\s*"
    pattern = rf'({QUOTED})|(?<=[\w"])\[(\s*\*\s*|{point}(?:\.\.{point})?)\]'
    return re.sub(pattern, lambda found: found[1] or INDEX_OPEN + found[2] + INDEX_CLOSE, plain)


def parts(tree: Tree[Token]) -> list[Any]:
    """A tree's children, whose types the grammar fixes. An absent optional one is None."""
    return tree.children


@cache
def parser_of(language: str, *starts: str) -> Lark:
    """The LALR parser of one of the grammars, with its tables kept between runs."""
    rules = (FOLDER / f"{language}.lark").read_text(encoding="utf-8")
    return Lark(rules, parser="lalr", start=list(starts), cache=_cache_file(language))


def _cache_file(language: str) -> str | Literal[False]:
    """Where lark keeps its tables. It rebuilds a file that is stale, cut short or unwritable."""
    with suppress(OSError, RuntimeError):
        folder = Path(user_cache_dir("causaldsl"))
        # Without a home the path is relative, and the tables are a pickle: never trust that.
        if folder.is_absolute():
            folder.mkdir(parents=True, exist_ok=True)
            return str(folder / f"{language}.{sys.implementation.cache_tag}.lark-tables")
    return False
