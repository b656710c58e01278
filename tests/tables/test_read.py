"""Tables as people have them: the right numbers, or a message that names the cause."""

import io

import numpy as np
import pandas as pd
import pytest

from causaldsl import DataError, FileError, LimitError, UsageError, discover
from causaldsl.tables.read import read_table

CLEAN = "a,b\n1.5,2\n-3,40\n5,6\n"
VALUES = [[1.5, 2], [-3, 40], [5, 6]]


def read(text, encoding="utf-8"):
    return read_table(io.BytesIO(text.encode(encoding)))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.strip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " "),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        "\n" + CLEAN.replace("\n", "\n\n,\n"),
        "    a   b \n  1.5   2\n   -3  40\n    5   6\n",
        '"","a","b"\n"p",1.5,2\n"q",-3,40\n"r",5,6\n',
        ",a,b\n0,1.5,2\n1,-3,40\n7,5,6\n",
        "Unnamed: 0,a,b\n0,1.5,2\n1,-3,40\n2,5,6\n",
    ],
)
def test_dialects(text):
    table = read(text)
    assert (table.names, table.values.tolist()) == (("a", "b"), VALUES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_are_kept_exactly(encoding):
    table = read('größe (m),"a, ""b""",NA,007,a.1\n1,2,3,4,5\n', encoding)
    assert table.names == ("größe (m)", 'a, "b"', "NA", "007", "a.1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("1,2\n3,4\n", "line 1 holds numbers and no header"),
        ("a,a\n1,2\n", "more than one column is named 'a'"),
        ("a,b\n1,2\n\n3,\n", "line 4: column 'b' has a missing value"),
        ("a\tb\n1\t2\n*\t3\n", "line 3: column 'a' has a missing value"),
        ("a,b\n1,2\n3,-inf\n", "line 3: column 'b' has an infinite value"),
        ("a,b\n1,2\n3,high\n", "line 3: column 'b' has 'high'"),
        ("a\tb\n1\t2\n3\t1,234\n", "line 3: column 'b' has '1,234'"),
        ("a,b\n1,2\n3,4,5\n", "line 3 and line 1 differ .*3 and 2"),
        ("a,b\n1,2\n3\n", "line 3 and line 1 differ .*1 and 2"),
        ("a;b\n1,5;2\n3;1.234\n", "line 3: the point in '1.234'"),
        ("a;b\n1;987\n3;1.234\n", "line 3: the point in '1.234'"),
        ("Survey,,\na,b,c\n1,2,3\n", "line 1 looks like a title"),
        ("a,,b\n1,2,3\n", "column 2 has no name"),
        (",a\n0.5,2\n1.5,3\n", "column 1 has no name"),
        ('a,b\n1,2\n3,"4\n', "open quote"),
        ("a,b\n1,0.5\n0.5,1\n", "correlation matrix"),
        ("PAR1\0\0\x15\x04", "not text"),
    ],
)
def test_unusable_text(text, message):
    with pytest.raises(DataError, match=message):
        read(text)


def test_frames_and_arrays():
    frame = pd.DataFrame({"a": [1.5, -3, 5], 7: pd.array([2, 40, 6], "Int64")}, index=list("xyz"))
    assert (read_table(frame).names, read_table(frame).values.tolist()) == (("a", "7"), VALUES)
    assert read_table(np.array(VALUES, np.float32)).names == ("x0", "x1")


def test_polars():
    polars = pytest.importorskip("polars")
    table = read_table(polars.DataFrame({"a": [1.5, -3, 5], "b": [2, 40, 6]}))
    assert (table.names, table.values.tolist()) == (("a", "b"), VALUES)


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (pd.DataFrame({"a": pd.array([1, None], "Int64")}), DataError, "row 1: column 'a'"),
        (pd.DataFrame({"a": pd.Categorical([1, 2])}), DataError, "'a' has type category"),
        (pd.DataFrame({"a": pd.date_range("2020", periods=2)}), DataError, "'a' has type date"),
        (pd.DataFrame({"a": [1j, 2]}), DataError, "'a' has type complex"),
        (pd.DataFrame({"a": [[1], [2]]}), DataError, "row 0: column 'a'"),
        (pd.DataFrame(), DataError, "no columns"),
        (np.ma.masked_equal(VALUES, 40), DataError, "row 1: column 'x1' has a missing"),
        (np.ones(5), DataError, "shape"),
        (np.array([["a"]]), DataError, "real numbers"),
        (np.ones((1, 20_001)), LimitError, "20,001 columns"),
        (None, UsageError, "not a NoneType"),
        ("no such file.csv", FileError, "no such file.csv"),
    ],
)
def test_unusable_objects(data, error, message):
    with pytest.raises(error, match=message):
        read_table(data)


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_callers_data_are_left_alone(order):
    data = np.random.default_rng(0).normal(size=(20, 3)).copy(order)
    before = data.copy()
    discover(data)
    discover(pd.DataFrame(data, copy=False))
    assert np.array_equal(data, before)
    assert data.flags.writeable
