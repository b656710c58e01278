"""Whether a text file writes one and a half as 1.5 or as 1,5."""

import re

from causaldsl.errors import DataError
from causaldsl.tables.cells import DecimalMark

_LEADING = r"[1-9]\d{0,2}"


def decimal_mark(body: str, separator: str, numbers: list[int]) -> DecimalMark:
    """The mark that the fields show; 1.234 and 1,234 show none. `numbers` are the lines'."""
    edge = r" \t\n" if separator == " " else re.escape(separator) + r"\n"

    def find(pattern: str, has_comma: bool = True) -> re.Match[str] | None:
        quote = '"' if has_comma and separator == "," else '"?'
        field = rf" {{0,20}}{quote}[-+−]?({pattern}){quote} {{0,20}}"
        return re.search(rf"(?<![^{edge}]){field}(?![^{edge}])", body)

    def where(found: re.Match[str]) -> str:
        return f"line {numbers[body.count(chr(10), 0, found.start())]}"

    may_have_comma = "," in body and (separator != "," or '"' in body)
    if separator != ";" and not (may_have_comma and find(r"[\d.]*,\d[\d.,eE+-]*")):
        return None
    comma = find(_plain(",") + "|" + _grouped(",", r"\.")) if may_have_comma else None
    point = "." in body and find(_plain(r"\."), has_comma=False)
    point = point or (find(_grouped(r"\.", ",")) if may_have_comma else None)
    if comma and point:
        raise DataError(
            f"{where(point)} has a decimal point in {point[1]!r}, and {where(comma)} a decimal "
            f"comma in {comma[1]!r}; use one decimal mark"
        )
    if comma or point:
        return "," if comma else "."
    # Spreadsheets use semicolons where the comma is the decimal mark and points group thousands.
    mark, word = (".", "point") if separator == ";" else (",", "comma")
    if mark in body and (unclear := find(rf"{_LEADING}[{mark}]\d{{3}}")):
        raise DataError(
            f"{where(unclear)}: the {word} in {unclear[1]!r} could be a decimal mark or a "
            "thousands separator; save the table with commas between fields, decimal points and "
            "no thousands separators"
        )
    return "," if separator == ";" else "."


def _plain(decimal: str) -> str:
    """Numbers in which `decimal` cannot be a thousands separator."""
    return rf"(?!{_LEADING}{decimal}\d{{3}}(?![\deE]))\d*{decimal}\d+(?:[eE][-+]?\d+)?"


def _grouped(decimal: str, group: str) -> str:
    """Numbers in which `group` can only be a thousands separator."""
    return rf"{_LEADING}(?:(?:{group}\d{{3}})+{decimal}\d+|(?:{group}\d{{3}}){{2,}})"
