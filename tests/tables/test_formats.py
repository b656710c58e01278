"""One table, in each format that holds it."""

import io

import numpy as np
import pandas as pd
import polars
import pytest

from causaldsl import DataError, UsageError, parse
from causaldsl.tables.read import read_table
from causaldsl.tables.table import Column

FRAME = pd.DataFrame(
    {"size": [1.5, np.nan, -3, 8], "smoker": ["yes", "no", None, "no"], "dose": [5, 9, 9, 5]}
)


def assert_is_the_table(table):
    assert table.columns == (
        Column("size"),
        Column("smoker", "binary", ("no", "yes")),
        Column("dose", "binary", (5, 9)),
    )
    expected = [[1.5, 1, 0], [np.nan, 0, 1], [-3, np.nan, 1], [8, 0, 0]]
    np.testing.assert_array_equal(table.values, expected)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "csv.bz2", "csv.xz", "zip", "parquet", "xlsx"])
def test_files(tmp_path, suffix):
    path = tmp_path / f"data.{suffix}"
    {"parquet": FRAME.to_parquet, "xlsx": FRAME.to_excel}.get(suffix, FRAME.to_csv)(path)
    assert_is_the_table(read_table(path))
    assert_is_the_table(read_table(io.BytesIO(path.read_bytes())))
    if suffix != "csv":
        with pytest.raises(DataError, match="cannot be read"):
            read_table(io.BytesIO(path.read_bytes()[:-30]))


def test_frames():
    assert_is_the_table(read_table(FRAME))
    assert_is_the_table(read_table(FRAME.convert_dtypes()))
    assert_is_the_table(read_table(FRAME.convert_dtypes(dtype_backend="pyarrow")))
    assert_is_the_table(read_table(FRAME.to_records(index=False)))
    frame = polars.from_pandas(FRAME)
    assert_is_the_table(read_table(frame))
    assert_is_the_table(read_table(frame.cast({"smoker": polars.Categorical})))
    with pytest.raises(UsageError, match="LazyFrame"):
        read_table(frame.lazy())


def test_a_sheet_with_a_title_and_gaps_beside_a_sheet_of_notes(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["first wave"]}).to_excel(book, sheet_name="notes", index=False)
        FRAME.to_excel(book, sheet_name="data", index=False, startrow=3, startcol=2)
        book.sheets["data"]["A1"] = "Survey"
        book.sheets["data"].insert_rows(6)
        book.sheets["data"].insert_cols(4)
    assert_is_the_table(read_table(path))
    with pytest.raises(DataError, match="row 7: column 'dose' has 9"):
        read_table(path, parse("discrete dose {5, 6}"))


def test_several_tables_need_a_choice(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        FRAME[:2].to_excel(book, sheet_name="pilot")
        FRAME.to_excel(book, sheet_name="main")
    with pytest.raises(DataError, match="'pilot', 'main'"):
        read_table(path)
    with pytest.raises(UsageError, match="did you mean 'main'"):
        read_table(f"{path}#mian")
    assert_is_the_table(read_table(f"{path}#main"))


@pytest.mark.parametrize("version", [114, 118])
def test_stata_value_labels(tmp_path, version):
    path = tmp_path / "data.dta"
    labels = {"smoker": {0: "no", 1: "yes"}, "dose": {5: "least"}}
    coded = FRAME.assign(smoker=[1, 0, np.nan, 0])
    coded.to_stata(path, write_index=False, value_labels=labels, version=version)
    assert_is_the_table(read_table(path))
    for model, first in [("binary smoker", 1), ("discrete smoker {yes, no}", 0)]:
        assert read_table(path, parse(model)).values[0, 1] == first


def test_stata_labels_that_are_numbers_or_repeat(tmp_path):
    path = tmp_path / "data.dta"
    labels = {"a": {1: "no", 2: "yes", 3: "no"}, "b": {1: "10", 2: "20", 3: "30"}}
    pd.DataFrame({"a": [1, 2, 3], "b": [1, 2, 3]}).to_stata(
        path, write_index=False, value_labels=labels
    )
    assert read_table(path).numbers().tolist() == [[1, 10], [2, 20], [3, 30]]
