"""The cells of a workbook's sheet."""

from collections.abc import Mapping

import pandas as pd

from causaldsl.errors import DataError, unknown
from causaldsl.tables.cells import Cells
from causaldsl.tables.frames import from_columns
from causaldsl.tables.layout import FIRST_LINES, LAYOUT, check_edges, check_names, header_place
from causaldsl.tables.table import check_width, listing


def from_sheets(sheets: Mapping[str, pd.DataFrame], chosen: str | None) -> Cells:
    """The table on the chosen sheet, or on the only one that holds more than notes."""
    if chosen is not None and chosen not in sheets:
        raise unknown("sheet", chosen, sheets)
    grids = {name: _without_empty_rows(sheet) for name, sheet in sheets.items()}
    filled = [name for name, grid in grids.items() if len(grid) > 1]
    tables = [name for name in filled if not _is_notes(grids[name])]
    used = [chosen] if chosen else tables or filled
    if len(used) > 1:
        raise DataError(
            f"the workbook has the sheets {listing(used)}; choose one by adding its name to the "
            f"path, as in 'book.xlsx#{used[0]}'"
        )
    if not used or len(grid := grids[used[0]]) < 2:
        raise DataError(f"the sheet has no rows; {LAYOUT}")
    check_width(grid.shape[1])
    first = [
        ["" if pd.isna(cell) else str(cell).strip() for cell in row]
        for row in grid.iloc[:FIRST_LINES].to_numpy().tolist()
    ]
    place = header_place(first)
    header, body = f"row {grid.index[place] + 1}", grid.iloc[place + 1 :].infer_objects()
    check_names(first[place], header)
    cells = from_columns(first[place], body, lambda row: f"row {body.index[row] + 1}")
    check_edges(cells, header)
    return cells


def _without_empty_rows(sheet: pd.DataFrame) -> pd.DataFrame:
    return sheet.mask(sheet.isin(["", " "])).dropna(how="all")


def _is_notes(grid: pd.DataFrame) -> bool:
    """Whether each row is one piece of text."""
    return bool((grid.notna().sum(axis=1) == 1).all()) and all(
        isinstance(cell, str) for cell in grid.stack().dropna()
    )
