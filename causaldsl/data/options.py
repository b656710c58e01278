"""The options that say how to read a table. Every function and command with data takes them."""

import io
import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal, TypeAlias, TypedDict, get_args
from unicodedata import normalize

from causaldsl.errors import UsageError, unknown
from causaldsl.ir.model import Kind

Scale: TypeAlias = Literal["continuous", "binary", "discrete", "ordinal"]
Tokens: TypeAlias = str | float | Iterable[str | float]
TokensByColumn: TypeAlias = Mapping[str | None, frozenset[str]]
"""The key None stands for every column."""


def tokens_of(values: Iterable[str]) -> dict[str | None, list[str]] | None:
    """The keyword `na` or `zero` from entries that are typed as TOKEN or COLUMN=TOKEN."""
    by_column: dict[str | None, list[str]] = {}
    for value in values:
        column, _, token = value.rpartition("=")
        by_column.setdefault(column or None, []).append(token)
    return by_column or None


def is_column(value: Any) -> bool:
    """Whether this is a sequence of cells: a list, a tuple, a range, a 1-D array or a Series."""
    is_series = len(getattr(value, "shape", ())) == 1
    is_records = getattr(getattr(value, "dtype", None), "names", None) is not None
    return isinstance(value, list | tuple | range) or (is_series and not is_records)


def is_mapping_of_columns(data: object) -> bool:
    """Whether this is a table such as `{"x": [0, 1]}`, and not a mapping from sources to tables."""
    return isinstance(data, Mapping) and bool(data) and all(map(is_column, data.values()))


class ReadKeywords(TypedDict, total=False):
    """The options as the keywords of a public function. docs/reference/tables.md describes them."""

    na: Tokens | Mapping[str | None, Tokens] | None
    zero: Tokens | Mapping[str | None, Tokens] | None
    decimal: Literal[".", ","] | None
    separator: str | None
    encoding: str | None
    columns: str | Iterable[str] | None
    exclude: str | Iterable[str] | None
    kinds: Mapping[str, str] | None
    totals: Literal["drop", "keep"] | None
    time: str | None
    unit: str | None


KEYWORDS = tuple(ReadKeywords.__annotations__)


@dataclass(frozen=True)
class ReadOptions:
    """The options, checked. What is None or absent is left to the reader."""

    na: TokensByColumn = field(default_factory=dict)
    zero: TokensByColumn = field(default_factory=dict)
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None
    columns: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    totals: str | None = None
    time: str | None = None
    unit: str | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "ReadOptions":
        """The options that a public function's keywords give."""
        if strange := sorted(set(keywords).difference(KEYWORDS)):
            raise TypeError(f"got an unexpected keyword argument {strange[0]!r}")
        given = keywords.get
        return cls(
            _tokens_by_column("na", given("na")),
            _tokens_by_column("zero", given("zero")),
            _choice("decimal", given("decimal"), (".", ",")),
            _separator(given("separator")),
            _encoding(given("encoding")),
            _names("columns", given("columns")),
            _names("exclude", given("exclude")) or (),
            _kinds(given("kinds")),
            _choice("totals", given("totals"), ("drop", "keep")),
            *(None if given(name) is None else _text(given(name)) for name in ("time", "unit")),
        )

    def na_of(self, column: str) -> frozenset[str]:
        """The tokens that mark a missing value in a column. With "" among them, no others do."""
        own = self.na.get(column, frozenset())
        return own if "" in own else own | self.na.get(None, frozenset())

    def zero_of(self, column: str) -> frozenset[str]:
        """The tokens that stand for 0 in a column."""
        return self.zero.get(column, frozenset()) | self.zero.get(None, frozenset())

    def kept(self, names: Sequence[str]) -> list[str]:
        """The names that `columns` and `exclude` leave, in their own order."""
        known = set(names)
        wanted = known if self.columns is None else _split(self.columns, known)
        wanted = wanted - _split(self.exclude, known)
        return [name for name in names if name in wanted]

    def check_names(self, known: Collection[str]) -> None:
        """Refuse an option about a column that is not there, which would do nothing."""
        named = _split((*(self.columns or ()), *self.exclude), set(known))
        named.update(filter(None, (*self.na, *self.zero, *self.kinds, self.time, self.unit)))
        if absent := sorted(named.difference(known)):
            raise unknown("column", absent[0], known)

    def kinds_with(self, declared: Mapping[str, Kind]) -> dict[str, Kind]:
        """A model's kinds and those of the option, which may add to them but not contradict."""
        kinds = dict(declared)
        for name, kind in self.kinds.items():
            other = kinds.get(name, kind)
            if other.scale != kind.scale or (kind.levels and other.levels not in ((), kind.levels)):
                raise UsageError(
                    f"the model makes {name!r} {other.scale}, and the option gives it another "
                    "kind or other levels; change one of them"
                )
            kinds[name] = other if other.levels else kind
        return kinds


