"""Each column's kind: the one that is declared, or else the one that its values show."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any
from unicodedata import normalize

import numpy as np

from causaldsl.data.cells import Cells, Labels, Strays
from causaldsl.data.codes import (
    is_beyond_doubt,
    is_padded,
    looks_grouped,
    may_hold_codes,
    merged_labels,
    missing_code,
)
from causaldsl.data.decimals import as_number, unclear_error
from causaldsl.data.options import Scale, option_text
from causaldsl.data.spelling import Spelling, token_numbers
from causaldsl.data.summary import Gap, SetAside
from causaldsl.data.table import Column, Table
from causaldsl.errors import DataError
from causaldsl.ir.formulas import Value
from causaldsl.ir.model import Kind
from causaldsl.ir.names import listing
from causaldsl.kernels.arrays import Floats, Indices

MOST_NUMERIC_LEVELS = 10
MOST_TEXT_LEVELS = 100
_FIRST_ROWS, _ROWS_PER_GROUP = 16, 20
_IDENTIFIER = re.compile(r"(.*[ _.])?(id|Id|ID)|.*[a-z]I[dD]")
_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|"
    "oct(ober)?|(nov|dec)(ember)?)"
)
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d\d?\2\d|\d\d?:\d\d|\d\d?[-. ]*{_MONTH}[-., ]*\d|{_MONTH}[-. ]+\d).*",
    re.IGNORECASE,
)
_CURRENCY = r"(?:[A-Z]{0,2}\$|[¢£¥\u20a0-\u20c0]|USD|EUR|GBP|CHF)"
_AMOUNT = re.compile(rf"[-+(]?{_CURRENCY}?\s?-?\d[\d.,]*\s?(?:[%)]|{_CURRENCY})?")
_WITH_UNIT = re.compile(r"-?\d[\d.,]*\s?(\D+)")
_ANSWERS = {"no": 0, "n": 0, "yes": 1, "y": 1}
_NUMBERED_LABEL = re.compile(r"(\d+)( ?[a-zA-Z+][a-zA-Z +]*)?")


class UnusableColumnError(DataError):
    """A column that holds no variable. A search sets it aside, for the `reason`."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


def typed_table(
    cells: Cells, kinds: Mapping[str, Kind], needed: Collection[str] | None = None
) -> Table:
    """The table, which shares the cells' memory if every column is continuous.

    With `needed`, as for a search, it carries on where it would refuse: other columns that hold no
    variable are set aside, numbers mixed with words are labels, and a plain code such as -99 is
    missing.
    """
    values, is_own = cells.values, cells.is_scratch
    columns = list(map(Column, cells.names))
    tokens: dict[int, list[Gap]] = {}
    aside: dict[int, SetAside] = {}
    identifiers: list[Floats] = []
    for j in _to_examine(cells, kinds, needed is not None):
        name, given = cells.names[j], np.ascontiguousarray(cells.values[:, j])
        reader = _ColumnReader(cells, name, kinds.get(name), needed is not None)
        try:
            columns[j], typed = reader.typed(given)
        except UnusableColumnError as error:
            if needed is None or name in needed or name in kinds:
                raise
            aside[j] = SetAside(name, error.reason)
            if error.reason.startswith("identifiers"):
                identifiers.append(given)
            continue
        tokens[j] = reader.gaps
        if typed is not given:
            values, is_own = values if is_own else values.copy(order="F"), True
            values[:, j] = typed
    if aside:
        kept = [j for j in range(len(columns)) if j not in aside]
        cells = replace(cells, names=[cells.names[j] for j in kept])
        columns, values = [columns[j] for j in kept], values[:, kept]
        tokens = {place: tokens.get(j, []) for place, j in enumerate(kept)}
    gaps, empty = _gaps(cells, values, tokens)
    if empty.size:
        values = np.delete(values, empty, axis=0)
    has_missing = sum(gap.rows for gap in gaps) > empty.size * len(columns)
    facts = (empty.size, gaps, cells.totals_dropped, cells.encoding)
    repeating = (own for own in identifiers if 1.5 * len(np.unique(own)) <= len(own))
    groups = tuple(np.delete(own, empty) for own in repeating)
    return Table(tuple(columns), values, has_missing, *facts, tuple(sorted(aside.values())), groups)


