import os
import subprocess
import sys
from unicodedata import normalize

import pytest

from causaldsl import FileError, ModelError, UsageError, load, parse
from causaldsl.api.models import as_model, as_query, load_bytes

CLEAN = 'größe -> "blood pressure"  # why\nâge -> größe\ny := -2*âge <= 1\n'
MODEL = "x -> y\nquery ate: E[y | do(x = 1)] - E[y | do(x = 0)]\nquery P(y)"


@pytest.mark.parametrize(
    "data",
    [
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32")),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(" ->", "\t->").replace(" ", "\u00a0").encode(),
        CLEAN.replace('"blood pressure"', "“blood pressure”").encode(),
        CLEAN.replace("->", "→").replace("-2*", "−2×").replace("<=", "≤").encode(),
        CLEAN.replace("âge", normalize("NFD", "âge"), 1).encode(),
    ],
    ids=["bom", "utf-16", "utf-32", "notepad", "cr", "spaces", "quotes", "signs", "nfd"],
)
def test_files_as_they_are_saved(data):
    assert load_bytes(data, "file") == parse(CLEAN)


@pytest.mark.parametrize("name", ["é", "µ", "α", "Δx", "ÄÖ", "年齢", "возраст", "आयु"])
def test_short_utf8_files(name):
    assert load_bytes(f"{name}->y".encode(), "file").graph.nodes == (name, "y")


def test_a_file_that_is_not_text():
    with pytest.raises(FileError, match=r"book\.xlsx is not text"):
        load_bytes(b"PK\x03\x04\x14\x00\x06\x00\x08\x00\x00\x00!\x00\xa4\x9b", "book.xlsx")


def test_a_code_page_is_not_guessed():
    with pytest.raises(FileError, match="save the model as UTF-8"):
        load_bytes(CLEAN.encode("cp1252"), "file")


def test_paths(tmp_path):
    path = tmp_path / "model.scm"
    with pytest.raises(FileError, match="no such file"):
        load(path)
    with pytest.raises(FileError, match="cannot read"):
        load(tmp_path)
    path.write_text(MODEL)
    assert as_model(str(path)) == parse(MODEL)
    assert as_model(path).path == path


def test_as_model():
    model = parse(MODEL)
    assert as_model(model) is model
    assert as_model(model.graph) == parse("x -> y")
    with pytest.raises(UsageError, match="read it with parse"):
        as_model("x -> y")
    with pytest.raises(UsageError, match="type int"):
        as_model(3)


def test_as_query():
    model = parse(MODEL)
    ate, marginal = model.queries
    assert as_query(model, "ate") is as_query(model, " query ate ") is ate
    assert as_query(model, "P(y)") == as_query(model, "query P(y)\n") == marginal
    assert as_query(model, "half: ate / 2").name == "half"
    assert as_query(parse("x -> y; query P(y)"), None) == marginal
    with pytest.raises(UsageError, match="2 queries; choose from 'ate', 'P"):
        as_query(model, None)
    with pytest.raises(ModelError, match=r"<query>:1:10: error: the model has no variable 'z'"):
        as_query(model, "P(y | do(z))")
    with pytest.raises(ModelError, match="no variable 'y'"):
        as_query(parse("a -> b"), marginal)


@pytest.mark.skipif(sys.platform != "linux", reason="sets the cache folder through XDG")
def test_the_parser_cache_is_kept_repaired_and_optional(tmp_path):
    def run(cache):
        code = (
            "import sys, causaldsl; print(causaldsl.parse('a -> b').graph.nodes,"
            " {'numpy', 'sympy', 'pandas'} & set(sys.modules))"
        )
        environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
        done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
        assert (done.stdout, done.stderr) == (b"('a', 'b') set()\n", b"")

    run(tmp_path)
    (tables,) = (tmp_path / "causaldsl").iterdir()
    tables.write_bytes(tables.read_bytes()[:1000])
    run(tmp_path)
    assert tables.stat().st_size > 1000
    run(tables / "a file cannot hold a folder")
