"""dagitty's two syntaxes and its standardised coefficients. `test_peers` asks dagitty itself."""

import re
import warnings

import pytest

from causaldsl import CausalDslWarning, LimitError, ModelError, compute, convert, parse
from causaldsl.api.models import load_bytes
from causaldsl.formats.exchange import read_as
from causaldsl.ir.weights import weights_of


def read(text):
    return read_as("dagitty", text, "file")


def betas(text):
    with warnings.catch_warnings(action="ignore", category=CausalDslWarning):
        written = convert(parse(text), "dagitty")
    return {edge: float(beta) for edge, beta in re.findall(r'(.*) \[beta="(.*)"', written)}


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("DAG g { a; ->; b }", "a -> b"),
        ('dag { "birth " + "weight" -> subgraph }', '"birth weight" -> subgraph'),
        ("a {b c} -> d", "observed a, b, c, d; b, c -> d"),
        ("digraph { u [u] u -> a <-> b }", "latent u; u -> a <-> b"),
        ('graph { graph [bb="0,0,1,1"] a -- b }', "graph cpdag; a -- b"),
        (r'dag { "a\\"b" -> c }', r'"a\\\"b" -> c'),
        ("a 1\nb 1\nc 1\n\n0 1 0\n0 0 0\n0 1 0", "a, c -> b"),
        ("my dose E\nmy pain O\n\nmy dose my pain @1,2", '"my dose" -> "my pain"'),
    ],
)
def test_a_graph_is_read_as_dagitty_reads_it(text, meaning):
    assert load_bytes(text.encode(), "graph.dagitty").graph == parse(meaning).graph


def test_betas_give_every_variable_the_variance_1():
    model = read("z -> x [beta=.6] z -> y [beta=.2] x -> y [beta=.3] w <-> y [beta=-.1] lone")
    weights = weights_of(model)
    explained = 0.2**2 + 0.3**2 + 2 * 0.2 * 0.3 * 0.6
    noises = {name: weights[name, "~~", name] for name in model.graph.nodes}
    assert noises == pytest.approx({"z": 1, "x": 0.64, "y": 1 - explained, "w": 1, "lone": 1})
    assert float(compute(model, "E[y | do(z = 1)]").value) == pytest.approx(0.2 + 0.6 * 0.3)


def test_betas_may_cover_only_some_variables_with_their_ancestors():
    model = read("dag { a -> b [beta=0.5] b -> c; d -> c; b <-> d }")
    assert {each.variable for each in model.mechanisms} == {"a", "b"}


def test_an_export_standardises_its_coefficients():
    written = betas("x ~ Normal(5, 2); y := 2*x + Normal(0, 3); w := -y")
    assert written == pytest.approx({"x -> y": 4 / 5, "y -> w": -1})
    written = betas("x ~ Normal(0, 2); y := x + Normal(0, 3); covariance x, y = 1.5")
    assert written == pytest.approx({"x -> y": 2 / 4, "x <-> y": 1.5 / (2 * 4)})


@pytest.mark.parametrize(
    "cause", ["observed x, y", "x ~ Uniform(0, 1)", "x ~ Normal(0, 1); x <-> y"]
)
def test_a_coefficient_without_the_variances_is_not_exported(cause):
    text = f"y := 2*x + Normal(0, 3); {cause}"
    assert betas(text) == {}
    with pytest.warns(CausalDslWarning, match="equations of .*'y'"):
        convert(parse(text), "dagitty")


def test_no_number_is_written_with_an_exponent():
    text = convert(parse("a -> b; show a at (1e-05, 2.5e+20); show b at (-3e-7, 0)"), "dagitty")
    assert re.findall('pos="(.*)"', text) == ["0.00001,-250000000000000000000", "-0.0000003,0"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dag { x -> y [beta=2] }", "explain 400.0% of the variance of 'y'"),
        ("dag { x -> m -> y [beta=.5] }", "depends on x -> m"),
        ("dag { x -> y [beta=.5] x <-> y }", "depends on x <-> y"),
        ("dag { x <-> y [beta=1.5] }", "cannot have a covariance"),
        ("dag { x [eps=4] x -> y [beta=.5] }", "not standardised"),
        ("dag { u [latent=no] }", "whatever its value"),
        ("dag { u [Latent] }", "lower case"),
        ("dag { node [latent] u }", "reserves the name 'node'"),
        ("dag { blood-pressure -> y }", "needs double quotes"),
        ("digraph { a -> b [dir=both] }", "dot:FILE"),
        ("cpdag { a -> b }", "a header is one of"),
        ("x E\ny O\n\nx yy", "'yy' is not among"),
        ("x E @0,0\ny O @1,1\nx y", "an empty line parts"),
        ("x E\ny O\n\n0 1 0", "need 4 entries"),
    ],
)
def test_what_a_model_cannot_keep_is_refused(text, message):
    with pytest.raises(ModelError, match=message):
        read(text)


def test_betas_have_a_limit():
    with pytest.raises(LimitError, match="variables times"):
        read(" ".join(f"x{i} -> x{i + 1} [beta=.5]" for i in range(4500)))