DEFAULTS = ReadOptions()


def option_text(keyword: str, value: str, column: str | None = None) -> str:
    """An option for a message, as it is typed on the command line and in Python."""
    flag = "kind" if keyword == "kinds" else keyword
    typed = value if column is None else f"{column}={value}"
    python = value if column is None else {column: value}
    return f"--{flag} {shlex.quote(typed)} ({keyword}={python!r})"


def _text(value: object) -> str:
    return normalize("NFC", str(value))


def _tokens_by_column(keyword: str, given: Any) -> TokensByColumn:
    if given is None:
        return {}
    by_column = given if isinstance(given, Mapping) else {None: given}
    found = {}
    for column, tokens in by_column.items():
        listed = [tokens] if isinstance(tokens, str) or not isinstance(tokens, Iterable) else tokens
        listed = list(listed)
        if not all(isinstance(token, str | Real) for token in listed):
            raise UsageError(f"{keyword} takes texts or numbers, such as ['NA', -99]: {tokens!r}")
        key = None if column is None else _text(column)
        found[key] = frozenset(_text(token).strip() for token in listed or [""])
    return found


def _choice(keyword: str, given: Any, choices: tuple[str, str]) -> str | None:
    if given is None or (isinstance(given, str) and given in choices):
        return given
    raise UsageError(f"{keyword} is {choices[0]!r} or {choices[1]!r}, and not {given!r}")


def _separator(given: Any) -> str | None:
    if given is None:
        return None
    sign = {"tab": "\t", "\\t": "\t", "space": " "}.get(str(given), str(given))
    if not re.fullmatch(r"[\t !#-*,/:-@\[-`{-~]", sign):
        raise UsageError(f"separator is 'tab', 'space' or one sign, such as ';', and not {given!r}")
    return sign


def _encoding(given: Any) -> str | None:
    try:
        return None if given is None else io.TextIOWrapper(io.BytesIO(), given).encoding
    except (LookupError, TypeError, ValueError):
        raise UsageError(
            f"unknown encoding {given!r}; use a name such as utf-8, cp1250, cp1251 or shift_jis"
        ) from None


def _names(keyword: str, given: Any) -> tuple[str, ...] | None:
    if given is None:
        return None
    if not isinstance(given, Iterable):
        raise UsageError(f"{keyword} takes a column's name or a list of names, not {given!r}")
    return tuple(map(_text, [given] if isinstance(given, str) else given))


def _split(values: Iterable[str], known: set[str]) -> set[str]:
    """Each value is a name or, if no column is called that, names with commas between."""
    parts = ([value] if value in known else map(str.strip, value.split(",")) for value in values)
    return {name for names in parts for name in names}


def _kinds(given: Any) -> dict[str, Kind]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise UsageError(f"kinds takes a mapping such as {{'site': 'discrete'}}, not {given!r}")
    return {_text(name): _kind(_text(name), _text(text)) for name, text in given.items()}


def _kind(name: str, text: str) -> Kind:
    """`ordinal`, or with its levels in order, `ordinal:low,mid,high`."""
    scale: Any
    scale, _, listed = (part.strip() for part in text.partition(":"))
    if scale not in get_args(Scale):
        raise unknown("kind", scale, get_args(Scale))
    levels = tuple(_level(level.strip()) for level in listed.split(",")) if listed else ()
    fits = {"continuous": not levels, "binary": len(levels) in (0, 2)}.get(scale, True)
    if not fits or "" in levels or len(set(levels)) < len(levels):
        raise UsageError(f"{listed!r} cannot be the levels of the {scale} column {name!r}")
    return Kind(name, scale, levels)


def _level(text: str) -> str | int | float:
    """A number if that is how the number prints, so that 007 and 1.10 stay labels."""
    for number in (int, float):
        try:
            if str(number(text)) == text and text[-1].isdigit():
                return number(text)
        except ValueError:
            continue
    return text
