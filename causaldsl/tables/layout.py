"""Where the table lies among the lines of a text file or the rows of a sheet."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from causaldsl.errors import DataError
from causaldsl.tables.cells import MISSING, Cells, as_number

FIRST_LINES = 50
LAYOUT = "one line must name the columns, and each later line must have one value for each"
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)


def header_place(records: Sequence[Sequence[str]]) -> int:
    """Which of the first records is the header. Titles and notes above it fill few cells."""
    filled = [[cell.strip() for cell in record if cell.strip()] for record in records]
    width = max(map(len, filled[len(filled) // 2 :]))
    for place, (record, below) in enumerate(pairwise(records)):
        cells, next_cells = filled[place : place + 2]
        if cells and all(map(_is_number, cells)) and (len(cells) > 1 or len(next_cells) == 1):
            return place  # Not a title, and `check_names` will say that it is no header either.
        beside_index = width == 2 and len(cells) == 1 and record[1:2] == cells
        # Where spaces separate, a title has as many fields as words.
        is_prose = len(record) != len(below) and len(cells) != width == len(next_cells)
        if is_prose and not any(map(_is_number, next_cells)):
            continue
        if 2 * len(cells) > width or beside_index:
            return place
    return 0


def check_edges(cells: Cells, header: str) -> None:
    """Refuse a header that is data, and a last row that is not. `header` says where it is."""
    if not cells.values.size:
        return
    if all(_is_value(name, cells) for name in cells.names):
        raise DataError(f"{header} holds values and no header, or is repeated below; {LAYOUT}")
    if _has_second_header(cells):
        raise DataError(f"{cells.locate(0)} looks like a second header below {header}; {LAYOUT}")
    last = cells.values[-1]
    filled = np.flatnonzero(~np.isnan(last))
    if not filled.size or (labels := cells.labels.get(cells.names[filled[0]])) is None:
        return
    j = filled[0]
    text = labels.texts[int(last[j])]
    is_new = text not in MISSING and (cells.values[:, j] == last[j]).sum() == 1
    is_note = len(filled) == 1 < len(last) and as_number(text, cells.decimal) is None
    if is_new and (is_note or _SUMMARY.fullmatch(text)):
        raise DataError(
            f"{cells.locate(len(cells.values) - 1)}: {text[:40]!r} looks like a total or a note "
            "below the table; remove that row"
        )


def check_names(names: Sequence[str], header: str) -> None:
    """Refuse a header of numbers, before its repeats are taken for repeated names."""
    if all(name in MISSING or _is_number(name) for name in names):
        raise DataError(f"{header} holds numbers and no header; {LAYOUT}")


def _has_second_header(cells: Cells) -> bool:
    """Whether each cell of the first row is text that never recurs, while other text does."""
    if not len(cells.labels) == len(cells.names) > 1:
        return False
    recurs = (cells.values[1:] == cells.values[0]).any()
    most = max(len(labels.texts) for labels in cells.labels.values())
    return not recurs and 4 * most <= len(cells.values)


def _is_number(text: str) -> bool:
    return as_number(text.replace(",", ".")) is not None


def _is_value(name: str, cells: Cells) -> bool:
    if name in cells.labels and name in cells.labels[name].texts:
        return True
    return name in MISSING or as_number(name, cells.decimal) is not None
