import re
from pathlib import Path
from random import Random

import pytest
from support.commands import run

from causaldsl import (
    CausalDslError,
    CausalDslWarning,
    LimitError,
    ModelError,
    UsageError,
    load,
    parse,
)
from causaldsl.api.models import load_bytes
from causaldsl.formats.exchange import read_as
from causaldsl.ir.weights import weights_of

SAMPLES = Path(__file__).with_name("samples")
MEANINGS = {
    "study.dagitty": """
        latent "latent"; selection seen; show "blood pressure" at (1.5, 2)
        "latent" -> drug, "blood pressure"; seen <- age -> drug -> "blood pressure"
        age <-> "blood pressure"; query P("blood pressure" | do(drug))""",
    "study.dot": """
        latent U, "social class"; show U as "Unobserved Confounders"
        U -> x, y; "social class" -> x -> m -> y; m <-> z""",
    "study.gml": 'latent "social class"; "social class" -> café -> y; show café at (1, 2.5)',
    "found.txt": "graph pag; a, b o-> c; c -> d",
    "first.dagitty": """
        latent "social class"; "social class" -> drug, pain; drug -> pain; age <-> pain
        show drug at (0, -1.5); show pain at (2, 1); query P(pain | do(drug))""",
    **dict.fromkeys(
        ["soil.net", "soil.xmlbif"],
        """
        binary rain {yes, no}; binary hose {0, 1}; discrete soil {dry, "very wet", "<mud>"}
        show rain at (10, 20); rain ~ table() { 0.2, 0.8 }; hose ~ table() { 0.9, 0.1 }
        soil ~ table(rain, hose) {
            yes, 0: 0.1, 0.6, 0.3; yes, 1: 0, 0.5, 0.5; no, 0: 1, 0, 0; no, 1: 0.2, 0.7, 0.1
        }""",
    ),
    "knowledge.txt": "tiers a, b < c < d; forbid a -> b, d; forbid b -> a; c -> d",
    "rain.bif": """
        binary rain {yes, no}; discrete wet {"<5", "5-12", "12+"}; show rain at (10, 20)
        rain ~ table() { 0.2, 0.8 }
        wet ~ table(rain) { yes: 0.1, 0.3, 0.6; no: 0.7, 0.2, 0.1 }""",
}


def read(text, style):
    return read_as(style, text, "file")


def sample(name):
    return load_bytes((SAMPLES / name).read_bytes(), name)


@pytest.mark.parametrize("name", MEANINGS)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_file_is_known_by_its_content_and_keeps_its_meaning(name, ending):
    text = (SAMPLES / name).read_text(encoding="utf-8").replace("\n", ending)
    assert load_bytes(text.encode("utf-8-sig"), "<stdin>") == parse(MEANINGS[name])


@pytest.mark.parametrize(
    ("name", "dropped"),
    [("study.dagitty", "--include 'age'"), ("found.txt", "'dd'")],
)
def test_what_an_import_drops_is_named(name, dropped):
    warning = "\n".join(map(str, sample(name).warnings))
    assert re.search(dropped, warning)


def test_a_no_break_space_is_a_space():
    assert read('dag { "a\xa0b"\xa0-> c }', "dagitty") == parse('"a b" -> c')


def test_lavaan_gets_the_defaults_of_sem():
    model = sample("study.lav")
    expected = "latent skill; skill -> t1, t2, t3, pay; age, sex -> pay; age -> rank"
    assert model.graph == parse(f"{expected}; t1 <-> t2; age <-> sex; pay <-> rank").graph
    weights = weights_of(model)
    assert [weights[name, "~", "skill"] for name in ("t1", "t2", "t3", "pay")] == [
        1,
        "b",
        "b",
        0.5,
    ]
    assert (weights["rank", "~1", ""], weights["t1", "~~", "t2"]) == (2, 0.3)


@pytest.mark.parametrize(
    ("edges", "kind"),
    [
        ("a --> b", "dag"),
        ("a <-> b", "admg"),
        ("a --- b", "cpdag"),
        ("a --> b\nc --- d", "pdag"),
        ("a --- b\nb --- c\nc --- d\nd --- a", "mag"),
        ("a o-o b", "pag"),
        ("a o-> b", "pmg"),
    ],
)
def test_a_tetrad_graph_gets_the_strictest_legal_kind(edges, kind):
    assert read(f"Graph Nodes:\na;b;c;d\n\nGraph Edges:\n{edges}", "tetrad").graph.kind == kind


@pytest.mark.parametrize(
    ("style", "forward", "backward", "link"),
    [
        ("pcalg-cpdag", 0, 1, "->"),
        ("pcalg-pag", 2, 3, "->"),
        ("causal-learn", -1, 1, "->"),
        ("gcastle", 1, 0, "->"),
        ("pcalg-cpdag", 1, 1, "--"),
        ("causal-learn", 1, 1, "<->"),
        ("pcalg-pag", 1, 1, "o-o"),
    ],
)
@pytest.mark.parametrize(
    "layout",
    [
        "x0,x1\n0,{}\n{},0\n",
        '"x0" "x1"\n"x1" {1} 0\n"x0" 0 {0}\n',
        "sep=,\n, x0 , x1 ,\nx0,0,{},\nx1,{},0,\n,,,\n",
        ";x0;x1\n0;0;{}\n1;{};0\n",
        " 0.0e+00  {}.0e+00\n{} 0",
    ],
)
def test_a_matrix_is_read_in_its_convention(style, forward, backward, link, layout):
    assert read(layout.format(forward, backward), style).graph.edges == (("x0", link, "x1"),)


