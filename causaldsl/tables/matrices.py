"""Covariance matrices as they are typed: Tetrad's layout, and bare triangles."""

import re

import numpy as np

from causaldsl.errors import DataError
from causaldsl.tables.cells import as_number
from causaldsl.tables.table import Covariance, check_width

_SAMPLE_SIZE = re.compile(r"\s*(\d{1,15})[\s,;]*")


def from_matrix_lines(lines: list[str], numbers: list[int], rows: int | None) -> Covariance | None:
    """The matrix under a line of names, if a sample size is above it or it is a bare triangle."""
    top = int(lines[0].strip().lower() == "/covariance")
    size = _SAMPLE_SIZE.fullmatch(lines[top])
    top += bool(size)
    if len(lines) < top + 2:
        return None
    separator = next((mark for mark in "\t;," if mark in lines[top].strip(",;\t\n")), None)
    names = _fields(lines[top], separator)
    if all(as_number(name) is not None for name in names):
        return None
    lengths = [len(_fields(line, separator)) for line in lines[top + 1 : top + 3]]
    if not size and (lengths != [1, 2] or len(lines) != top + 1 + len(names)):
        return None
    if not size and rows is None:
        raise DataError("the table is a triangle of covariances; give its sample size as `rows`")
    check_width(len(names))
    if (height := len(lines) - top - 1) != len(names):
        if lengths[0] > 1:
            return None  # A table whose title is a number, such as a year.
        raise DataError(f"line {numbers[top]} names {len(names)} variables, for {height} rows")
    matrix = np.full((height, height), np.nan)
    for i, (line, number) in enumerate(zip(lines[top + 1 :], numbers[top + 1 :], strict=True)):
        fields = _fields(line, separator if separator and separator in line else None)
        if len(fields) not in (i + 1, height):
            raise DataError(
                f"line {number} has {len(fields)} values; row {i + 1} of the matrix needs "
                f"{i + 1} in a triangle and {height} in a square"
            )
        matrix[i, : len(fields)] = [_entry(field, number) for field in fields]
    return Covariance(matrix, int(size[1]) if size else rows or 0, names)


def _fields(line: str, separator: str | None) -> list[str]:
    return [field.strip(' "') for field in line.strip(",; \t\n").split(separator)]


def _entry(field: str, line: int) -> float:
    # Nobody groups the thousands of a covariance, so a comma within a field is a decimal mark.
    if (number := as_number(field.replace(",", "."))) is None:
        raise DataError(f"line {line}: the matrix has {field[:40]!r}, which is not a number")
    return number
