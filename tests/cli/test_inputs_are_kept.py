"""No command or function overwrites an input, whichever way it is named."""

import os
import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

import causaldsl as cd
from causaldsl.cli.app import app

MODEL = 'x := Normal(0, 1)\ny := 2*x + Normal(0, 1)\ndata P(*) from "{}"\nquery E[y | do(x = 1)]\n'


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "m.scm").write_text(MODEL.format("../rows.csv"))
    (tmp_path / "sheet.scm").write_text(MODEL.format("book.xlsx#Sheet1"))
    (tmp_path / "plain.scm").write_text("x -> y")
    rows = pd.DataFrame({"x": [i % 7 / 3 + i for i in range(30)], "y": [i**0.5 for i in range(30)]})
    rows.to_csv("rows.csv", index=False)
    rows.to_csv("other.csv", index=False)
    rows.to_excel("book.xlsx", index=False)
    (tmp_path / "soft").symlink_to("rows.csv")
    (tmp_path / "hard").hardlink_to("rows.csv")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(folder, line):
    before = contents(folder)
    ended = CliRunner().invoke(app, line.split())
    assert "is an input, and is never overwritten" in str(ended.exception)
    assert contents(folder) == before


@pytest.mark.parametrize(
    "line",
    [
        "check {}",
        "convert {}",
        "identify {}",
        "adjust {}",
        "project {} --to cpdag",
        "draw {}",
        "draw plain.scm --truth {}",
        "compare plain.scm {}",
        "simulate {}",
        "compute {}",
        "estimate {}",
        "report {}",
        "fit {} other.csv",
        "falsify {} other.csv",
        "discover {}",
        "discover other.csv --knowledge {}",
        "test other.csv -x x -y y --model {}",
    ],
)
@pytest.mark.parametrize(
    ("model", "table"), [("sub/m.scm", "rows.csv"), ("sheet.scm", "book.xlsx")]
)
def test_a_table_that_the_model_names(folder, line, model, table):
    assert_refused(folder, f"{line.format(model)} --format json -o {table}")


@pytest.mark.parametrize(
    "line",
    [
        "discover book.xlsx#Sheet1 --format scm -o book.xlsx",
        "discover rows.csv --format scm -o soft",
        "discover soft --format scm -o hard",
        "discover rows.csv --format scm -o sub/../rows.csv",
        "discover ~/rows.csv --format scm -o rows.csv",
        "discover rows.csv --bootstrap 2 --checkpoint hard",
        "estimate sub/m.scm --source P(*)=book.xlsx#Sheet1 --format text -o book.xlsx",
        "convert scm:plain.scm -o plain.scm",
    ],
)
def test_other_names_of_an_input(folder, monkeypatch, line):
    monkeypatch.setenv("HOME", str(folder))
    assert_refused(folder, line)


@pytest.mark.parametrize(
    ("arguments", "stdin", "stdout"),
    [
        ("check - --format scm -o plain.scm", "plain.scm", os.devnull),
        ("check - --format scm -o book.xlsx", "sheet.scm", os.devnull),
        ("check sub/m.scm", os.devnull, "rows.csv"),
    ],
)
def test_standard_streams(folder, arguments, stdin, stdout):
    before, command = contents(folder), [sys.executable, "-m", "causaldsl", *arguments.split()]
    with (folder / stdin).open("rb") as source, (folder / stdout).open("ab") as sink:
        ended = subprocess.run(command, stdin=source, stdout=sink, stderr=subprocess.PIPE)
    assert b"never overwritten" in ended.stderr
    assert contents(folder) == before


def test_functions(folder, monkeypatch):
    (folder / "empty.json").touch()
    (folder / "k.scm").write_text(MODEL.format("empty.json"))
    (folder / "set.csv").write_text((folder / "rows.csv").read_text())
    (folder / "both.scm").write_text('x -> y; data P(*); data P(* | do(x)) from "set.csv"')
    before, drawing = contents(folder), cd.draw(cd.load("k.scm"))
    with pytest.raises(cd.UsageError, match="never overwritten"):
        cd.discover("rows.csv", knowledge=cd.load("both.scm"), bootstrap=2, checkpoint="set.csv")
    monkeypatch.chdir("sub")
    with pytest.raises(cd.UsageError, match="never overwritten"):
        drawing.save("../empty.json")
    assert contents(folder) == before


def test_what_one_command_read_the_next_may_replace(folder):
    for line in ("check plain.scm", "convert sheet.scm -o plain.scm"):
        assert CliRunner().invoke(app, line.split()).exit_code == 0
    assert "book.xlsx" in (folder / "plain.scm").read_text()
