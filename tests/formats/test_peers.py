"""Agreement with the tools themselves. Each test skips where its tool is not installed."""

import shutil
import subprocess
from pathlib import Path
from random import Random

import pytest
from support.graphs import random_diagram, renamed

from causaldsl import convert, load, parse
from causaldsl.formats.exchange import read_as
from causaldsl.formats.linear import slot_of, weights_of
from causaldsl.graphs.mag import mag_of
from causaldsl.graphs.pag import pag_of

SAMPLES = Path(__file__).with_name("samples")
NAMES = ["a b", 'q"r', "s\\t", "latent", "é", "-1"]


def in_r(package, function, texts, folder):
    """What an R function prints for each of the texts."""
    if not shutil.which("Rscript"):
        pytest.skip("needs R")
    for index, text in enumerate(texts):
        (folder / f"{index:04}").write_text(text, encoding="utf-8")
    code = (
        f"if (!require({package})) quit(status = 9); for (f in dir()) {{ ({function})"
        '(paste(readLines(f, encoding = "UTF-8"), collapse = "\\n")); cat("\\f") }'
    )
    done = subprocess.run(
        ["Rscript", "-e", code], cwd=folder, capture_output=True, encoding="utf-8"
    )
    if done.returncode == 9:
        pytest.skip(f"needs the R package {package}")
    assert done.returncode == 0, done.stderr
    return done.stdout.split("\f")[:-1]


def diagrams(count, **options):
    return [random_diagram(Random(seed), 6, confounding=0.2, **options) for seed in range(count)]


def awkward_graphs():
    graphs = diagrams(10, latents=1, selected=1)
    graphs = [renamed(g, dict(zip(g.nodes, NAMES, strict=True))) for g in graphs]
    return [*graphs, *map(mag_of, graphs), *(pag_of(mag_of(g)) for g in graphs)]


def test_dagitty_writes_back_what_it_is_given(tmp_path):
    texts = [convert(graph, "dagitty") for graph in awkward_graphs()]
    texts.append('dag { x [e,pos="1,2"] y [o] u [u] s [s] u -> {x -> y} s <- x; x -> y [beta=2] }')
    theirs = in_r("dagitty", "function(text) cat(dagitty(text))", texts, tmp_path)
    for ours, written in zip(texts, theirs, strict=True):
        assert read_as("dagitty", written, "theirs") == read_as("dagitty", ours, "ours")


def random_lavaan(rng):
    order = ["f", "g", "h", *"abcdeuvw"]
    lines = [f"{f} =~ {' + '.join(rng.sample('abcde', rng.randint(1, 2)))}" for f in "fgh"]
    lines += rng.choice([[], [], ["k =~ g + h"], ["k =~ h"]])
    for y in rng.sample(["g", "h", "u", "v", "w"], 3):
        causes = ["x", "z", "t", *(x for x in order[: order.index(y)] if x not in "abcde")]
        terms = [rng.choice(["", "", "0*", "2*"]) + x for x in rng.sample(causes, 2)]
        lines.append(f"{y} ~ {' + '.join(terms)}")
    return "\n".join(lines + rng.sample(["x ~~ z", "t ~~ t", "u ~~ 0*w", "z ~ 1", "x ~~ 0.1*t"], 1))


def test_lavaan_finds_the_same_parameters(tmp_path):
    graphs = diagrams(30, latents=2)
    texts = [convert(graph, "lavaan") for graph in graphs]
    texts += [random_lavaan(Random(seed)) for seed in range(25)]
    texts.append((SAMPLES / "study.lav").read_text())
    labelled = "group =~ NA*a + l*a + l*b + .5*c; group ~~ 1*group; level ~ -2*group + x; a ~~ v*b"
    texts += [
        convert(read_as("lavaan", text, "file"), "lavaan") for text in (labelled, *texts[-9:-1])
    ]
    function = (
        "function(text) write.table(parTable(suppressWarnings(sem(text, do.fit = FALSE)))"
        '[c("lhs", "op", "rhs", "ustart")], sep = ",", quote = FALSE, col.names = FALSE)'
    )
    for text, table in zip(texts, in_r("lavaan", function, texts, tmp_path), strict=True):
        theirs = {}
        for _, a, operator, b, value in (line.split(",") for line in table.splitlines()):
            slot = {"=~": (b, "~", a), "~": (a, "~", b), "~~": (min(a, b), "~~", max(a, b))}
            is_variance = a == b and operator == "~~"
            if operator in slot and value != ("NA" if is_variance else "0"):
                theirs[slot[operator]] = None if value == "NA" else float(value)
        model = read_as("lavaan", text, "file")
        fixed = {slot: w for slot, w in weights_of(model).items() if isinstance(w, float)}
        slots = [*map(slot_of, model.graph.edges), *(slot for slot in fixed if slot[0] == slot[2])]
        assert {slot: fixed.get(slot) for slot in slots} == theirs, text


def test_graphviz_reads_our_dot_and_we_read_its_own():
    pygraphviz = pytest.importorskip("pygraphviz")
    for graph in awkward_graphs():
        theirs = pygraphviz.AGraph(string=convert(graph, "dot"))
        assert set(theirs.nodes()) == set(graph.nodes)
        theirs.layout("dot")
        assert read_as("dot", theirs.string(), "theirs").graph == graph


def test_pgmpy_reads_our_bif_and_we_read_its_own():
    readwrite = pytest.importorskip("pgmpy.readwrite")
    model = load(SAMPLES / "rain.bif")
    theirs = readwrite.BIFReader(string=convert(model, "bif")).get_model()
    assert theirs.get_cpds("wet").get_value(wet="12+", rain="yes") == 0.6
    back = parse(str(readwrite.BIFWriter(theirs)), format="bif")
    assert (set(back.mechanisms), set(back.kinds)) == (set(model.mechanisms), set(model.kinds))
