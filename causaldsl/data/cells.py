"""A table as its source gives it, before any column has a kind."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from causaldsl.data.decimals import Marks
from causaldsl.data.letter_case import case_variants
from causaldsl.data.options import DEFAULTS, ReadOptions
from causaldsl.ir.model import Kind
from causaldsl.kernels.arrays import Floats, Indices

_Fact = TypeVar("_Fact")


@dataclass(frozen=True)
class Request:
    """What a caller asks of a source. Without `wanted`, all columns that the options keep."""

    options: ReadOptions = DEFAULTS
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    wanted: Collection[str] | None = None
    rows: int | None = None
    """The sample size, if the source is said to be a covariance matrix."""

    def chosen(self, header: Sequence[str]) -> list[str]:
        """The columns to read. A matrix is read whole, since its rows go with its columns."""
        if self.rows is not None:
            return list(header)
        kept = self.options.kept(header)
        if self.wanted is None:
            return kept
        absent = {name.casefold() for name in set(self.wanted).difference(header)}
        return [name for name in kept if name in self.wanted or name.casefold() in absent]

    def in_case_of(self, header: Sequence[str]) -> "Request":
        """With the kinds under the header's names too, where those differ in letter case."""
        variants = case_variants(header, self.kinds).items()
        return replace(self, kinds={**self.kinds, **{c: self.kinds[name] for c, name in variants}})

    def is_categorical(self, name: str) -> bool:
        """Whether the column is declared to hold categories."""
        return name in self.kinds and self.kinds[name].scale != "continuous"

    @cached_property
    def levels(self) -> frozenset[object]:
        """All declared levels."""
        return frozenset(level for kind in self.kinds.values() for level in kind.levels)


@dataclass(frozen=True)
class Labels:
    """What the codes 0, 1, … of a column of text stand for."""

    texts: list[str]
    scale: Literal["discrete", "ordinal"] | None = None
    """Set where the source calls the column categorical."""
    stored: list[float] | None = None
    """The numbers that a statistics package keeps behind its value labels."""
    are_numbers: bool = False
    """The texts are printed from numbers, so that their decimal mark is not in doubt."""
    set_apart: bool = False
    """The source holds this column as text, for instance in quotes, and others as numbers."""
    bare_tokens: bool = False
    """The labels are in quotes and tokens such as NA are not, which is how R marks them missing."""


class Strays(NamedTuple):
    """The cells of text in a column of numbers: `rows[i]` holds `texts[codes[i]]`."""

    texts: list[str]
    rows: Indices
    codes: Indices


@dataclass(frozen=True)
class Cells:
    """Rows by columns: numbers, or codes in the columns that have `labels`.

    NaN is a blank cell, a value that the format marks as missing, or one of the `strays`.
    """

    names: list[str]
    values: Floats
    locate: Callable[[int], str]
    """Words a row's position as its author would know it."""
    header: list[str]
    """The names of all the source's columns, read or not."""
    labels: Mapping[str, Labels] = field(default_factory=dict)
    strays: Mapping[str, Strays] = field(default_factory=dict)
    value_labels: Mapping[str, Mapping[float, str]] = field(default_factory=dict)
    is_from_package: bool = False
    """Whether the source is a file of Stata, SPSS or SAS."""
    marks_missing: bool = True
    """Whether the format has its own mark for a missing value, so that no text is one."""
    marks: Marks = field(default_factory=lambda: Marks(usual="."))
    summaries: Mapping[int, str] = field(default_factory=dict)
    """The rows whose label makes them a total or a note, with that label."""
    totals_dropped: int = 0
    encoding: str | None = None
    options: ReadOptions = DEFAULTS
    is_scratch: bool = False
    """Whether nobody else holds `values`, so that they may be recoded in place."""

    @property
    def may_have_codes(self) -> bool:
        """Whether a number such as -99 may stand for a missing value, as in surveys' files."""
        return self.is_from_package or not self.marks_missing

    def select(self, names: Sequence[str]) -> "Cells":
        """The named columns, which are in the source's order."""
        if len(names) == len(self.names):
            return self
        place = {name: j for j, name in enumerate(self.names)}
        values = self.values[:, [place[name] for name in names]]
        return replace(self, names=list(names), values=values, is_scratch=True)

    def renamed(self, names: Mapping[str, str]) -> "Cells":
        """With new names for some columns, in the options too."""
        if not names:
            return self

        def keyed(facts: Mapping[str, _Fact]) -> dict[str, _Fact]:
            return {names.get(name, name): fact for name, fact in facts.items()}

        def by_column(tokens: Mapping[str | None, _Fact]) -> dict[str | None, _Fact]:
            return {name and names.get(name, name): each for name, each in tokens.items()}

        options = self.options
        kept = set(options.kept(self.header))
        options = replace(
            options,
            na=by_column(options.na),
            zero=by_column(options.zero),
            kinds={
                name: replace(kind, variable=name) for name, kind in keyed(options.kinds).items()
            },
            time=options.time and names.get(options.time, options.time),
            unit=options.unit and names.get(options.unit, options.unit),
            columns=None,
            exclude=tuple(names.get(name, name) for name in self.header if name not in kept),
        )
        return replace(
            self,
            names=[names.get(name, name) for name in self.names],
            header=[names.get(name, name) for name in self.header],
            labels=keyed(self.labels),
            strays=keyed(self.strays),
            value_labels=keyed(self.value_labels),
            marks=replace(self.marks, unclear=keyed(self.marks.unclear)),
            options=options,
        )

    def take(self, rows: Indices) -> "Cells":
        """These rows, in this order."""
        new_row = np.full(len(self.values), -1)
        new_row[rows] = np.arange(len(rows))
        strays = {}
        for name, (texts, old, codes) in self.strays.items():
            kept = new_row[old] >= 0
            strays[name] = Strays(texts, new_row[old][kept], codes[kept])
        locate = self.locate
        return replace(
            self,
            values=np.take(self.values.T, rows, axis=1).T,
            locate=lambda row: locate(int(rows[row])),
            strays=strays,
            summaries={int(new_row[r]): t for r, t in self.summaries.items() if new_row[r] >= 0},
            is_scratch=True,
        )
