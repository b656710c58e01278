"""Each column's kind: the one that the model declares, or else the one that its values show."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np

from causaldsl.errors import DataError
from causaldsl.ir.formulas import Value
from causaldsl.ir.model import Kind
from causaldsl.kernels.arrays import Floats
from causaldsl.tables.cells import MISSING, MISSING_AMONG_NUMBERS, Cells, Labels, as_number
from causaldsl.tables.options import Scale
from causaldsl.tables.table import Column, Table, listing

MOST_NUMERIC_LEVELS = 10
MOST_TEXT_LEVELS = 100
_FIRST_ROWS = 16
_IDENTIFIER = re.compile(r"(.*[ _.])?(id|Id|ID)|.*[a-z]I[dD]")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d\d?\2\d|\d\d?:\d\d|\d\d?[-. ]*{_MONTH}[-., ]*\d|{_MONTH}[-. ]+\d).*",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r"[-+(]?[$€£¥]?\s?-?\d[\d.,]*\s?[%$€£¥)]?")
_DECLARE = "or declare its kind in a model"


def typed_table(cells: Cells, kinds: Mapping[str, Kind]) -> Table:
    """The table, which shares the cells' memory if every column is continuous."""
    values = cells.values
    columns = list(map(Column, cells.names))
    for j in _to_examine(cells, kinds):
        name, given = cells.names[j], np.ascontiguousarray(cells.values[:, j])
        columns[j], typed = _Reading(cells, name, given, kinds.get(name)).typed()
        if typed is not given:
            values = values.copy(order="F") if values is cells.values else values
            values[:, j] = typed
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(np.einsum("ij->", values)):
            return Table(tuple(columns), values, has_missing=False)
    if (infinite := np.isinf(values)).any():
        row, j = divmod(int(infinite.argmax()), len(columns))
        raise DataError(f"{cells.locate(row)}: column {cells.names[j]!r} has an infinite value")
    missing = np.isnan(values)
    if (empty := missing.all(axis=1)).any():
        values, missing = values[~empty], missing[~empty]
    return Table(tuple(columns), values, bool(missing.any()), int(empty.sum()))


def _to_examine(cells: Cells, kinds: Mapping[str, Kind]) -> list[int]:
    """The columns other than those whose first rows prove them continuous."""
    first = np.sort(cells.values[:_FIRST_ROWS], axis=0)
    few = ((first[1:] > first[:-1]).sum(axis=0) < MOST_NUMERIC_LEVELS).tolist()
    return [
        j
        for j, name in enumerate(cells.names)
        if few[j] or name in kinds or name in cells.labels or _names_identifier(name)
    ]


def _names_identifier(name: str) -> bool:
    return name.endswith(("d", "D")) and bool(_IDENTIFIER.fullmatch(name))


