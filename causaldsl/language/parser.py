"""Text to syntax trees.

A pass before the LALR parser blanks comments, matches brackets and replaces typographic characters.
It replaces every character by exactly one, so offsets into its result fit the original.
"""

import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal
from unicodedata import category
from unicodedata import name as unicode_name

from lark import Lark, Token, Tree, UnexpectedInput
from platformdirs import user_cache_dir

from causaldsl.grammar import FOLDER
from causaldsl.language.syntax_errors import explain
from causaldsl.language.text import Text
from causaldsl.limits import current_limits, naming_limit

_PIECE = re.compile(
    r"""(?P<quoted>"(?:[^"\\\n]|\\.)*+")
      | (?P<curly>[“„”][^"“”\n]*+[“”"])
      | (?P<comment>\#.*)
      | (?P<opening>[(\[{])
      | (?P<closing>[)\]}])
      | (?P<newline>\n)
      | (?P<character>[^\t !#-&(-~])""",
    re.VERBOSE,
)
_QUOTED = re.compile(r'"(?:[^"\\\n]|\\.)*+"')
_TIME = re.compile(r"(?:^|[;\n])[ \t]*time[ \t]+(\w+)[ \t]*(?:in\b|[;\n]|$)")
INDEX_OPEN, INDEX_CLOSE = "\x02", "\x03"
_CLOSER = {"(": ")", "[": "]", "{": "}"}
_BRACKETS = str.maketrans(INDEX_OPEN + INDEX_CLOSE, "[]")
_NO_BREAK_SPACES = str.maketrans("\u00a0\u2007\u202f", "   ")
_PLAIN = {
    **{symbol: symbol for symbol in "→←↔≤≥≠≔"},
    **dict(zip("⟶⟵⟷⩽⩾−‐‑×∗⋅∣∼，；：", "→←↔≤≥---***|~,;:", strict=True)),
}
_ADVICE = {
    **dict.fromkeys('"“„”', ("this quote is never closed", 'a quoted name is "like this"')),
    **dict.fromkeys("'‘’", ("single quotes do not make a name", 'use double quotes: "like this"')),
    **dict.fromkeys(
        "–—",
        (
            "this is a typographic dash, which could stand for '-' or for '--'",
            "type plain hyphens, as in a -> b",
        ),
    ),
}


def syntax_of(
    text: Text, start: Literal["model", "query_text"], *, has_time: bool = False
) -> Tree[Token]:
    """The syntax tree, or a ModelError for the first place that cannot be read."""
    plain = _plain_layout(text)
    stated = _TIME.search(_QUOTED.sub('""', plain)) if start == "model" else None
    if has_time or stated:
        plain = _with_marked_indices(plain, stated[1] if stated else "t")
    try:
        return parser_of("scm", "model", "query_text").parse(plain, start=start)
    except UnexpectedInput as error:
        raise text.failure(*explain(text, plain.translate(_BRACKETS), error)) from None


def _with_marked_indices(plain: str, index: str) -> str:
    """The text with other brackets in `y[t-1]` and `a[1..3]`, which are then parts of names."""
    point = rf"\s*(?:\d{{1,9}}|(?:t|{index})(?:\s*[-+]\s*\d{{1,9}})?)\s*"
    pattern = rf'({_QUOTED.pattern})|(?<=[\w"])\[(\s*\*\s*|{point}(?:\.\.{point})?)\]'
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


def _plain_layout(text: Text) -> str:
    """The text as the grammar expects it. Brackets are known to match afterwards."""
    opened: list[re.Match[str]] = []
    deepest = current_limits().bracket_depth

    def replace(piece: re.Match[str]) -> str:
        found = piece[0]
        match piece.lastgroup:
            case "newline" if opened and opened[-1][0] != "{":
                return " "
            case "comment":
                return " " * len(found)
            case "quoted" | "curly":
                return f'"{found[1:-1].translate(_NO_BREAK_SPACES)}"'
            case "character":
                return _plain_character(text, piece)
            case "opening":
                opened.append(piece)
                if len(opened) > deepest:
                    message = f"brackets are nested more than {deepest} deep"
                    place = text.between(*piece.span())
                    raise text.refusal(place, naming_limit("bracket_depth", message))
            case "closing":
                _close(text, opened, piece)
        return found

    plain = _PIECE.sub(replace, text.content)
    if opened:
        bracket = opened[-1][0]
        place = text.between(*opened[-1].span())
        raise text.failure(
            place, f"this '{bracket}' is never closed", f"add a '{_CLOSER[bracket]}'"
        )
    return plain


def _close(text: Text, opened: list[re.Match[str]], closing: re.Match[str]) -> None:
    if not opened:
        raise text.failure(text.between(*closing.span()), f"this '{closing[0]}' closes nothing")
    opening = opened.pop()
    if _CLOSER[opening[0]] != closing[0]:
        start = text.between(*opening.span())
        raise text.failure(
            text.between(*closing.span()),
            f"'{closing[0]}' cannot close the '{opening[0]}' "
            f"at line {start.line}, column {start.column}",
            f"that one needs a '{_CLOSER[opening[0]]}'",
        )


def _plain_character(text: Text, piece: re.Match[str]) -> str:
    character = piece[0]
    if character in _PLAIN:
        return _PLAIN[character]
    if character.isspace():
        return " "
    if f"a{character}".isidentifier():
        return character
    place = text.between(*piece.span())
    if character in _ADVICE:
        raise text.failure(place, *_ADVICE[character])
    label = f"U+{ord(character):04X} {unicode_name(character, '').lower()}".strip()
    if category(character).startswith("C"):
        raise text.failure(place, f"there is an invisible character here ({label})", "delete it")
    hint = "a name that holds it goes in double quotes"
    raise text.failure(place, f"'{character}' ({label}) has no meaning in a model", hint)
