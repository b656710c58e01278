"""The cells of CSV, TSV and whitespace-separated text."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from causaldsl.errors import DataError
from causaldsl.tables.cells import MISSING, Cells, as_number
from causaldsl.tables.decimals import decimal_mark
from causaldsl.tables.frames import from_columns
from causaldsl.tables.layout import FIRST_LINES, LAYOUT, check_edges, check_names, header_place
from causaldsl.tables.matrices import from_matrix_lines
from causaldsl.tables.table import Covariance, check_width

# In order of preference: a comma may also be a decimal mark.
_SEPARATORS = ["\t", ";", ",", "|"]
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BLANK = ',;" \t\n\f\xa0'
_SNIFFED = 20_000  # Characters.
_NUMPY_NUMBER = re.compile(r"-?\d\.\d{18}e[+-]\d+")


def from_text(
    content: bytes | str, levels: Collection[object], rows: int | None
) -> Cells | Covariance:
    """A table or a matrix. No text among the declared `levels` counts as missing."""
    lines = io.StringIO(_decode(content), newline=None).readlines()
    numbers = [number for number, line in enumerate(lines, 1) if line.strip(_BLANK)]
    lines = [lines[number - 1] for number in numbers]
    if len(lines) < 2:
        raise DataError(f"the table has no rows; {LAYOUT}")
    if matrix := from_matrix_lines(lines, numbers, rows):
        return matrix
    try:
        return _from_lines(lines, numbers, sorted(MISSING.difference(levels)))
    except (csv.Error, pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise DataError(f"the table cannot be read, perhaps for an open quote: {error}") from None


def _decode(content: bytes | str) -> str:
    text: object = content
    if isinstance(content, bytes):
        # A few accents are too little to choose among code pages by, or to overrule valid UTF-8.
        fits = from_bytes(content, cp_isolation=_ENCODINGS, threshold=np.inf)
        text = min(fits, key=lambda fit: "utf_8" not in fit.could_be_from_charset, default=None)
    if text is None or "\0" in str(text):
        raise DataError(
            "the file is not text in UTF-8, UTF-16 or Windows-1252, nor Parquet, Excel or Stata; "
            "save the table as UTF-8 CSV"
        )
    return str(text).removeprefix("\ufeff").removesuffix("\x1a")


def _from_lines(lines: list[str], numbers: list[int], missing: list[str]) -> Cells:
    separator = _separator(lines)
    records = _records(lines, separator)
    first = list(islice(records, FIRST_LINES))
    place = header_place([record for _, _, record in first])
    start, end, names = first[place]
    names, header = [name.strip() for name in names], f"line {numbers[start]}"
    check_width(len(names))
    check_names(names, header)
    if place and any(as_number(name) is not None for name in names):
        raise DataError(
            f"{header} has numbers, but the line above it is no header with fields parted by "
            f"{separator!r}; {LAYOUT}"
        )
    if place + 1 == len(first):
        raise DataError(f"the table has no rows, perhaps for an open quote; {LAYOUT}")
    width = len(first[place + 1][2])
    if lines[start].startswith("# "):
        names = _uncommented(names, first[place + 1][2])
    # As pandas prints a frame: the row labels start their lines, with spaces above them.
    overhangs = separator == " " == lines[start][0] and all(line[0] != " " for line in lines[end:])
    starts = []
    for start, _, record in chain(first[place + 1 :], records):
        if len(record) != width or not _fits(names, record):
            raise DataError(
                f"line {numbers[start]} and {header} differ in their number of fields "
                f"({len(record)} and {len(names)}); {LAYOUT}"
            )
        starts.append(numbers[start])
    body = "".join(lines[end:])
    decimal = decimal_mark(body, separator, numbers[end:])
    frame = pd.read_csv(
        io.BytesIO(body.encode(errors="replace")),
        sep=r"\s+" if separator == " " else separator,
        header=None,
        decimal=decimal or ".",
        na_values=missing,
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
    )
    line_of = np.array(starts)
    names = _padded(names, frame, header, overhangs)
    cells = from_columns(names, frame, lambda row: f"line {line_of[row]}")
    cells = replace(cells, decimal=decimal)
    check_edges(cells, header)
    return cells


def _separator(lines: list[str]) -> str:
    """Sniffed from the first lines or, if a title spoils those, from some below them."""
    third = min(len(lines), FIRST_LINES) // 3
    sample = lines[third : max(2 * third + 1, 2)]
    sniffer = csv.Sniffer()
    sniffer.preferred = _SEPARATORS
    fitting = max(1, _SNIFFED // max(map(len, lines[:FIRST_LINES])))
    texts = ["".join(lines[: min(fitting, 10)])] if fitting > 2 else []
    texts.append("".join(sample[-fitting:]))
    # Lines of unequal length agree on no separator, and one of them alone still shows it.
    for text in [*texts, *(line for line in sample if '"' not in line)]:
        with suppress(csv.Error):
            return sniffer.sniff(text[:_SNIFFED], "".join(_SEPARATORS)).delimiter
    return " "


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """Each record's fields, after the range of lines that it takes."""
    spaced = (line.strip().replace("\t", " ") for line in lines) if separator == " " else lines
    reader = csv.reader(spaced, delimiter=separator, skipinitialspace=True)
    start = 0
    for record in reader:
        yield start, reader.line_num, record
        start = reader.line_num


def _uncommented(names: list[str], row: list[str]) -> list[str]:
    """The names without the "# " that numpy.savetxt puts first. "# of visits" is a name, though."""
    if names[0] == "#":
        return names[1:] if len(names) == len(row) + 1 else names
    name = names[0][1:].strip()
    is_numeric = all(cell in MISSING or as_number(cell) is not None for cell in row)
    is_numpy = any(map(_NUMPY_NUMBER.fullmatch, row)) or (is_numeric and " " not in name)
    return [name, *names[1:]] if is_numpy else names


def _fits(names: list[str], record: list[str]) -> bool:
    """Lines may end in spare separators, and R writes no field above its row names."""
    spare = names[len(record) :] or record[len(names) + 1 :]
    return not any(spare)


def _padded(names: list[str], frame: pd.DataFrame, header: str, overhangs: bool) -> list[str]:
    """One name for each column, where the header has fewer or more fields than the rows."""
    width = frame.shape[1]
    if width > len(names) and frame.iloc[:, len(names)].notna().any():
        first = frame.iloc[:, 0]
        counts_rows = first.dtype.kind == "i" and first.iloc[0] in (0, 1)
        counts_rows = counts_rows and bool((np.diff(first) == 1).all())
        if not (overhangs or counts_rows or (first.dtype.kind == "O" and first.is_unique)):
            raise DataError(f"{header} has {len(names)} names for {width} columns; {LAYOUT}")
        names = ["", *names]
    return (names + [""] * width)[:width]