def _gaps(
    cells: Cells, values: Floats, tokens: Mapping[int, list[Gap]]
) -> tuple[tuple[Gap, ...], Indices]:
    """The missing values by column and token, and the rows that hold nothing else."""
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(np.einsum("ij->", values)):
            return (), np.empty(0, np.int64)
    if (infinite := np.isinf(values)).any():
        row, j = divmod(int(infinite.argmax()), len(cells.names))
        name = cells.names[j]
        raise DataError(
            f"{cells.locate(row)}: column {name!r} has an infinite value; correct it, or give "
            f"{option_text('na', str(values[row, j]), name)} if it is missing"
        )
    missing = np.isnan(values)
    gaps = []
    for j, count in enumerate(np.count_nonzero(missing, axis=0).tolist()):
        own = tokens.get(j, [])
        if blank := count - sum(gap.rows for gap in own):
            gaps.append(Gap(cells.names[j], None if cells.marks_missing else "", blank))
        gaps += own
    return tuple(gaps), np.flatnonzero(missing.all(axis=1))


def _to_examine(cells: Cells, kinds: Mapping[str, Kind], carries_on: bool) -> list[int]:
    """The columns other than those of plain numbers whose first rows prove them continuous."""
    if cells.options.na:
        return list(range(len(cells.names)))
    first = np.sort(cells.values[:_FIRST_ROWS], axis=0)
    doubtful = (first[1:] > first[:-1]).sum(axis=0) < MOST_NUMERIC_LEVELS
    if cells.may_have_codes or carries_on:
        doubtful |= may_hold_codes(cells.values)
    named = {*kinds, *cells.labels, *cells.strays, *cells.value_labels, *cells.marks.unclear}
    return [
        j
        for j, (name, is_doubtful) in enumerate(zip(cells.names, doubtful.tolist(), strict=True))
        if is_doubtful or name in named or names_identifier(name)
    ]


def looks_like_dates(texts: Sequence[str]) -> bool:
    """Whether most of the first few are dates or times of day."""
    return 2 * sum(bool(_DATE.fullmatch(text.strip())) for text in texts[:20]) > len(texts[:20])


def names_identifier(name: str) -> bool:
    """Whether a column is named like `id` or `patient_id`."""
    return name.endswith(("d", "D")) and bool(_IDENTIFIER.fullmatch(name))


