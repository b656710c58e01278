"""CSV, TSV and whitespace-separated text as tables."""

import csv
import io
import re

import pandas as pd
from charset_normalizer import from_bytes

from causaldsl.errors import DataError
from causaldsl.tables.frames import from_columns
from causaldsl.tables.table import Table, check_width

_WHITESPACE = r"\s+"
_MISSING = ["*", "?", "."]  # Beside those that pandas knows, such as NA.
_POINT = re.compile(r"(?<!\d)\d*\.\d+")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_LAYOUT = "the first line must name the columns, and each later line must have one value for each"


def from_text(content: bytes | str) -> Table:
    """A table from a header line and rows of numbers. Empty rows are skipped."""
    lines = io.StringIO(_decode(content), newline=None).readlines()
    numbers = [number for number, line in enumerate(lines, 1) if line.strip(",; \t\n")]
    lines = [lines[number - 1] for number in numbers]
    if len(lines) < 2:
        raise DataError(f"the table has no rows; {_LAYOUT}")
    separator = _separator(lines)
    records = csv.reader(_spaced(lines, separator), delimiter=separator, skipinitialspace=True)
    try:
        names = next(records)
        check_width(len(names))
        _check_header(names, lines[1], numbers[0])
        height = records.line_num
        for record in records:
            if len(record) != len(names):
                raise DataError(
                    f"line {numbers[records.line_num - 1]} and line {numbers[0]} differ in their "
                    f"number of fields ({len(record)} and {len(names)}); {_LAYOUT}"
                )
        body = "".join(lines[height:])
        frame = _parse(body, separator, _decimal_mark(body, separator, numbers[height:]))
    except (csv.Error, pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise DataError(f"the table cannot be read, perhaps for an open quote: {error}") from None
    return from_columns(names, frame, lambda row: f"line {numbers[height + row]}")


def _decode(content: bytes | str) -> str:
    text = content if isinstance(content, str) else from_bytes(content).best()
    if text is None or "\0" in str(text):
        raise DataError("the file is not text; save the table as CSV or TSV")
    return str(text).removeprefix("\ufeff")


def _separator(lines: list[str]) -> str:
    try:
        return csv.Sniffer().sniff(lines[0] + lines[1], ",\t;").delimiter
    except csv.Error:
        return " "


def _spaced(lines: list[str], separator: str) -> list[str]:
    """The lines, without the spaces that would count as fields where spaces separate."""
    return [line.strip().replace("\t", " ") for line in lines] if separator == " " else lines


def _check_header(names: list[str], next_line: str, line: int) -> None:
    if sum(map(bool, names)) == 1 and len(re.findall("[,;\t]", next_line)) > 1:
        raise DataError(f"line {line} looks like a title, with one name; {_LAYOUT}")
    cells = pd.Series([name.replace(",", ".") for name in names if name not in ("", "NA")])
    if pd.to_numeric(cells, errors="coerce").notna().all():
        raise DataError(f"line {line} holds numbers and no header; {_LAYOUT}")


def _decimal_mark(body: str, separator: str, numbers: list[int]) -> str:
    """Spreadsheets use semicolons where the comma is the decimal mark and points mark thousands."""
    if separator != ";":
        return "."
    point = _POINT.search(body)
    if point and ("," in body or all(map(_THOUSANDS.fullmatch, _POINT.findall(body)))):
        line = numbers[body.count("\n", 0, point.start())]
        raise DataError(
            f"line {line}: the point in {point[0]!r} could be a decimal mark or a thousands "
            "separator; save the table with commas between fields and no thousands separators"
        )
    return "," if "," in body else "."


def _parse(body: str, separator: str, decimal: str) -> pd.DataFrame:
    return pd.read_csv(
        io.StringIO(body),
        sep=_WHITESPACE if separator == " " else separator,
        header=None,
        decimal=decimal,
        na_values=_MISSING,
        skipinitialspace=True,
        low_memory=False,
    )
