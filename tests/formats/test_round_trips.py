import subprocess
import sys
import warnings
from random import Random

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.commands import EXAMPLES
from support.graphs import random_diagram, renamed

import causaldsl
from causaldsl import CausalDslWarning, Graph, UsageError, convert, parse
from causaldsl.formats.exchange import read_as
from causaldsl.formats.registry import CONVENTIONS, FORMATS, format_of
from causaldsl.graphs.cpdag import cpdag_of
from causaldsl.graphs.mag import mag_of
from causaldsl.graphs.pag import pag_of
from causaldsl.ir.names import quote

pytestmark = pytest.mark.filterwarnings("error::causaldsl.CausalDslWarning")

PLAIN = ["latent", "node", "graph", "subgraph", "dag", "o", "table", "dd", "a.b", "é", "x1", "X1"]
AWKWARD = [
    "a b",
    'q"r',
    "s\\t",
    "=1+1",
    "'=1",
    "1",
    "-1",
    "a;b",
    "a,b",
    "&amp;",
    "a->b",
    "#",
    "(u)",
]
SPELT = {
    "dagitty": [name for name in (*PLAIN, *AWKWARD) if name not in ("node", "graph")],
    "dot": (*PLAIN, *AWKWARD),
    **dict.fromkeys(["gml", *CONVENTIONS], (*PLAIN, *AWKWARD, "n\nl", "z\\")),
    **dict.fromkeys(["tetrad", "tetrad-knowledge", "bif"], (*PLAIN, "=1+1", "1", "s\\t", "a->b")),
    "hugin": ["latent", "graph", "data", "states", "o", "x1", "X1", "_a", "function"],
    "xmlbif": (*PLAIN, *AWKWARD, "</NAME>"),
    "lavaan": PLAIN,
}
NETWORKS = ("bif", "hugin", "xmlbif")
EVERY = ["dag", "admg", "hidden", "cpdag", "mag", "pag"]
HELD = {
    **dict.fromkeys(["dagitty", "dot", "gml", "tetrad"], (*EVERY, "selected")),
    **dict.fromkeys(["pcalg-cpdag", "gcastle"], ("dag", "cpdag")),
    **dict.fromkeys([*NETWORKS, "tetrad-knowledge"], ("dag",)),
    "lavaan": ["dag", "admg", "hidden"],
    "pcalg-pag": ["mag", "pag"],
    "causal-learn": ["dag", "admg", "cpdag"],
}


def graph_of(shape, seed, names):
    confounding = 0 if shape in ("dag", "cpdag") else 0.25
    hidden = {"latents": 2 * (shape == "hidden"), "selected": int(shape == "selected")}
    diagram = random_diagram(Random(seed), len(names), confounding=confounding, **hidden)
    diagram = renamed(diagram, dict(zip(diagram.nodes, names, strict=True)))
    project = {"cpdag": cpdag_of, "mag": mag_of, "pag": lambda g: pag_of(mag_of(g))}
    return project.get(shape, lambda g: g)(diagram)


def with_tables(graph):
    lines = [graph.to_scm()]
    for node in graph.nodes:
        parents = graph.parents(node)
        rows = (
            ", ".join(map(str, row)) + ":" * bool(row) + f" {1 / (i + 3)}, {1 - 1 / (i + 3)}"
            for i, row in enumerate(np.ndindex(*[2] * len(parents)))
        )
        table = f"table({', '.join(map(quote, parents))}) {{ {'; '.join(rows)} }}"
        lines.append(f"binary {quote(node)}; {quote(node)} ~ {table}")
    return parse("\n".join(lines))


def check_round_trip(graph, style):
    model = with_tables(graph) if style in NETWORKS else graph
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        text = convert(model, style)
    back = read_as(style, text, "file")
    said = " ".join(str(warning.message) for warning in caught)
    assert (back.graph.edges, back.graph.latent) == (graph.edges, graph.latent)
    if style in NETWORKS:
        assert back == model
        assert format_of(text, "<stdin>") == style
    if style in ("dagitty", "dot", "gml", "tetrad", "lavaan"):
        assert (back.graph, said) == (graph, "")
        assert format_of(text, "<stdin>") == style
    if set(back.graph.nodes) != set(graph.nodes):
        assert style == "tetrad-knowledge"
        assert "the variables" in said
    assert (back.graph.kind != graph.kind) == ("the kind" in said)


@pytest.mark.parametrize("style", FORMATS)
@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.data(), st.integers(0, 10**6))
def test_graphs_with_awkward_names_come_back(style, data, seed):
    names = data.draw(st.lists(st.sampled_from(SPELT[style]), min_size=3, max_size=5, unique=True))
    check_round_trip(graph_of(data.draw(st.sampled_from(HELD[style])), seed, names), style)


@pytest.mark.parametrize("style", FORMATS)
@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    st.text(st.sampled_from("a1 \"'\\\n\r\t,;=#/*<>-(){}é\u0301\u2028&%:"), min_size=1, max_size=4)
)
def test_any_name_comes_back_or_is_refused(style, name):
    graph = Graph("mag" if style == "pcalg-pag" else "dag", [name, "y"], [(name, "->", "y")])
    try:
        check_round_trip(graph, style)
    except UsageError as error:
        refusal = str(error)
    else:
        return
    assert style != "gml"
    assert refusal.startswith(f"{style} cannot")