@pytest.mark.parametrize("name", ["amat.csv", "<stdin>"])
def test_a_convention_is_never_guessed(name):
    with pytest.raises(UsageError, match="pcalg-cpdag, pcalg-pag"):
        load_bytes((SAMPLES / "amat.csv").read_bytes(), name)


def test_bif_tables_may_be_flat_have_defaults_and_be_rounded():
    text = (SAMPLES / "rain.bif").read_text()
    rows = text[text.index("(no)") : text.rindex("}")]
    for other in "table .1 .7 .3 .2 .6 .1;", "default .7, .2, .1; (yes) .1, .3, .6;":
        assert read(text.replace(rows, other), "bif") == sample("rain.bif")
    with pytest.warns(CausalDslWarning, match="rescaled"):
        model = parse(text.replace(rows, "default .333, .333, .333;"), format="bif")
    assert model.mechanisms[1].rows[0][1] == pytest.approx([1 / 3] * 3)


def test_dot_defaults_hold_from_where_they_stand_to_the_end_of_their_braces():
    text = "digraph { a; subgraph s { node [observed=no]; edge [dir=back]; a -> u } u -> b }"
    assert read(text, "dot") == parse("latent u; u -> a, b")


@pytest.mark.parametrize(
    ("style", "text", "line", "message"),
    [
        ("dagitty", "mag {\na -> b\nb -> c -> a\n}", 3, "cycle"),
        ("dagitty", "dag {\na -- b }", 2, "no '--' edges"),
        ("dagitty", "mag {\n\nu [latent] }", 3, "no latent nodes"),
        ("dot", "digraph {\na ->\n-> b }", 3, "'->' cannot be read here"),
        ("dot", "digraph { a }\ndigraph { b }", 2, "holds 2 graphs"),
        ("dot", 'digraph {\na [observed="maybe"] }', 2, "yes or no"),
        ("gml", "graph [ node [ id 1 ]\nedge [ source 1 target 2 ] ]", 2, "node ids"),
        ("tetrad", "Graph Nodes:\na;b\nGraph Edges:\n1. a --> B", 4, "'B' is not among"),
        ("tetrad-knowledge", "forbiddirect\na b\nrequiredirect\na b", 4, "line 2 forbids"),
        ("lavaan", "y ~ x\nz ~ x:w", 2, "interaction"),
        ("lavaan", "y ~ c(1, 2)*x", 1, "one group"),
        ("lavaan", "y ~ x\nlevel: 1\ny ~ z", 2, "one level"),
        ("lavaan", "y ~ 1e999*x", 1, "a number"),
        (
            "bif",
            "variable a { type discrete [2] {x, y}; }\nprobability (a) { table .5 .6; }",
            2,
            "sum",
        ),
        ("gcastle", "a,b\n0,0.7\n0,0", 2, "no edge in the convention"),
        ("gcastle", "a,b\n0,1\n0", 3, "square"),
    ],
)
def test_an_error_names_the_line_of_the_original(style, text, line, message):
    with pytest.raises(ModelError, match=message) as raised:
        read(text, style)
    (found,) = raised.value.diagnostics
    assert (found.file, found.span.line, found.line_text) == (
        "file",
        line,
        text.split("\n")[line - 1],
    )


def names(letter, count):
    return " ".join(f"{letter}{i}" for i in range(count))


@pytest.mark.parametrize(
    ("style", "text"),
    [
        ("dot", "digraph " + "{" * 3000 + "a" + "}" * 3000),
        ("dagitty", f"dag {{ {{{names('a', 1001)}}} -> {{{names('b', 1000)}}} }}"),
        ("tetrad", f"Graph Nodes:\n{names('a', 20_001)}"),
        ("tetrad-knowledge", f"addtemporal\n1* {names('a', 1001)}"),
        ("lavaan", f"y ~ {names('a', 1500).replace(' ', '+')}"),
    ],
    ids=lambda value: value[:16],
)
def test_limits_hold_in_every_format(style, text):
    with pytest.raises(LimitError):
        read(text, style)


@pytest.mark.parametrize("path", sorted(SAMPLES.iterdir()), ids=lambda path: path.name)
def test_a_damaged_file_gives_a_model_or_a_message(path):
    words = re.findall(r"\w+|[-<>=~]+|\s+|.", path.read_text(encoding="utf-8"))
    random, refused = Random(0), 0
    for _ in range(100):
        changed = list(words)
        changed[random.randrange(len(words))] = random.choice(["", *words])
        style = "pcalg-cpdag" if path.suffix == ".csv" else None
        try:
            model = load_bytes("".join(changed).encode(), path.name, style)
        except CausalDslError:
            refused += 1
        else:
            assert read_back(model) == model
    assert 0 < refused < 100


def read_back(model):
    return load_bytes(model.to_scm().encode(), "model.scm")


def test_commands_take_other_tools_files(tmp_path):
    matrix = (SAMPLES / "amat.csv").read_text()
    identified = run("identify", "pcalg-cpdag:-", "-q", "P(b | do(a))", stdin=matrix)
    assert "is identified" in identified.stdout
    assert run("convert", SAMPLES / "found.txt", "-o", tmp_path / "g.dagitty").returncode == 0
    assert "a @-> c" in (tmp_path / "g.dagitty").read_text()
    same = run("convert", "dagitty:g.dagitty", "-o", "g.dagitty", cwd=tmp_path)
    assert "never overwritten" in same.stderr


@pytest.mark.parametrize("saved", ['{"graph": {"kind": "dag"}}', '[\n {\n  "name": "effect"}]'])
def test_a_json_result_is_named_as_such(tmp_path, saved):
    (file := tmp_path / "found.json").write_text(saved)
    with pytest.raises(UsageError, match=r"is JSON, not a model.*-o FILE\.scm"):
        load(file)
