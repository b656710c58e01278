"""Rows, values and counterfactuals from a model's equations, against what is known to be true."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from support.commands import run

import causaldsl as cd
from causaldsl.api.models import as_query
from causaldsl.api.simulation import simulation
from causaldsl.data.cells import Request
from causaldsl.data.files import from_file
from causaldsl.identification.equations.closed_form import closed_forms
from causaldsl.limits import limited
from causaldsl.simulation.files import write_frames

BINARY = """z ~ Bernoulli(0.5); x ~ Bernoulli(0.2 + 0.6*z); m ~ Bernoulli(0.3 + 0.6*z)
y ~ Bernoulli(0.1 + 0.3*x + 0.5*m)"""
MIXED = [
    'ordinal "=1+1" {low, "=2+2", "-a, b"}',
    '"=1+1" ~ Categorical(0.2, 0.3, 0.5)',
    'a := ("=1+1" > low) - 2*Normal(0, 1)',
    "b := a + Normal(0, 3)",
    "covariance a, b = 3",
    "c ~ Poisson(abs(b)); g ~ Gamma(1 + c, 2)",
    "selection s; s ~ Bernoulli(logistic(g))",
]


def source(lines):
    model = cd.parse("\n".join(lines))
    return simulation(
        model, None, seed=0, domain=None, start=None, units=None, selection=True, latents=False
    )


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        ("Normal(1, 2)", stats.norm(1, 2)),
        ("LogNormal(1, 2)", stats.lognorm(2, scale=np.e)),
        ("Uniform(1, 3)", stats.uniform(1, 2)),
        ("Laplace(1, 2)", stats.laplace(1, 2)),
        ("Exponential(2)", stats.expon(scale=0.5)),
        ("StudentT(3)", stats.t(3)),
        ("Gamma(3, 2)", stats.gamma(3, scale=0.5)),
        ("Beta(3, 2)", stats.beta(3, 2)),
        ("Binomial(5, 0.3)", stats.binom(5, 0.3)),
        ("Poisson(2)", stats.poisson(2)),
    ],
)
def test_distributions(draw, law):
    x = cd.simulate(cd.parse(f"x ~ {draw}"), 20_000)["x"]
    for point in law.ppf([0.1, 0.5, 0.9]):
        assert (x <= point).mean() == pytest.approx(law.cdf(point), abs=0.015)


@pytest.mark.parametrize("lines", [MIXED, MIXED[:-1]])
def test_rows_depend_on_neither_chunks_nor_order(lines):
    pieces = source(lines[::-1])
    joined = pd.concat([pieces.frame(n) for n in (1, 7, 70_000)], ignore_index=True)
    pd.testing.assert_frame_equal(joined, source(lines).frame(70_008), check_exact=True)


def test_linear_plans_agree_with_the_general_path():
    text = "x := Normal(1, 2); y := 3 - 2*x - Normal(4, 5) + x; z := -0.5*y + Normal(0, 1)"
    planned, general = (cd.parse(text.replace("Normal", n)) for n in ("Normal", "1*Normal"))
    pd.testing.assert_frame_equal(cd.simulate(planned, 100), cd.simulate(general, 100))


def test_covariance_follows_the_sign_of_the_noise():
    rows = source(MIXED[:-1]).frame(100_000)
    first = rows["a"] - (rows["=1+1"] != "low")
    assert np.cov(first, rows["b"] - rows["a"]) == pytest.approx(np.array([[4, 3], [3, 9]]), 0.03)


def test_selection_latents_and_domains():
    model = cd.parse("""latent u; selection s; u ~ Normal(0, 1); x := u + Normal(0, 1); s := x > 1
        domain lab differs x; domain other differs x; intervention lab { x := u + 2 }""")
    rows = cd.simulate(model, 500)
    assert (list(rows), len(rows), rows["x"].min() > 1) == (["x"], 500, True)
    assert cd.simulate(model, 500, selection=False)["x"].min() < 0
    lab = cd.simulate(model, 50, domain="lab", latents=True)
    assert (lab["x"] == lab["u"] + 2).all()
    with pytest.raises(cd.UsageError, match="does not say how"):
        cd.simulate(model, 5, domain="other")
    with pytest.raises(cd.LimitError, match="kept 0 of"):
        cd.simulate(model, 5, do={"x": 0})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ Bernoulli(x)", "'y' .line 1. makes Bernoulli's p"),
        ("y := log(x) > 0", "'y' .line 1. gives NaN"),
        ("y := f(x)", "unknown function"),
        ("param b; y := b*x", "param 'b'"),
        ("x -> y", "'y' has no equation"),
        ("y ~ Normal(0, 1); x <-> y", "go together"),
        ("binary y; y := 2*(x > 0)", "gives .?2.?, but its levels"),
    ],
)
def test_faults_name_the_equation(text, message):
    with pytest.raises(cd.UsageError, match=message):
        cd.simulate(cd.parse(f"x ~ Normal(0, 1); {text}"), 100)


def test_a_branch_that_is_not_taken_may_be_undefined():
    rows = cd.simulate(cd.parse("x ~ Normal(0, 1); y := if x > 0 then Gamma(x, 1) else -1"), 100)
    assert ((rows["y"] == -1) == (rows["x"] <= 0)).all()


@pytest.mark.parametrize("style", ["csv", "parquet"])
def test_files_read_back(style):
    file, pieces = io.BytesIO(), source(MIXED)
    write_frames([pieces.frame(100), pieces.frame(200)], style, file)
    cells = from_file(io.BytesIO(file.getvalue()), Request())
    rows = source(MIXED).frame(300)
    assert cells.names == list(rows)
    assert [cells.labels["=1+1"].texts[int(i)] for i in cells.values[:, 0]] == list(rows["=1+1"])
    assert np.array_equal(cells.values[:, 1:], rows.iloc[:, 1:].to_numpy(float))
    if style == "csv":
        assert file.getvalue().startswith(b'" =1+1"')
        assert b'"=' not in file.getvalue()


def test_command_streams_and_spares_files(tmp_path):
    (tmp_path / "m.scm").write_text(BINARY + '\ndata P(*) from "real.csv"')
    (tmp_path / "real.csv").write_text("kept")
    assert "never overwritten" in run("simulate", "m.scm", "-o", "real.csv", cwd=tmp_path).stderr
    run("simulate", "m.scm", "-n", 9, "--do", "x=1, z=0", "-o", "out.csv", cwd=tmp_path)
    expected = cd.simulate(tmp_path / "m.scm", 9, do={"x": 1, "z": 0})
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), expected)


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ("P(y = 1 | do(x = 1))", 0.7),
        ("P(y = 1 | m = 1, do(x = 1))", 0.9),
        ("P(y = 1 | do(x = 1, z = 1))", 0.85),
        ("P(z = 1 | do(x = 1))", 0.5),
        ("E[y[x = 1] - y[x = 0] | x = 1]", 0.3),
    ],
)
def test_actions_are_not_conditions(query, value):
    result = cd.compute(cd.parse(BINARY), query)
    assert (result.value, result.methods) == (pytest.approx(value), ("variable elimination",))


def test_unsettled_counterfactuals_get_no_number():
    with pytest.raises(cd.UsageError, match="does not settle"):
        cd.compute(cd.parse(BINARY), "P(y[x = 0] = 0 | x = 1, y = 1)")
    with pytest.raises(cd.UsageError, match="cannot be recovered"):
        cd.counterfactual(cd.parse(BINARY), {"z": 1, "x": 1, "m": 1, "y": 1}, {"x": 0})


@pytest.mark.parametrize("kind", ["linear", "table"])
def test_random_equations_agree_with_their_rows(kind):
    model = cd.random_equations(cd.parse("w -> z -> x -> y; w <-> x; w <-> y"), kind)
    assert cd.parse(model.to_scm()) == model
    rows = cd.simulate(model, 100_000, do={"z": 1})
    result = cd.compute(model, "E[x*y | do(z = 1)]")
    assert result.draws is None
    assert result.value == pytest.approx((rows["x"] * rows["y"]).mean(), abs=0.03)


def test_free_variables_give_a_table():
    result = cd.compute(cd.parse(BINARY), "P(y | do(x))")
    values = [row["value"] for row in json.loads(result.render("json"))["table"]]
    assert values == pytest.approx([0.6, 0.4, 0.3, 0.7])
    assert "x = 1, y = 1  0.7" in str(result)


def test_a_table_lists_the_values_that_an_action_brings():
    result = cd.compute(cd.parse("x ~ Bernoulli(0.5); y := x"), "P(y | do(x = 2))")
    assert [case.value for case in result.cases] == [0, 0, 1]


def test_algebra_and_monte_carlo():
    model = cd.parse("""x ~ Normal(1, 1); y := 2*x + Normal(0, 1); w ~ Bernoulli(logistic(x))
        t ~ StudentT(1)""")
    assert cd.compute(model, "E[x | y = 7]").value == pytest.approx(3)
    truth = integrate.quad(lambda x: special.expit(x) * stats.norm.pdf(x, 1), -9, 11)[0]
    result = cd.compute(model, "P(w = 1)", draws=100_000)
    assert result.standard_error == pytest.approx(np.sqrt(truth * (1 - truth) / 100_000), rel=0.2)
    assert result.value == pytest.approx(truth, abs=4 * result.standard_error)
    with pytest.raises(cd.LimitError, match="may not exist"):
        cd.compute(model, "E[t]", draws=100_000)


@pytest.mark.parametrize(
    "query",
    ["E[y | z = 2, x = 1]", "P(y < 1 | x = 1)", "E[y[x = 1] - y | y = 2]", "P(y > x | do(z = 1))"],
)
def test_linear_algebra_agrees_with_the_closed_forms(query):
    model = cd.parse("""z ~ Normal(1, 2); x := z/2 - 3*Normal(1, 1); y ~ Normal(2*(x - z), 2)
        covariance x, y = 1.5""")
    [exact] = closed_forms(model, as_query(model, query).formula)
    assert cd.compute(model, query).value == pytest.approx(float(exact.formula))


def test_a_long_linear_chain_is_exact():
    steps = (f"x{i + 1} := x{i} + Normal(0, 1)" for i in range(299))
    model = cd.parse("\n".join(["x0 ~ Normal(0, 1)", *steps]))
    assert cd.compute(model, "E[x99 | x299 = 6]").value == pytest.approx(2)


def test_a_unit_keeps_its_noise():
    model = cd.parse("""latent u; u ~ Normal(0, 1); x := u + Normal(0, 1); m ~ Normal(2*x + u, 1)
        v ~ LogNormal(m, 1 + x^2); w := x + m*Exponential(v); y := exp(x + Uniform(m, m + v))""")
    actual, other = (cd.simulate(model, 5, do=do) for do in (None, {"x": 0.5}))
    for i in range(5):
        found = cd.counterfactual(model, actual.iloc[i], {"x": 0.5})
        assert dict(found.values) == pytest.approx(other.iloc[i].to_dict())
    assert "x = 0.5  (was " in str(found)


def test_labels_that_a_variable_inherits_are_no_numbers():
    head = "discrete k {north, south}; k ~ Categorical(0.5, 0.5); copy := k"
    rows = cd.simulate(cd.parse(head), 20)
    assert (rows["copy"] == rows["k"]).all()
    with pytest.raises(cd.UsageError, match=r"'y' .* needs numbers"):
        cd.simulate(cd.parse(f"{head}; y := copy + Normal(0, 1)"), 20)
    with pytest.raises(cd.UsageError, match="needs numbers"):
        cd.compute(cd.parse(head), "E[copy]")


def test_unchanged_factors_of_a_product_need_not_be_told_apart():
    model = cd.parse("x ~ Normal(0, 1); y := 1 + x * (Normal(0, 1) / Gamma(2, 1))")
    assert cd.counterfactual(model, {"x": 2, "y": 7}, {"x": 5}).values["y"] == pytest.approx(16)


def test_results_as_frames():
    model = cd.parse("value ~ Bernoulli(0.5); y ~ Bernoulli(0.25 + value / 2); z := 2 * value")
    table = cd.compute(model, "P(y = 1 | do(value))").to_frame()
    expected = {"value_": [0, 1], "value": [0.25, 0.75], "standard_error": [0, 0]}
    assert table.to_dict("list") == expected
    single = cd.compute(model, "E[y]").to_frame()
    assert single.to_dict("records") == [{"value": 0.5, "standard_error": 0}]
    unit = cd.counterfactual(cd.parse("x ~ Normal(0, 1); z := 2 * x"), {"x": 0, "z": 0}, {"x": 1})
    assert unit.to_frame().to_numpy().tolist() == [["x", 0, 1], ["z", 0, 2]]


@pytest.mark.parametrize("limit", ["elimination_cells", "factor_cells"])
def test_monte_carlo_takes_over_beyond_the_limits_of_elimination(limit):
    model = cd.random_equations(cd.parse("a -> b -> c"), "table")
    exact = cd.compute(model, "P(c = 1)")
    assert exact.methods == ("variable elimination",)
    with limited(**{limit: 1}, algebra_steps=1):
        drawn = cd.compute(model, "P(c = 1)", draws=20_000)
    assert drawn.methods == ("monte carlo",)
    assert drawn.value == pytest.approx(exact.value, abs=4 * drawn.standard_error)
