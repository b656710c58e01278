"""The cells of CSV, TSV and whitespace-separated text."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from causaldsl.errors import DataError
from causaldsl.tables.cells import MISSING, Cells, DecimalMark
from causaldsl.tables.frames import from_columns
from causaldsl.tables.layout import FIRST_LINES, LAYOUT, check_edges, check_names, header_place
from causaldsl.tables.matrices import from_matrix_lines
from causaldsl.tables.table import Covariance, check_width

# In order of preference: a comma may also be a decimal mark.
_SEPARATORS = ["\t", ";", ",", "|"]
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SNIFFED = 20_000  # Characters.


def from_text(
    content: bytes | str, levels: Collection[object], rows: int | None
) -> Cells | Covariance:
    """A table or a matrix. No text among the declared `levels` counts as missing."""
    lines = io.StringIO(_decode(content), newline=None).readlines()
    numbers = [number for number, line in enumerate(lines, 1) if line.strip(',;" \t\n')]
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
    if place + 1 == len(first):
        raise DataError(f"the table has no rows, perhaps for an open quote; {LAYOUT}")
    width = len(first[place + 1][2])
    starts = []
    for start, _, record in (each for part in (first[place + 1 :], records) for each in part):
        if len(record) != width or not _fits(names, record):
            raise DataError(
                f"line {numbers[start]} and {header} differ in their number of fields "
                f"({len(record)} and {len(names)}); {LAYOUT}"
            )
        starts.append(numbers[start])
    body = "".join(lines[end:])
    decimal = _decimal_mark(body, separator, numbers[end:])
    frame = pd.read_csv(
        io.BytesIO(body.encode(errors="replace")),
        sep=r"\s+" if separator == " " else separator,
        header=None,
        decimal=decimal or ".",
        na_values=missing,
        keep_default_na=False,
        skipinitialspace=True,
        float_precision="round_trip",
        low_memory=False,
    )
    line_of = np.array(starts)
    cells = from_columns(_padded(names, frame, header), frame, lambda row: f"line {line_of[row]}")
    cells = replace(cells, decimal=decimal)
    check_edges(cells, header)
    return cells


def _separator(lines: list[str]) -> str:
    """Sniffed from lines that are clear of titles and of notes at the end."""
    third = min(len(lines), FIRST_LINES) // 3
    sample = lines[third : max(2 * third + 1, 2)]
    sniffer = csv.Sniffer()
    sniffer.preferred = _SEPARATORS
    fitting = max(1, _SNIFFED // max(map(len, sample)))
    try:
        text = "".join(sample[-fitting:])[:_SNIFFED]
        return sniffer.sniff(text, "".join(_SEPARATORS)).delimiter
    except csv.Error:
        return " "


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """Each record's fields, after the range of lines that it takes."""
    spaced = (line.strip().replace("\t", " ") for line in lines) if separator == " " else lines
    reader = csv.reader(spaced, delimiter=separator, skipinitialspace=True)
    start = 0
    for record in reader:
        yield start, reader.line_num, record
        start = reader.line_num


def _fits(names: list[str], record: list[str]) -> bool:
    """Lines may end in spare separators, and R writes no field above its row names."""
    spare = names[len(record) :] or record[len(names) + 1 :]
    return not any(spare)


def _padded(names: list[str], frame: pd.DataFrame, header: str) -> list[str]:
    """One name for each column, where the header has fewer or more fields than the rows."""
    width = frame.shape[1]
    if width > len(names) and frame.iloc[:, len(names)].notna().any():
        first = frame.iloc[:, 0]
        counts_rows = first.dtype.kind == "i" and first.tolist() == list(range(1, len(first) + 1))
        if not (counts_rows or (first.dtype.kind == "O" and first.is_unique)):
            raise DataError(f"{header} has {len(names)} names for {width} columns; {LAYOUT}")
        names = ["", *names]
    return (names + [""] * width)[:width]


def _decimal_mark(body: str, separator: str, numbers: list[int]) -> DecimalMark:
    """The mark that the file's numbers show. 1.234 and 1,234 show nothing by themselves."""
    edge = re.escape(separator) + (r"\t" if separator == " " else "")

    def find(mark: str, pattern: str) -> re.Match[str] | None:
        if mark not in body or (separator == mark and '"' not in body):
            return None
        if separator == "," and (mark == "," or "," in pattern):
            return re.search(rf'(?<![^,\n ])"[-+−]?({pattern})"(?![^,\n ])', body)
        return re.search(rf'(?<![^{edge}\n])[ "]{{0,9}}[-+−]?({pattern})[ "]*(?![^{edge}\n])', body)

    def where(found: re.Match[str]) -> str:
        return f"line {numbers[body.count(chr(10), 0, found.start())]}"

    if separator != ";" and not find(",", r"[\d.]*,\d[\d.,eE+-]*"):
        return None
    comma = find(",", _shown(",")) or find(",", _grouped(",", r"\."))
    point = find(".", _shown(r"\.")) or find(".", _grouped(r"\.", ","))
    if comma and point:
        raise DataError(
            f"{where(point)} has a decimal point in {point[1]!r}, and {where(comma)} a decimal "
            f"comma in {comma[1]!r}; use one decimal mark"
        )
    if comma or point:
        return "," if comma else "."
    # Spreadsheets use semicolons where the comma is the decimal mark and points group thousands.
    mark, word = (".", "point") if separator == ";" else (",", "comma")
    if unclear := find(mark, rf"\d{{1,3}}[{mark}]\d{{3}}"):
        raise DataError(
            f"{where(unclear)}: the {word} in {unclear[1]!r} could be a decimal mark or a "
            "thousands separator; save the table with commas between fields, decimal points and "
            "no thousands separators"
        )
    return "," if separator == ";" else "."


def _shown(decimal: str) -> str:
    """Numbers in which `decimal` cannot be a thousands separator."""
    return rf"(?![1-9]\d{{0,2}}{decimal}\d{{3}}(?![\deE]))\d*{decimal}\d+(?:[eE][-+]?\d+)?"


def _grouped(decimal: str, group: str) -> str:
    """Numbers in which `group` can only be a thousands separator."""
    return rf"[1-9]\d{{0,2}}(?:(?:{group}\d{{3}})+{decimal}\d+|(?:{group}\d{{3}}){{2,}})"
