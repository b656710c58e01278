"""CSV, TSV and whitespace-separated text: its first lines tell how to read the rest."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from causaldsl.data.blocks import Body, Plan, field_count_error
from causaldsl.data.cells import Cells, Request
from causaldsl.data.codes import is_padded
from causaldsl.data.decimals import Example, Marks, is_number, shown_marks, unclear_mark
from causaldsl.data.kinds import MOST_NUMERIC_LEVELS, MOST_TEXT_LEVELS
from causaldsl.data.layout import (
    FIRST_LINES,
    LAYOUT,
    check_header,
    check_names,
    has_name,
    header_place,
    layout_with,
    row_label_place,
)
from causaldsl.data.lines import Lines, split_fields
from causaldsl.data.matrices import from_matrix_lines
from causaldsl.data.spelling import has_bare_integers
from causaldsl.data.table import Covariance, check_width, checked_names
from causaldsl.data.tokens import is_token
from causaldsl.errors import DataError

# In order of preference: a comma may also be a decimal mark.
_SEPARATORS = ["\t", ";", ",", "|"]
# Spreadsheets use semicolons where the comma is the decimal mark, and tabs everywhere.
_USUAL_MARK = {";": ",", "\t": None}
_SNIFFED = 20_000  # Characters.
_SAMPLED_CELLS, _SAMPLED_ROWS = 20_000, 500
_NUMPY_NUMBER = re.compile(r"-?\d\.\d{18}e[+-]\d+")
_PLAIN_INTEGER = re.compile(r"-?(0|[1-9]\d{0,14})")
_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)*"')


def from_text(text: Lines, request: Request) -> Cells | Covariance:
    """A table or a matrix."""
    if len(text.first(2)[0]) < 2:
        raise DataError(f"the table has no rows; {LAYOUT}")
    if matrix := from_matrix_lines(text, request.rows):
        return matrix
    separator = request.options.separator or _separator(text.first(FIRST_LINES)[0])
    names, header, is_indented = _take_header(text, separator)
    count = max(FIRST_LINES, min(_SAMPLED_ROWS, _SAMPLED_CELLS // len(names)))
    lines = text.first(count)[0]
    opening = "".join(line for _, line in text.pending).encode()
    found = list(islice(text.records(separator), count))
    sample = _Sample(found, separator)
    names = sample.fitted(names, header, is_indented and all(line[0] != " " for line in lines))
    check_header(names, sample.columns, header)
    body = Body(text, sample.plan(names, header, lines, request), request)
    body.add_records(found)
    return body.cells(opening)


def _separator(lines: list[str]) -> str:
    """Sniffed from the first lines or, if a title spoils those, from some below them."""
    third = len(lines) // 3
    sample = lines[third : max(2 * third + 1, 2)]
    sniffer = csv.Sniffer()
    sniffer.preferred = _SEPARATORS
    fitting = max(1, _SNIFFED // max(map(len, lines)))
    texts = ["".join(lines[: min(fitting, 10)])] if fitting > 2 else []
    texts.append("".join(sample[-fitting:]))
    # Lines of unequal length agree on no separator, and one of them alone still shows it.
    for text in [*texts, *(line for line in sample if '"' not in line)]:
        with suppress(csv.Error):
            return sniffer.sniff(text[:_SNIFFED], "".join(_SEPARATORS)).delimiter
    return " "


def _take_header(text: Lines, separator: str) -> tuple[list[str], str, bool]:
    """The names, where they stand, and whether spaces go before them as above row labels."""
    lines, numbers = text.first(FIRST_LINES)
    reader, starts, first = split_fields(lines, separator), [0], []
    try:
        for record in reader:
            first.append(record)
            starts.append(reader.line_num)
    except csv.Error as error:
        raise DataError(f"the table cannot be read, perhaps for an open quote: {error}") from None
    place = header_place(first)
    line, header = lines[starts[place]], f"line {numbers[starts[place]]}"
    names = [name.strip() for name in first[place]]
    check_width(len(names))
    if place and any(map(is_number, names)):
        raise DataError(
            f"{header} has numbers, but the line above it is no header; {layout_with(separator)}"
        )
    check_names(names, header)
    if place + 1 == len(first):
        raise DataError(f"the table has no rows, perhaps for an open quote; {LAYOUT}")
    for _ in range(starts[place + 1]):
        text.pending.popleft()
    if line.startswith("# "):
        names = _uncommented(names, first[place + 1])
    return names, header, separator == " " == line[0]


def _uncommented(names: list[str], row: list[str]) -> list[str]:
    """The names without the "# " that numpy.savetxt puts first. "# of visits" is a name, though."""
    if names[0] == "#":
        return names[1:] if len(names) == len(row) + 1 else names
    name = names[0][1:].strip()
    is_numeric = all(is_token(cell) or is_number(cell) for cell in row)
    is_numpy = any(map(_NUMPY_NUMBER.fullmatch, row)) or (is_numeric and " " not in name)
    return [name, *names[1:]] if is_numpy else names


class _Sample:
    """The first records below the header, with their line numbers."""

    def __init__(self, found: list[tuple[int, list[str]]], separator: str) -> None:
        self._separator, self._width = separator, len(found[0][1])
        self._distinct: dict[int, list[str]] = {}
        self._numbers = [number for number, record in found if len(record) == self._width]
        records = [record for _, record in found if len(record) == self._width]
        self.columns = [list(map(str.strip, column)) for column in zip(*records, strict=True)]

    def fitted(self, names: list[str], header: str, overhangs: bool) -> list[str]:
        """One name for each column, where the header has fewer or more fields than the rows.

        Lines may end in spare separators, and R writes no field above its row names. pandas prints
        a frame's row labels at the start of their lines, where they overhang the header.
        """
        width, count = self._width, len(names)
        if any(names[width:]) or any(map(any, self.columns[count + 1 :])):
            raise field_count_error(self._numbers[0], width, header, count, self._separator)
        if width > count and any(self.columns[count]):
            first = self.columns[0]
            counted = [[str(start + i) for i in range(len(first))] for start in (0, 1)]
            are_names = len(set(first)) == len(first) and not all(map(is_number, first))
            if not (overhangs or first in counted or are_names):
                if not all(self.columns[count]):
                    row = next(i for i, cell in enumerate(self.columns[count]) if cell)
                    raise field_count_error(
                        self._numbers[row], width, header, count, self._separator
                    )
                raise DataError(
                    f"{header} has {count} names for {width} columns; "
                    f"{layout_with(self._separator)}"
                )
            names = ["", *names]
        return (names + [""] * width)[:width]

    def plan(self, names: list[str], header: str, lines: list[str], request: Request) -> Plan:
        """Which columns to read, and which of them as text. `lines` are the records' own."""
        named = [j for j, name in enumerate(names) if has_name(name)]
        place_of = dict(zip(checked_names([names[j] for j in named]), named, strict=True))
        request = request.in_case_of(list(place_of))
        chosen = {name: place_of[name] for name in request.chosen(list(place_of))}
        index = row_label_place(names, lambda j: [c for c in self.columns[j] if c], request.options)
        is_matrix = index is not None and set(self.columns[index]) <= set(place_of)
        marks = self._marks(place_of, chosen, request)
        quoted, has_bare_numbers = self._quoted(lines, named)
        as_text = {n for n, j in chosen.items() if request.is_categorical(n) or self._is_text(j)}
        few = {n for n, j in chosen.items() if n not in as_text and self._has_few(j, j in quoted)}
        for name in as_text:
            marks.unclear.pop(name, None)
        return Plan(
            self._separator,
            self._width,
            header,
            list(place_of),
            chosen,
            as_text | few,
            provisional=few,
            quoted={name for name, j in chosen.items() if j in quoted},
            has_bare_numbers=has_bare_numbers,
            spare=[
                j for j, name in enumerate(names) if not (has_name(name) or any(self.columns[j]))
            ],
            row_labels=index if is_matrix else None,
            marks=marks,
        )

    def _values(self, j: int) -> list[str]:
        """The column's distinct cells, without those that may be missing."""
        if j not in self._distinct:
            cells = dict.fromkeys(self.columns[j])
            self._distinct[j] = [
                cell for cell in cells if cell[-1:].isdigit() or not is_token(cell)
            ]
        return self._distinct[j]

    def _example(self, j: int, text: str) -> Example:
        return Example(text, f"line {self._numbers[self.columns[j].index(text)]}")

    def _has_few(self, j: int, is_quoted: bool) -> bool:
        """Whether its numbers are so few that they may be labels, whose spelling counts."""
        values = self._values(j)
        if values and not is_quoted and all(map(_PLAIN_INTEGER.fullmatch, values)):
            return False
        return len(values) <= max(
            MOST_NUMERIC_LEVELS, min(MOST_TEXT_LEVELS, len(self._numbers) // 2)
        )

    def _is_text(self, j: int) -> bool:
        """Whether the column holds words, or numbers that only their spelling can tell about."""
        values = self._values(j)
        if not all(map(is_number, values[:MOST_NUMERIC_LEVELS])):
            return True
        if any(is_padded(text) for text in values if text[0] == "0"):
            return True
        return has_bare_integers(values) and any(map(unclear_mark, values)) and not _shown(values)

    def _marks(self, place_of: dict[str, int], chosen: dict[str, int], request: Request) -> Marks:
        """What the chosen columns show or, failing that, the others, or else the usual mark."""
        marks = Marks(_USUAL_MARK.get(self._separator, "."))
        if request.options.decimal:
            return marks
        unclear = {}
        for name, j in chosen.items():
            values = [] if request.is_categorical(name) else self._values(j)
            for mark, text in _shown(values).items():
                marks.shown.setdefault(mark, self._example(j, text))
            if not marks.shown and (text := next(filter(unclear_mark, values), "")):
                unclear[name] = self._example(j, text)
        if marks.mark or not unclear:
            return marks
        others = (j for name, j in place_of.items() if name not in chosen)
        shown = {m: self._example(j, t) for j in others for m, t in _shown(self._values(j)).items()}
        signs = {unclear_mark(example.text): example for example in unclear.values()}
        if len(shown) == 1:
            marks.shown |= shown
        elif marks.usual and list(signs) == [marks.usual]:
            marks.shown[marks.usual] = signs[marks.usual]
            # Where 29.000 is common, whole numbers further down do not speak for thousands.
            by_chance = max(1, len(self._numbers) / 100)
            marks.unclear = {
                name: example
                for name, example in unclear.items()
                if sum(cell.endswith("000") for cell in self.columns[chosen[name]]) <= by_chance
            }
        return marks

    def _quoted(self, lines: list[str], named: list[int]) -> tuple[set[int], bool]:
        """The columns whose values are all in needless quotes, and whether any number is bare."""
        if '"' not in (text := "".join(lines)):
            return set(), True
        separator = self._separator
        masked = _QUOTED.sub(lambda m: "\1" if separator in m[0] else "\0", text).split("\n")
        records = [r for r in split_fields(masked[:-1], separator) if len(r) == self._width]
        if not records:
            return set(), True
        columns = [set(map(str.strip, column)) for column in zip(*records, strict=True)]
        bare = {j: [c for c in columns[j] - {"\0", "\1"} if not is_token(c)] for j in named}
        quoted = {j for j in named if not bare[j] and columns[j] & {"\0", "\1"}}
        # A decimal comma between commas needs its quotes.
        quoted -= {j for j in quoted if "\1" in columns[j] and all(map(is_number, self._values(j)))}
        return quoted, any(cells and all(map(is_number, cells)) for cells in bare.values())


def _shown(values: Sequence[str]) -> dict[str, str]:
    """The decimal marks that a column shows, unless it opens with words."""
    return shown_marks(values) if all(map(is_number, values[:MOST_NUMERIC_LEVELS])) else {}
