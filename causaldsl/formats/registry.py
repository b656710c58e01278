"""The formats by name, and how a file's format is told. Each module loads on first use."""

import re
from pathlib import PurePath
from typing import NamedTuple

from causaldsl.errors import UsageError, unknown


class Format(NamedTuple):
    """Where a format's `read` and `write` are, and how its files are known.

    `opening` is how their text starts, after any comments. No .scm text starts like that.
    """

    module: str
    suffixes: tuple[str, ...] = ()
    opening: str | None = None


CONVENTIONS = ("pcalg-cpdag", "pcalg-pag", "causal-learn", "gcastle")
FORMATS = {
    "dagitty": Format(
        "dagitty",
        (".dagitty",),
        r'(?i:(?:strict\s+)?(?:p?dag|mag|pag))(?:[ \t]+\w+|[ \t]*"[^"\n]*")?\s*\{'
        r'|[^\r\n@{"#]*?[ \t][\dEOAU]++[ \t]++@-?[\d.]+,',
    ),
    "dot": Format(
        "dot",
        (".dot", ".gv"),
        r'(?i:(?:strict\s+)?(?:digraph[\w\s]*(?:".*"\s*)?|graph(?:\s*|[ \t]+(?:\w+|".*") *)))\{',
    ),
    "gml": Format("gml", (".gml",), r'(?:\w++\s*+(?:"[^"]*"|[\d.]+)\s*)*+graph\s*\['),
    "tetrad": Format("tetrad", (), r"(?:[\s\S]*?[\r\n][ \t]*+)?(?i:graph nodes:)"),
    "tetrad-knowledge": Format(
        "tetrad_knowledge",
        (),
        r"(?i:/knowledge|(?:addtemporal|(?:forbid|require)direct)[ \t]*[\r\n]\s*\S+[ \t]+[\w\"])",
    ),
    "lavaan": Format(
        "lavaan",
        (".lav", ".lavaan"),
        r"(?![\s\S]*\n[^#\n]*->)[\w.+ \t]++(?:[=~][ \t]*~|~[\w.+*?/ \t-]++(?:[\r\n;#!]|$)"
        r"|~(?:[\w.+*? \t-]*\+)?[ \t]*(?:start)?\([-\d.(]+[-+*/)])",
    ),
    "bif": Format("bif", (".bif",), r'network(?:[\w\s.-]|"[^"]*")*\{'),
    "hugin": Format("hugin", (".net",), r"(?:%[^\r\n]*+\s*+)*+(?:net|class[ \t]+\w+)\s*\{"),
    "xmlbif": Format("xmlbif", (".xmlbif", ".bifxml"), r"<(?:[?!][\s\S]*?<)?(?i:bif)\b"),
    **dict.fromkeys(CONVENTIONS, Format("matrix")),
}
NAMES = ("scm", *FORMATS)
FORMAT_OF_SUFFIX = {suffix: name for name, each in FORMATS.items() for suffix in each.suffixes}
NAME_THE_CONVENTION = (
    "tools code edges in opposite ways, so an adjacency matrix needs the name of its convention: "
    + ", ".join(CONVENTIONS)
)

COMMENTS = r"(?:[\s\ufeff]|(?:#|//)[^\r\n]*+|/\*[\s\S]*?\*/)*+"
_JSON_OPENING = r'[\s\ufeff\[]*+\{\s*"\w+"\s*:'
_MATRIX_ROW = r"[\r\n][^\r\n#(){}:]*?(?:[,; \t]+-?\d(?:\.0*)?){2}\s*$"


def format_named(name: object) -> str:
    """The name of a format, checked."""
    folded = str(name).lower()
    if folded in ("matrix", "adjacency", "csv", "pcalg"):
        raise UsageError(NAME_THE_CONVENTION)
    if folded not in NAMES:
        raise unknown("format", str(name), NAMES)
    return folded


def split_format(argument: str) -> tuple[str | None, str]:
    """The format and the file of an argument such as `gcastle:found.csv`."""
    prefix, colon, file = argument.partition(":")
    return (prefix, file) if colon and prefix in NAMES else (None, argument)


def format_of(content: str, file: str) -> str:
    """The format that a file's opening or else its extension shows."""
    suffix = PurePath(file).suffix.lower()
    if suffix == ".scm":
        return "scm"
    if suffix == ".dagitty" and re.match(f"{COMMENTS}(?:{FORMATS['dot'].opening})", content):
        return "dagitty"  # It has the headers `digraph` and `graph` too.
    for name, each in FORMATS.items():
        if each.opening and re.match(f"{COMMENTS}(?:{each.opening})", content):
            return name
    if suffix in FORMAT_OF_SUFFIX:
        return FORMAT_OF_SUFFIX[suffix]
    if re.match(_JSON_OPENING, content):
        raise UsageError(
            f"{file} is JSON, not a model; to use a result as a model, save it with -o FILE.scm"
        )
    if suffix in (".csv", ".tsv") or re.search(_MATRIX_ROW, content[-200:]):
        raise UsageError(
            f"{file} is a table, not a model; {NAME_THE_CONVENTION}. Write CONVENTION:FILE in a "
            "command, or give load a format"
        )
    return "scm"
