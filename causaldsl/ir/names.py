"""Names as they are written: bare where that is safe, otherwise in quotes."""

import re
from collections.abc import Iterable
from unicodedata import is_normalized

from causaldsl.errors import first_few

STATEMENT_WORDS = (
    *("latent", "observed", "selection", "binary", "discrete", "ordinal", "continuous", "show"),
    *("graph", "param", "covariance", "monotone", "intervention", "domain", "data", "query"),
    *("tiers", "forbid", "constraint", "missing", "group", "time", "event", "repeated"),
)
QUOTED = r'"(?:[^"\\\n]|\\.)*+"'
"""The pattern of a name in quotes."""
_MOST_LISTED = 12
# Saved results spell variables with these names without quotes, and they read back as they are.
_BARE = {"missing", "group", "time", "event", "repeated"}
_KEYWORDS = frozenset((*STATEMENT_WORDS, "if", "then", "else", "and", "or", "not")) - _BARE

# Any other backslash is itself, so that "\nu" and "data\trial.csv" mean what they seem to.
_ESCAPE = re.compile(r'\\(["\\])|\\u\{((?:10|[0-9a-fA-F])?[0-9a-fA-F]{1,4})\}')


def read_name(written: str) -> str:
    """The name that a bare or quoted word stands for."""
    return _ESCAPE.sub(_unescape, written[1:-1]) if written[0] == '"' else str(written)


def _unescape(escape: re.Match[str]) -> str:
    if escape[1]:
        return escape[1]
    code = int(escape[2], 16)
    return escape[0] if 0xD800 <= code <= 0xDFFF else chr(code)


def print_name(name: str) -> str:
    """The name as .scm text, in quotes if it needs them."""
    bare = name[:1].isidentifier() and name.replace(".", "_").isidentifier()
    return name if bare and name not in _KEYWORDS and is_normalized("NFC", name) else quote(name)


def quote(name: str) -> str:
    """Any string in double quotes, such that reading it gives the same code points."""
    written = name.replace("\\", "\\\\").replace('"', '\\"')
    written = "".join(c if c.isprintable() else _code_point(c) for c in written)
    if not is_normalized("NFC", written):
        written = "".join(c if c.isascii() else _code_point(c) for c in written)
    return f'"{written}"'


def _code_point(character: str) -> str:
    return f"\\u{{{ord(character):x}}}"


def shown(name: str | float) -> str:
    """A name or a value as a message cites it."""
    if not isinstance(name, str):
        return str(name)
    short = name if len(name) <= 60 else f"{name[:59]}…"
    return f"'{short}'" if short.isprintable() else quote(short)


def listing(values: Iterable[str | float]) -> str:
    """The first few names or levels, and how many more there are, for a message."""
    return first_few(values, _MOST_LISTED, shown)
