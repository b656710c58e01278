"""The parser's complaints, put in the user's words."""

import re

from lark import UnexpectedInput, UnexpectedToken

from causaldsl.errors import did_you_mean, suggested_in
from causaldsl.ir.names import STATEMENT_WORDS, shown
from causaldsl.language.text import Text

_WORD = re.compile(r'"[^"\n]*"|[\w.]+|[-<>=!&|:*/]+|.', re.DOTALL)
_ONLY_IN_A_HEAD = re.compile(r":=|[~≔→←↔]|-?>|<-")
_CONTEXT = 200
_WANTED = {
    "NAME": "a name",
    "NUMBER": "a number",
    "LINK": "an arrow",
    "DEFINES": "':='",
    "TIMES": "an operator",
    "COMMA": "','",
    "EQUAL": "'='",
    "LESSTHAN": "'<'",
    "CLOSE_ROUND": "')'",
    "CLOSE_SQUARE": "']'",
    "RBRACE": "'}'",
    **{f"_{word.upper()}": f"'{word}'" for word in ("then", "else", "as", "at", "differs", "in")},
    "WAVES": "the waves",
    "_BY": "'by'",
    "_FROM": "'from'",
    "_END": "the end of the statement",
}
# Each pattern sees the line around the error, with a NUL at the place. The first match wins.
_HINTS = (
    (r"^\s*(dag|pdag|mag|pag|(di)?graph)\b[^{]*\0\{", "write the edges alone, one a line: a -> b"),
    (r"\0(//|/\*)|^\s*\0%", "a comment starts with #"),
    (r"^\s*time\s+\w", "write time t in 1..3 for waves, or time t for a stationary process"),
    (r"\w\0\[(\d+|t\s*([-+]\s*\d+)?|\*)\]", "an index needs the line time t, or time t in 1..3"),
    (r"^\s*[PE]\s*\0[(\[]", "start the line with 'query', or with 'data'"),
    (r"^\s*(\{[\w, ]*|(?=\0\d))\0[\w, ]*:", "a table opens its braces on the line of table(…)"),
    (r"^\s*covariance\b", "write covariance a, b = 0.3"),
    (r"^\s*param\b.*\0:=", "define a param with '=': param ab = a*b"),
    (r"^\s*[^\s:]+\s*\0==|^\s*\w+\s*=\0=", "to tie params together, write constraint a == b"),
    (r"^\s*show\b", 'write show x as "symbol" at (0, 1)'),
    (r"^\s*group\s+[\w\"{]", "write group L {age, sex}"),
    (r"\busing\b", "write using clusters = village, adjust = {age, sex}"),
    (r"^\s*domain\b", "write domain lab differs age, diet"),
    (r"^\s*missing\s+[\w\"]", "write missing income by answered"),
    (r"^\s*tiers\b", "write tiers age, sex < smoking < cancer"),
    (r"^\s*data\b.*\0in\b", "'in' goes before 'from'"),
    (r"\bfrom\s+[^\s\"]*\0", 'a file name goes in double quotes: from "census.csv"'),
    (r"^\s*query\s+\S+\s*\0:=", "name a query with a colon: query ate: E[…]"),
    (r"\bdo\s+\0", "write do(x)"),
    (r"^\s*\0([-+*/|<>]|(else|then|and|or)\b)", "to run on, end the line above with the operator"),
    (r"\bif\b.*\0$", "to spread an 'if' over lines, put it in brackets"),
    (r"\|[^()]*\0\|(?!\|)", "there is one bar; part the conditions behind it with commas"),
    (r"\0(&|\|\||!(?!=))|\|\0\|", "write 'and', 'or' and 'not' as words"),
    (r"(:=|~).*(-\0>|\0→)", "an arrow needs a statement of its own"),
    (r"[-=<]\s*\0-*>|\0(- >|< -|-\s|>)|<-\0-", "the arrows are ->, <- and <->"),
    (r"[<>=].*\0[<>]", "join two comparisons with 'and': 1 < y and y < 3"),
    (r"(:=|~|query).*\w\s*\0if\b", "write if c then a else b"),
    (r"(:=|~|query).*\0if\b", "put this 'if' in brackets"),
    (r"(:=|~|query).*(\b[0-9.]+|\))\s*\0[\w(]", "to multiply, write *"),
    (r"(:=|~).*\b\d+\0,\d", "the decimal mark is a point: 0.5"),
    (r"\w\0[-/%$@?]\w|(^|[>,]|^\w+\s)\s*\0\d", "such a name goes in double quotes"),
    (r"\w\s+\0\w", 'part names with commas; a name with spaces goes in quotes: "blood pressure"'),
)


def place_of(error: UnexpectedInput, plain: str) -> int:
    """The offset at which the parser stopped."""
    has_ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
    return len(plain.rstrip()) if has_ended else error.pos_in_stream or 0


def explain(text: Text, plain: str, start: int, accepted: set[str]) -> None:
    """Report what is wrong at this offset and, if it is a known slip, give a hint."""
    ended = start >= len(plain.rstrip())
    word = _WORD.match(plain, start)
    found = "" if ended or word is None or word[0] == "\n" else word[0]
    where = f"found {shown(found)}" if found else f"the {'text' if ended else 'line'} ends"
    hint, before = _hint(text, plain, start), plain[:start].rstrip()
    keyword = suggested_in(hint)
    text.error(
        text.between(start, start + len(found)),
        f"expected {_wanted(accepted)}, but {where}",
        hint,
        [text.respelling(max(map(before.rfind, " \t\n;")) + 1, keyword)] if keyword else [],
    )


def _wanted(accepted: set[str]) -> str:
    if "ROLE" in accepted:
        return "a statement, such as a -> b"
    if "_END" in accepted and "TIMES" in accepted:
        accepted -= {"_IN", "_FROM"}
    words = [word for terminal, word in _WANTED.items() if terminal in accepted]
    words = words or ["'{'" if "LBRACE" in accepted else "'('"]
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _hint(text: Text, plain: str, start: int) -> str | None:
    line_start = text.content.rfind("\n", 0, start) + 1
    before = plain[max(line_start, start - _CONTEXT) : start].rpartition(";")[2]
    after = plain[start : start + _CONTEXT].partition("\n")[0]
    first = before.strip()
    if first in STATEMENT_WORDS or _ONLY_IN_A_HEAD.match(after):
        above = plain[:line_start].rstrip()
        if above.endswith((",", "=", "~", *"-+*/^<>→←↔")):
            return f"the line above ends with '{above.split()[-1][-3:]}', so it runs on into this"
    if first in STATEMENT_WORDS:
        return f"'{first}' needs a space and then what it is about"
    if first.isidentifier() and re.match(r"\w", after):
        if first in ("hidden", "unobserved", "unmeasured"):
            return "did you mean 'latent'?"
        if keyword := did_you_mean(first, STATEMENT_WORDS):
            return keyword
    marked = f"{before}\0{after}"
    return next((hint for pattern, hint in _HINTS if re.search(pattern, marked)), None)
