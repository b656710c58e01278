"""The pass before the parser: it blanks comments, matches brackets and makes characters plain.

It replaces every character by exactly one, so offsets into its result fit the original.
"""

import re
from typing import NamedTuple
from unicodedata import category
from unicodedata import name as unicode_name

from causaldsl.ir.names import QUOTED
from causaldsl.language.text import Text
from causaldsl.limits import current_limits, naming_limit

_ILLEGAL = "\x01"
_PIECE = re.compile(
    rf"""(?P<quoted>{QUOTED})
      | (?P<curly>[“„”][^"“”\n]*+[“”"])
      | (?P<comment>\#.*)
      | (?P<opening>[(\[{{])
      | (?P<closing>[)\]}}])
      | (?P<newline>\n)
      | (?P<character>[^\t !#-&(-~])""",
    re.VERBOSE,
)
_CLOSER = {"(": ")", "[": "]", "{": "}"}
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


class Fault(NamedTuple):
    """What is wrong with a character, and what might mend it."""

    message: str
    hint: str | None = None


class PlainText(NamedTuple):
    """The text as the grammar expects it, in which the brackets match.

    At the offset of each of the `faults` stands a character that the grammar never takes.
    """

    plain: str
    faults: dict[int, Fault]


def layout_of(text: Text) -> PlainText:
    """The faults are in the order in which they are best reported."""
    faults: dict[int, Fault] = {}
    plain = _plain(text, faults)
    # Which line breaks are inside brackets shows only when the stray brackets are known.
    return PlainText(_plain(text, faults) if faults else plain, faults)


def _plain(text: Text, faults: dict[int, Fault]) -> str:
    opened: list[re.Match[str]] = []
    deepest = current_limits().bracket_depth

    def replace(piece: re.Match[str]) -> str:
        found = piece[0]
        match piece.lastgroup:
            case _ if piece.start() in faults:
                return _ILLEGAL
            case "newline" if opened and opened[-1][0] != "{":
                return " "
            case "comment":
                return " " * len(found)
            case "quoted" | "curly":
                return f'"{found[1:-1].translate(_NO_BREAK_SPACES)}"'
            case "character":
                return _plain_character(piece, faults)
            case "opening":
                opened.append(piece)
                if len(opened) > deepest:
                    message = f"brackets are nested more than {deepest} deep"
                    place = text.between(*piece.span())
                    raise text.refusal(place, naming_limit("bracket_depth", message))
            case "closing":
                _close(text, opened, piece, faults)
        return found

    plain = _PIECE.sub(replace, text.content)
    faults |= map(_never_closed, reversed(opened))
    return plain


def _never_closed(opening: re.Match[str]) -> tuple[int, Fault]:
    bracket = opening[0]
    fault = Fault(f"this '{bracket}' is never closed", f"add a '{_CLOSER[bracket]}'")
    return opening.start(), fault


def _close(
    text: Text, opened: list[re.Match[str]], closing: re.Match[str], faults: dict[int, Fault]
) -> None:
    if not opened:
        faults[closing.start()] = Fault(f"this '{closing[0]}' closes nothing")
        return
    if _CLOSER[(opening := opened.pop())[0]] == closing[0]:
        return
    if closing[0] == "}" and opened and opened[-1][0] == "{":  # The block still ends here.
        opened.pop()
    else:
        start = text.between(*opening.span())
        faults[closing.start()] = Fault(
            f"'{closing[0]}' cannot close the '{opening[0]}' "
            f"at line {start.line}, column {start.column}",
            f"that one needs a '{_CLOSER[opening[0]]}'",
        )
    faults |= [_never_closed(opening)]


def _plain_character(piece: re.Match[str], faults: dict[int, Fault]) -> str:
    character = piece[0]
    if character in _PLAIN:
        return _PLAIN[character]
    if character.isspace():
        return " "
    if f"a{character}".isidentifier():
        return character
    label = f"U+{ord(character):04X} {unicode_name(character, '').lower()}".strip()
    if character in _ADVICE:
        fault = Fault(*_ADVICE[character])
    elif category(character).startswith("C"):
        fault = Fault(f"there is an invisible character here ({label})", "delete it")
    else:
        hint = "a name that holds it goes in double quotes"
        fault = Fault(f"'{character}' ({label}) has no meaning in a model", hint)
    faults[piece.start()] = fault
    return _ILLEGAL