class _ColumnReader:
    """One column on its way to a kind. `gaps` gathers the tokens that it finds missing."""

    def __init__(self, cells: Cells, name: str, kind: Kind | None, carries_on: bool) -> None:
        self.cells, self.name, self.kind, self.carries_on = cells, name, kind, carries_on
        self.is_quantity = kind is not None and kind.scale == "continuous"
        self.is_category = kind is not None and not self.is_quantity
        self.gaps: list[Gap] = []

    def typed(self, values: Floats) -> tuple[Column, Floats]:
        """The column, and its numbers or codes. These are `values` itself if nothing changes."""
        if labels := self.cells.labels.get(self.name):
            return self._from_text(labels, _as_codes(values))
        if strays := self.cells.strays.get(self.name):
            return self._from_mixed(values, strays)
        return self._from_numbers(self._without_tokens(values))

    def _from_mixed(self, numbers: Floats, strays: Strays) -> tuple[Column, Floats]:
        texts, rows, codes = strays
        spelling = Spelling(self.cells, self.name, self.kind, Labels(texts), codes, rows, numbers)
        if spelling.words and (self.is_category or self._are_mixed_labels(spelling, numbers)):
            distinct = np.unique(numbers[~np.isnan(numbers)])
            places = _as_codes(_places(numbers, distinct))
            places[rows] = len(distinct) + codes
            spelled = [str(_plain(x)).replace(".", spelling.decimal) for x in distinct.tolist()]
            return self._from_text(Labels([*spelled, *texts]), places)
        if spelling.words:
            self._check_words(spelling)
        spelling.refuse_doubtful()
        self.gaps += spelling.gaps
        numbers = numbers.copy()
        numbers[rows] = _looked_up(codes, spelling.numbers)
        return self._from_numbers(self._without_tokens(numbers))

    def _without_tokens(self, numbers: Floats) -> Floats:
        """The numbers without those that the option calls missing."""
        tokens = self.cells.options.na_of(self.name)
        levels = self.kind.levels if self.kind else ()
        for number in sorted(token_numbers(tokens, ",").difference(levels)):
            if count := int(np.count_nonzero(found := numbers == number)):
                self.gaps.append(Gap(self.name, str(_plain(number)), count))
                numbers = np.where(found, np.nan, numbers)
        return numbers

    def _from_numbers(self, numbers: Floats, scale: Scale | None = None) -> tuple[Column, Floats]:
        present = ~np.isnan(numbers)
        if not present.any():
            raise UnusableColumnError(
                f"column {self.name!r} has no values; {self._leave_out()}", "empty"
            )
        if not (self.is_category or scale):
            numbers = self._quantities(numbers)
            present = ~np.isnan(numbers)
        if self.is_quantity:
            return Column(self.name, declared=True), numbers
        distinct = _distinct(numbers if present.all() else numbers[present])
        if np.isinf(distinct).any():
            return Column(self.name), numbers  # The whole table is checked for these.
        if self._names_few_groups(distinct, int(present.sum())):
            levels = tuple(map(_plain, distinct.tolist()))
            return Column(self.name, "discrete", levels, False, True), _places(numbers, distinct)
        if not (self.kind or scale or self._repeats(distinct, int(present.sum()))):
            return Column(self.name), numbers
        found = dict(enumerate(map(_plain, distinct.tolist())))
        column, codes = self._categorical(found, scale, ".")
        if outside := [found[i] for i in found if i not in codes]:
            row = int(np.isin(numbers, outside).argmax())
            value = _plain(float(numbers[row]))
            fault = self._outside(column, str(value))
            raise DataError(f"{self.cells.locate(row)}: column {self.name!r} has {value}, {fault}")
        if all(code == found[i] for i, code in codes.items()):
            return column, numbers
        places = _places(numbers, distinct)
        if all(code == i for i, code in codes.items()):
            return column, places
        return column, _looked_up(_as_codes(places), codes)

    def _quantities(self, numbers: Floats) -> Floats:
        """The numbers, unless they may hide thousands, or a code for a missing value."""
        cells, name = self.cells, self.name
        if name in cells.marks.unclear and looks_grouped(numbers):
            raise unclear_error(name, cells.marks.unclear[name])
        labelled = cells.value_labels.get(name, {})
        is_settled = "" in cells.options.na_of(name) or not (
            cells.may_have_codes or self.carries_on
        )
        if is_settled or not (labelled or may_hold_codes(numbers[:, None])[0]):
            return numbers
        if (code := missing_code(numbers, labelled)) is not None:
            token = str(_plain(code))
            if self.carries_on and is_beyond_doubt(code, numbers):
                self.gaps.append(Gap(name, token, int(np.count_nonzero(numbers == code))))
                return self._quantities(np.where(numbers == code, np.nan, numbers))
            if not cells.may_have_codes:
                return numbers
            label = f", labelled {labelled[code]!r}" if code in labelled else ""
            raise DataError(
                f"{cells.locate(int((numbers == code).argmax()))}: column {name!r} has {token}"
                f"{label or ', far from its other values'}, like a code for a missing value; give "
                f"{option_text('na', token, name)} if it is one, or "
                f"{option_text('na', '', name)} if it is a number"
            )
        return numbers

    def _names_few_groups(self, distinct: Floats, count: int) -> bool:
        """Whether it identifies sites or firms so few that a search can take it as a category."""
        are_few = (
            MOST_NUMERIC_LEVELS < len(distinct) <= min(MOST_TEXT_LEVELS, count / _ROWS_PER_GROUP)
        )
        is_open = self.carries_on and not self.kind and not (distinct % 1).any()
        return is_open and are_few and names_identifier(self.name)

    def _repeats(self, distinct: Floats, count: int) -> bool:
        """Whether numbers are categories: k distinct values in n, with k small and k² ≤ n.

        The values themselves play no part, so a change of unit cannot change the kind.
        """
        is_unique = len(distinct) == count > 2
        are_many = is_unique or (self.carries_on and len(distinct) > MOST_NUMERIC_LEVELS)
        if are_many and names_identifier(self.name) and not (distinct % 1).any():
            raise UnusableColumnError(
                f"column {self.name!r} holds identifiers; {self._leave_out()}, or give "
                f"{self._kind_option('continuous')} if they are quantities",
                "identifiers",
            )
        return len(distinct) <= MOST_NUMERIC_LEVELS and len(distinct) ** 2 <= count

    def _from_text(self, labels: Labels, codes: Indices) -> tuple[Column, Floats]:
        spelling = Spelling(self.cells, self.name, self.kind, labels, codes)
        texts, declared = spelling.texts, set(self.kind.levels if self.kind else ())
        self.gaps += spelling.gaps
        if labels.stored and self._wants_numbers(spelling):
            return self._from_numbers(_looked_up(codes, {i: labels.stored[i] for i in texts}))
        is_mixed = self._are_mixed_labels(spelling, np.array([*spelling.numbers.values()]))
        if spelling.words and (self.is_quantity or not (self.kind or labels.scale)):
            self._check_words(spelling, is_mixed)
        spelling.refuse_doubtful()
        is_labels = bool(spelling.words or declared.intersection(texts.values()))
        if not (is_labels or self._keeps_spelling(labels, spelling)):
            found = self._from_numbers(_looked_up(codes, spelling.numbers), labels.scale)
            if not (self.kind or found[0].levels):
                self._check_digits(labels, spelling)
            return found
        numbered = {i: _NUMBERED_LABEL.fullmatch(text) for i, text in texts.items()}
        if is_mixed and not labels.scale and all(numbered.values()):  # As in 2, 3, 4, 5more.
            leading = {i: int(found[1]) for i, found in numbered.items() if found}
            texts = dict(sorted(texts.items(), key=lambda item: (leading[item[0]], item[1])))
            labels = replace(labels, scale="ordinal")
        if labels.scale != "ordinal" and not labels.stored:
            if self.kind and self.kind.scale == "ordinal" and not declared:
                raise DataError(
                    f"ordinal column {self.name!r} holds words; declare their order in the model, "
                    f"or give {self._kind_option('ordinal:FIRST,SECOND,THIRD')}"
                )
            texts = dict(sorted(texts.items(), key=lambda item: item[1]))
        column, code_of = self._categorical(texts, labels.scale, spelling.decimal)
        if outside := [i for i in texts if i not in code_of]:
            raise spelling.fault(outside, self._outside(column, spelling.first(outside).text))
        return column, _looked_up(codes, code_of)

    def _are_mixed_labels(self, spelling: Spelling, numbers: Floats) -> bool:
        """Whether whole `numbers` and words that recur, such as 136A or "more", are all labels."""
        words, numbers = spelling.words, numbers[~np.isnan(numbers)]
        if self.kind or not (self.carries_on and words and len(numbers)) or (numbers % 1).any():
            return False
        are_few = len(np.unique(numbers)) + len(words) <= MOST_NUMERIC_LEVELS
        are_numbered = all(_NUMBERED_LABEL.fullmatch(spelling.texts[i]) for i in words)
        return bool(spelling.counts[words].min() > 1) and (are_few or are_numbered)

    def _wants_numbers(self, spelling: Spelling) -> bool:
        """Whether the model speaks of a labelled column's numbers and not of its labels."""
        if self.kind is None or not self.kind.levels:
            return self.is_quantity
        return not (spelling.numbers or any(isinstance(level, str) for level in self.kind.levels))

    def _keeps_spelling(self, labels: Labels, spelling: Spelling) -> bool:
        """Whether texts that are all numbers stay labels, because as numbers two would merge."""
        if self.is_quantity or (self.kind and self.kind.levels):
            return False
        is_said = bool(self.kind or labels.scale)
        if not (is_said or _are_few(spelling)):
            return False
        if (pair := merged_labels(spelling.texts, spelling.numbers)) is None:
            return False
        if is_said or labels.set_apart or labels.are_numbers:
            return True
        fault = f"and also {spelling.texts[pair[0]]!r}, which is the same number"
        raise spelling.fault(pair[1:], f"{fault}; {self._labels_or_numbers()}")

    def _check_digits(self, labels: Labels, spelling: Spelling) -> None:
        """Refuse to take digits for quantities where the way that they are written says codes."""
        if padded := [i for i, text in spelling.texts.items() if is_padded(text)]:
            error = spelling.fault(padded, f"with a zero in front; {self._labels_or_numbers()}")
            raise error if _are_few(spelling) else UnusableColumnError(str(error), "identifiers")
        if labels.set_apart and _are_few(spelling):
            fault = "which the source marks as a label, unlike its other numbers"
            raise spelling.fault(spelling.texts, f"{fault}; {self._labels_or_numbers()}")

    def _check_words(self, spelling: Spelling, is_mixed: bool = False) -> None:
        """Refuse text that is unlikely to be a set of categories."""
        texts, words, name = spelling.texts, spelling.words, self.name
        as_labels = f"give {self._kind_option('discrete')} for categories"
        are_levels = (
            self.carries_on
            and not spelling.has_numbers
            and len(texts) ** 2 <= min(spelling.size, MOST_NUMERIC_LEVELS**2)
        )
        if not are_levels and (dates := [i for i in words if _DATE.fullmatch(texts[i])]):
            advice = f"turn it into a number, {self._leave_out()}, or {as_labels}"
            error = spelling.fault(dates, f"a date or time; {advice}")
            if 2 * spelling.counts[dates].sum() > spelling.size:
                raise UnusableColumnError(str(error), "dates or times")
            if spelling.has_numbers or _are_few(spelling):
                raise error
        is_text = 2 * spelling.counts[words].sum() > spelling.size and not _are_few(spelling)
        has_numbers = spelling.has_numbers and not (is_mixed or (is_text and self.carries_on))
        if self.kind or has_numbers or (not is_mixed and _are_amounts([texts[i] for i in words])):
            as_missing = (
                f"give {option_text('na', spelling.first(words).text, name)} if it is missing"
            )
            if self.kind:
                raise spelling.fault(words, f"but it is continuous; correct it, or {as_missing}")
            advice = f"correct it, {as_missing}, {self._leave_out()}, or {as_labels}"
            raise spelling.fault(words, f"which is not a plain number; {advice}")
        if len(texts) > 2 and not _are_few(spelling):
            raise UnusableColumnError(
                f"column {name!r} has {len(texts):,} different texts in "
                f"{spelling.size:,} rows, like identifiers or free text; "
                f"{self._leave_out()}, or {as_labels}",
                "identifiers or free text",
            )
        spellings: dict[str, str] = {}
        for text in sorted(texts.values()):
            if (other := spellings.setdefault(_folded(text), text)) != text:
                raise DataError(
                    f"column {name!r} has both {other!r} and {text!r}; spell them alike, or give "
                    f"{self._kind_option('discrete')} if they differ"
                )

    def _categorical(
        self, found: Mapping[int, Value], scale: Scale | None, decimal: str
    ) -> tuple[Column, dict[int, int]]:
        """The column with these values, and the code of each one that is among its levels."""
        kind = self.kind
        levels = kind.levels if kind and kind.levels else tuple(dict.fromkeys(found.values()))
        if kind and kind.scale == "binary" and len(levels) > 2:
            raise DataError(f"binary column {self.name!r} has the values {listing(levels)}")
        code_of: dict[Any, int]
        code_of = _codes(levels) if kind else {level: i for i, level in enumerate(levels)}
        keys = {i: v if v in code_of else as_number(str(v), decimal) for i, v in found.items()}
        if kind and levels == (0, 1):
            keys |= {i: _ANSWERS[w] for i, v in found.items() if (w := _folded(str(v))) in _ANSWERS}
        if kind:
            scale = kind.scale
        elif len(levels) == 2:
            scale = "binary"
        column = Column(self.name, scale or "discrete", levels, kind is not None)
        return column, {i: code_of[key] for i, key in keys.items() if key in code_of}

    def _outside(self, column: Column, text: str) -> str:
        return (
            f"which is not among its declared levels {listing(column.levels)}; correct it, or "
            f"give {option_text('na', text, self.name)} if it is missing"
        )

    def _leave_out(self) -> str:
        return f"leave the column out with {option_text('exclude', self.name)}"

    def _kind_option(self, kind: str) -> str:
        return option_text("kinds", kind, self.name)

    def _labels_or_numbers(self) -> str:
        return (
            f"give {self._kind_option('discrete')} if these are labels, or "
            f"{self._kind_option('continuous')} if they are quantities"
        )


