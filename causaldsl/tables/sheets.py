"""The cells of a workbook's sheet."""

from collections.abc import Mapping

import pandas as pd

from causaldsl.errors import DataError, unknown
from causaldsl.tables.cells import Cells
from causaldsl.tables.frames import from_columns
from causaldsl.tables.layout import FIRST_LINES, LAYOUT, check_edges, check_names, header_place
from causaldsl.tables.table import check_width, listing


def from_sheets(sheets: Mapping[str, pd.DataFrame], chosen: str | None) -> Cells:
    """The table on the chosen sheet, or on the only one that is not empty."""
    if chosen is not None and chosen not in sheets:
        raise unknown("sheet", chosen, sheets)
    used = [chosen] if chosen else [name for name, sheet in sheets.items() if sheet.size]
    if len(used) > 1:
        raise DataError(
            f"the workbook has the sheets {listing(used)}; choose one by adding its name to the "
            f"path, as in 'book.xlsx#{used[0]}'"
        )
    sheet = sheets[used[0]] if used else pd.DataFrame()
    grid = sheet.mask(sheet.isin(["", " "])).dropna(how="all")
    if len(grid) < 2:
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