@pytest.mark.parametrize("style", ["dagitty", "dot", "gml"])
def test_roles_positions_and_the_query_come_back(style):
    model = parse("latent u; u -> x, y; x -> y; show x at (-1.5, 1e-9); query P(y | do(x))")
    assert parse(convert(model, style), format=style) == model


@pytest.mark.parametrize(
    ("style", "text"),
    [
        ("dagitty", "dag { x -> y [beta=0.5]; z -> y [beta=.1]; x <-> z [beta=-0.2] }"),
        ("lavaan", "f =~ NA*a + l*a + l*b + 0.5*c; f ~~ 1*f; y ~ -2*f + x; y ~ 3*1; a ~~ v*b"),
    ],
)
def test_coefficients_come_back(style, text):
    model = parse(text, format=style)
    assert model.mechanisms
    assert parse(convert(model, style), format=style) == model


def test_known_equations_become_fixed_values():
    model = parse("param b = 3; x ~ Normal(1, 2); y := 2 - x*b + Normal(0, 1)")
    with pytest.warns(CausalDslWarning, match="does not hold the params 'b'$"):
        assert convert(model, "lavaan") == "y ~ -3.0*x + 2.0*1\nx ~~ 4.0*x\nx ~ 1.0*1\ny ~~ 1.0*y\n"


@pytest.mark.parametrize(
    ("statement", "lost"),
    [
        ("y := exp(x) + Normal(0, 1)", "equations of 'y'"),
        ("ordinal x {1, 2}", "kinds of 'x'"),
        ('show x as "t"', "symbols of 'x'"),
        ("covariance x, y = c; param c", "covariances 'x, y'"),
        ("monotone x -> y", "monotone"),
        ("intervention ban { x := 0 }", "interventions 'ban'"),
        ("domain lab differs x", "domains 'lab'"),
        ("data P(y | do(x))", "data statements"),
        ("query E[y | do(x = 1)]", "queries 'E"),
        ("tiers x < y", "tiers"),
        ("forbid y -> x", "forbidden edges 'y -> x'"),
    ],
)
def test_what_a_format_cannot_hold_is_named(statement, lost):
    with pytest.warns(CausalDslWarning, match=lost):
        convert(parse(f"x -> y; {statement}"), "dagitty")


@pytest.mark.parametrize(
    ("text", "style", "message"),
    [
        ("latent u; u -> x, y", "gcastle", "latent: 'u'"),
        ("selection s; x -> s", "lavaan", "selection nodes: 's'"),
        ("x <-> y", "pcalg-cpdag", "edge x <-> y"),
        ("x -> y; x <-> y", "pcalg-pag", "edge x"),
        ("graph mag; x -> y", "causal-learn", "turn this mag into a dag"),
        ("x -> y", "bif", "needs a table"),
        ('"a b" -> y', "lavaan", "cannot spell 'a b'"),
        ("x -> y", "matrix", "convention"),
    ],
)
def test_a_change_of_meaning_is_refused(text, style, message):
    with pytest.raises(UsageError, match=message):
        convert(parse(text), style)


def test_a_name_never_becomes_a_spreadsheet_formula():
    with pytest.warns(CausalDslWarning, match="apostrophe"):
        text = convert(parse('"=1+1" -> y'), "gcastle")
    assert text == '"","\'=1+1","y"\n"\'=1+1",0,1\n"y",0,0\n'


@pytest.mark.parametrize("shape", [*EVERY, "selected"])
def test_networkx_holds_every_kind_and_agrees_on_gml(shape):
    graph = graph_of(shape, 1, AWKWARD[:6])
    theirs = causaldsl.to_networkx(graph)
    assert causaldsl.from_networkx(theirs).graph == graph
    assert causaldsl.from_networkx(nx.parse_gml(convert(graph, "gml"))).graph == graph
    assert parse("\n".join(nx.generate_gml(theirs)), format="gml").graph == graph


def test_arrays_and_frames():
    model = parse("a -> b -> c")
    frame = causaldsl.to_matrix(model, "pcalg-cpdag")
    assert frame.to_numpy().tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
    assert causaldsl.from_matrix(frame.iloc[::-1], "pcalg-cpdag") == model
    assert causaldsl.from_matrix(frame.to_numpy().T, "gcastle", list("abc")) == model
    with pytest.raises(UsageError, match="no edge"):
        causaldsl.from_matrix([[0, np.nan], [0, 0]], "gcastle")
    loop = causaldsl.from_networkx(nx.DiGraph([("a", "b"), ("b", "a")]))
    assert loop.graph == parse("graph cyclic; a -> b -> a").graph


def test_an_scm_file_loads_no_other_format():
    code = (
        f"import sys, causaldsl.cli.app; causaldsl.load({str(EXAMPLES / 'smoking.scm')!r});"
        "print(*(name for name in sys.modules if name.startswith('causaldsl.formats.')))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert loaded.split() == ["causaldsl.formats.registry"]


@pytest.mark.parametrize("style", ["dot", "dagitty"])
def test_a_warning_names_only_params_that_the_user_wrote(style):
    model = read_as("lavaan", "f =~ a + k*b + c\ny ~ 0.5*f + x", "model.lav")
    with pytest.warns(CausalDslWarning, match="the params 'k'(;|$)") as caught:
        convert(model, style)
    assert "~" not in str(caught[0].message)