def _are_few(spelling: Spelling) -> bool:
    """Whether the texts are few enough, and recur often enough, to be categories."""
    count = int(spelling.counts[list(spelling.texts)].sum())
    return len(spelling.texts) <= min(MOST_TEXT_LEVELS, count // 2)


def _are_amounts(texts: Sequence[str]) -> bool:
    """Whether all are sums of money or shares, or they are many numbers with one unit."""
    units = {found[1] if (found := _WITH_UNIT.fullmatch(text)) else None for text in texts}
    has_unit = len(texts) > MOST_NUMERIC_LEVELS and len(units) == 1 and None not in units
    return has_unit or all(map(_AMOUNT.fullmatch, texts))


def _folded(text: str) -> str:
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
    """The values in order. Small codes need only be looked for, which is quicker than sorting."""
    if numbers.min() >= 0 and (top := numbers.max()) < MOST_NUMERIC_LEVELS:
        codes = numbers.astype(np.uint8)
        if (codes == numbers).all():
            return np.array([code for code in range(int(top) + 1) if (codes == code).any()], float)
    return np.unique(numbers)


def _places(numbers: Floats, distinct: Floats) -> Floats:
    if (distinct == distinct[0] + np.arange(len(distinct))).all() and distinct[0] in (0, 1):
        return np.asarray(numbers - distinct[0])
    return np.where(np.isnan(numbers), np.nan, distinct.searchsorted(numbers))


def _as_codes(places: Floats) -> Indices:
    """Whole numbers, with -1 for NaN."""
    return np.fmax(places, -1).astype(np.int64)


def _looked_up(codes: Indices, value_of: Mapping[int, float]) -> Floats:
    """The value of each code, and NaN for -1 and for codes without one."""
    lookup = np.full(max(int(codes.max(initial=0)), max(value_of, default=0)) + 2, np.nan)
    lookup[list(value_of)] = list(value_of.values())
    return lookup[codes]


def _plain(number: float) -> int | float:
    return int(number) if number.is_integer() else number