@dataclass(frozen=True)
class _Reading:
    """One column on its way to a kind."""

    cells: Cells
    name: str
    values: Floats
    kind: Kind | None

    def typed(self) -> tuple[Column, Floats]:
        if self.name in self.cells.labels:
            return self._from_text(self.cells.labels[self.name])
        return self._from_numbers(self.values)

    def _from_numbers(self, numbers: Floats, scale: Scale | None = None) -> tuple[Column, Floats]:
        present = ~np.isnan(numbers)
        if not present.any():
            raise DataError(f"column {self.name!r} has no values; remove it")
        if self.kind and self.kind.scale == "continuous":
            return Column(self.name, declared=True), numbers
        distinct = _distinct(numbers if present.all() else numbers[present])
        if np.isinf(distinct).any():
            return Column(self.name), numbers  # The whole table is checked for these.
        if not (self.kind or scale or self._repeats(distinct, int(present.sum()))):
            return Column(self.name), numbers
        are_codes = np.array_equal(distinct, np.arange(len(distinct)))
        places = numbers if are_codes else np.where(present, distinct.searchsorted(numbers), np.nan)
        return self._categorical(places, dict(enumerate(map(_plain, distinct.tolist()))), scale)

    def _repeats(self, distinct: Floats, count: int) -> bool:
        """Whether numbers are categories. Counts alone decide, so that units do not."""
        is_unique = len(distinct) == count > 2
        if is_unique and _names_identifier(self.name) and not (distinct % 1).any():
            raise DataError(f"column {self.name!r} holds identifiers; remove it, {_DECLARE}")
        return len(distinct) <= MOST_NUMERIC_LEVELS and len(distinct) ** 2 <= count

    def _from_text(self, labels: Labels) -> tuple[Column, Floats]:
        declared = set(self.kind.levels if self.kind else ())
        texts = {i: t for i, t in enumerate(labels.texts) if t in declared or t not in MISSING}
        if labels.stored and self._wants_numbers(texts):
            return self._from_numbers(_recode(self.values, dict(enumerate(labels.stored))))
        if declared.intersection(texts.values()):
            return self._categorical(self.values, texts, None)
        numbers = {i: as_number(text, self.cells.decimal) for i, text in texts.items()}
        words = [i for i, number in numbers.items() if number is None]
        has_numbers = len(words) < len(texts)
        if has_numbers:
            words = [i for i in words if texts[i] not in MISSING_AMONG_NUMBERS]
        if not words:
            known = {i: number for i, number in numbers.items() if number is not None}
            return self._from_numbers(_recode(self.values, known), labels.scale)
        if self.kind and self.kind.scale == "continuous":
            raise self._fault(self.values, words, texts, "but the model declares it continuous")
        if not (self.kind or labels.scale):
            self._check_words(texts, words, has_numbers)
        if labels.scale != "ordinal" and not labels.stored:
            if self.kind and self.kind.scale == "ordinal" and not declared:
                raise DataError(f"ordinal column {self.name!r} holds words; declare their order")
            texts = dict(sorted(texts.items(), key=lambda item: item[1]))
        return self._categorical(self.values, texts, labels.scale)

    def _wants_numbers(self, texts: Mapping[int, str]) -> bool:
        """Whether the model speaks of a labelled column's numbers and not of its labels."""
        if self.kind is None or not self.kind.levels:
            return self.kind is not None and self.kind.scale == "continuous"
        return not any(isinstance(level, str) for level in self.kind.levels) and all(
            as_number(text) is None for text in texts.values()
        )

    def _check_words(self, texts: Mapping[int, str], words: list[int], has_numbers: bool) -> None:
        """Refuse text that is unlikely to be a set of categories."""
        if dates := [i for i in words if _DATE.fullmatch(texts[i])]:
            fault = f"a date or time; remove the column, turn it into a number, {_DECLARE}"
            raise self._fault(self.values, dates, texts, fault)
        if has_numbers or all(_AMOUNT.fullmatch(texts[i]) for i in words):
            fault = f"which is not a plain number; correct it, {_DECLARE}"
            raise self._fault(self.values, words, texts, fault)
        count = int(np.isin(self.values, words).sum())
        if len(words) > max(2, min(MOST_TEXT_LEVELS, count // 2)):
            raise DataError(
                f"column {self.name!r} has {len(words):,} different texts in {count:,} rows, like "
                f"identifiers or free text; remove it, {_DECLARE}"
            )
        spellings: dict[str, str] = {}
        for text in sorted(texts.values()):
            if (other := spellings.setdefault(_spelling(text), text)) != text:
                raise DataError(
                    f"column {self.name!r} has both {other!r} and {text!r}; "
                    f"spell them alike, {_DECLARE}"
                )

    def _categorical(
        self, places: Floats, found: Mapping[int, Value], scale: Scale | None
    ) -> tuple[Column, Floats]:
        """The column whose value is `found[place]`. Other places are missing."""
        levels = self.kind.levels if self.kind and self.kind.levels else tuple(found.values())
        code_of: dict[Any, int]
        code_of = _codes(levels) if self.kind else {level: i for i, level in enumerate(levels)}
        codes = {
            i: code_of.get(value if value in code_of else as_number(str(value), self.cells.decimal))
            for i, value in found.items()
        }
        if outside := [i for i, code in codes.items() if code is None]:
            fault = f"which is not among its declared levels {listing(levels)}"
            raise self._fault(places, outside, found, fault)
        if self.kind:
            scale = self.kind.scale
        elif len(levels) == 2:
            scale = "binary"
        column = Column(self.name, scale or "discrete", levels, self.kind is not None)
        return column, _recode(places, codes)

    def _fault(
        self, places: Floats, wrong: list[int], found: Mapping[int, Value], fault: str
    ) -> DataError:
        row = int(np.isin(places, wrong).argmax())
        value = found[int(places[row])]
        shown = value[:40] if isinstance(value, str) else value
        return DataError(f"{self.cells.locate(row)}: column {self.name!r} has {shown!r}, {fault}")


def _spelling(text: str) -> str:
    """What is left of a label without its case, spacing and final point."""
    return "".join(normalize("NFKC", text).casefold().split()).removesuffix(".")


def _codes(levels: Sequence[Value]) -> dict[Any, int]:
    """Each level's code, also by the number that it spells: a file's TRUE is read as 1."""
    spelled = {as_number(str(level)): code for code, level in enumerate(levels)}
    numeric = sum(as_number(str(level)) is not None for level in levels)
    spelled.pop(None, None)
    exact = {level: code for code, level in enumerate(levels)}
    return {**spelled, **exact} if len(spelled) == numeric else exact


def _distinct(numbers: Floats) -> Floats:
    """The values in order. Codes from 0 need only be looked for, which is quicker than sorting."""
    if numbers.min() == 0 and (top := numbers.max()) < MOST_NUMERIC_LEVELS:
        codes = numbers.astype(np.uint8)
        if (codes == numbers).all():
            return np.array([code for code in range(int(top) + 1) if (codes == code).any()], float)
    return np.unique(numbers)


def _recode(places: Floats, value_of: Mapping[int, float | None]) -> Floats:
    unchanged = all(value_of.get(place) == place for place in range(len(value_of)))
    if unchanged and places.min() >= 0 and places.max() < len(value_of):
        return places
    indices = np.where(np.isnan(places), -1, places).astype(np.int64)
    lookup = np.full(max(int(indices.max()), max(value_of, default=0)) + 2, np.nan)
    lookup[list(value_of)] = list(value_of.values())
    return lookup[indices]


def _plain(number: float) -> int | float:
    return int(number) if number.is_integer() else number
