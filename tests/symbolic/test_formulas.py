"""`fit(formulas=True)`, on rows whose equations are known."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.commands import run

import causaldsl as cd

ROOTS = "a ~ Uniform(0.5, 3); b ~ Uniform(0.5, 3)\n"


def learnt(equation, graph="a, b -> y", rows=500, **options):
    return cd.fit(
        cd.parse(graph), cd.simulate(cd.parse(ROOTS + equation), rows), formulas=True, **options
    )


def written(found, name="y"):
    return re.search(rf"^{name} (?::=|~) (.*)", found.model.to_scm(), re.MULTILINE)[1]


@pytest.mark.parametrize(
    ("equation", "pattern"),
    [
        ("y := 2.5*a*exp(-0.6*b) + Normal(0, 0.01)", r"2.5 \* a \* exp\(-0.6 \* b\) \+ Normal"),
        ("y := 3*a/b^2 * LogNormal(0, 0.3)", r"a / b\^2.* \* LogNormal"),
        ("y := a*b + Laplace(0, 0.1)", r"^a \* b \+ Laplace"),
        ("y := 2*a - b", r"^2 \* a - b$"),
    ],
)
def test_a_formula_and_its_noise(equation, pattern):
    assert re.search(pattern, written(learnt(equation)))


def test_a_binary_child_gets_a_bernoulli():
    truth = "y ~ Bernoulli(logistic(a*b - 3))"
    found = learnt(truth, rows=3_000)
    assert written(found).startswith("Bernoulli(logistic(")
    query = "P(y = 1 | do(a = 2, b = 2))"
    assert cd.compute(found.model, query).value == pytest.approx(0.731, abs=0.04)


def test_a_parent_that_is_not_needed_is_named_and_loses_its_arrow():
    found = learnt("y := a^2 + Normal(0, 0.1)")
    assert "y does not need b." in found.problems
    assert found.model.graph.parents("y") == ["a"]
    sizes = [each["size"] for each in json.loads(found.render("json"))["alternatives"]["y"]]
    assert sizes == sorted(set(sizes))
    assert cd.parse(found.to_scm()) == found.model


@pytest.mark.parametrize("seed", range(5))
def test_pure_noise_is_a_constant(seed):
    rows = pd.DataFrame(np.random.default_rng(seed).normal(size=(300, 3)), columns=[*"aby"])
    assert not cd.fit(cd.parse("a, b -> y"), rows, formulas=True).model.graph.edges


def test_the_result_depends_on_the_seed_alone():
    one, two = (learnt("y := a/(b + 1) + Normal(0, 0.3)", threads=k) for k in (1, 2))
    assert one.to_dict() == two.to_dict()


def test_units_do_not_matter():
    rows = cd.simulate(cd.parse(ROOTS + "y := b*exp(-0.7*a) + Normal(0, 0.01)"), 500)
    found = cd.fit(cd.parse("a, b -> y"), rows * [1e4, 1e-3, 1e6], formulas=True)
    value = cd.compute(found.model, "E[y | do(a = 40000, b = 0.005)]").value
    assert value == pytest.approx(5e6 * np.exp(-2.8), rel=0.03)


@pytest.mark.parametrize("offset", ["1e6", "1e8", "1e9"])
def test_noise_is_kept_far_from_zero(offset):
    found = written(learnt(f"y := {offset} + 2*a + Normal(0, 0.1)", "a -> y"))
    assert re.fullmatch(r"2 \* a \+ [\d.]+ \+ Normal\(0.0, 0.(09|1)\d*\)", found)


def test_a_fixed_part_stays_and_operators_can_be_limited():
    found = learnt("y := 2*a + sin(2*b) + Normal(0, 0.02)", "a -> y; y := 2*a + f(b)")
    assert re.match(r"2 \* a \+ \(?sin\(2 \* b\)", written(found))
    limited = learnt("y := a*sin(b) + Normal(0, 0.05)", operators=["*", "+"])
    assert not any(re.search(r"sin|/|exp", each.formula) for each in limited.alternatives["y"])


@pytest.mark.parametrize(
    ("equation", "options", "fault"),
    [
        ("y := sin(3*a) + Normal(0, 0.1)", {"operators": []}, "flexible learner"),
        ("y := a - 2 + Normal(0, b^2)", {}, "spread"),
    ],
)
def test_where_no_formula_fits_the_mechanism_stays_unknown(equation, options, fault):
    found = learnt(equation, rows=800, **options)
    assert "y" not in {each.variable for each in found.model.mechanisms}
    assert any("stays unknown" in each and fault in each for each in found.problems)


def test_categories_gaps_and_odd_names():
    random = np.random.default_rng(0)
    group, dose = random.choice(["north", "south", "<b>"], 600), random.uniform(1, 3, 600)
    outcome = dose**2 + 2 * (group == "south") + random.normal(0, 0.1, 600)
    rows = pd.DataFrame(
        {"the group": group, "E": np.where(random.random(600) < 0.1, np.nan, dose), "y": outcome}
    )
    found = cd.fit(cd.parse('"the group", "E" -> y'), rows, formulas=True)
    again = cd.simulate(cd.parse(found.to_scm()), 2_000)
    assert (again.y - again.E**2 - 2 * (again["the group"] == "south")).std() < 0.12


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        ("a -> y; a <-> y", {}, "shares a hidden cause with a parent"),
        ("latent u; u -> a, y; a -> y", {}, "shares a hidden cause with a parent"),
        ("graph cyclic; a -> y -> a", {}, "in a loop"),
        ("y := exp(f(a))", {}, "may only be added"),
        ("y := f(a) + g(b)", {}, "one unknown function"),
        ("a -> y", {"operators": ["tan"]}, "tanh"),
        ("a -> y", {"robust": True}, "robust"),
        ("a -> y", {"rows": 10}, "needs 30 rows"),
    ],
)
def test_refusals(graph, options, message):
    with pytest.raises(cd.CausalDslError, match=message):
        learnt("y := a + Normal(0, 1)", graph, **options)


def test_a_time_limit_keeps_the_best_so_far():
    found = learnt("y := a*b + Normal(0, 0.1)", time_limit=1e-6)
    assert any("was cut" in each for each in found.problems)


def test_a_learnt_process_gives_the_effect_of_an_intervention_that_was_never_seen():
    truth = cd.load(Path(__file__).parents[2] / "examples/predators.scm")
    rows = cd.simulate(truth, 2_000)
    graph = "time t; prey[t-1], predators[t-1] -> prey[t], predators[t]"
    culled = cd.parse(f"{graph}\nintervention cull {{ predators[t] := 0.5 }}")
    found = cd.fit(culled, rows, formulas=True).model
    true, guess = (cd.simulate(each, 3_000, do="cull").prey[100:].mean() for each in (truth, found))
    assert rows.predators.min() > 0.5
    assert guess - rows.prey.mean() == pytest.approx(true - rows.prey.mean(), rel=0.15)


@pytest.mark.slow
def test_from_a_table_to_a_runnable_model(tmp_path):
    truth = cd.parse(ROOTS + "y := a*b + Normal(0, 0.2)")
    cd.simulate(truth, 500).to_csv(file := tmp_path / "rows.csv", index=False)
    fitted = run("fit", "-", file, "--formulas", stdin=run("discover", file).stdout)
    run("simulate", "-", "-n", 500, "-o", again := tmp_path / "again.csv", stdin=fitted.stdout)
    rows = pd.read_csv(again)
    assert (rows.y - rows.a * rows.b).std() == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize(
    ("equation", "low", "high"),
    [
        ("y := a^2 + 0.2*StudentT(1.5)", 8.85, 9.15),
        ("y := if Bernoulli(0.01) == 1 then 500 else a^2 + Normal(0, 0.2)", 8.85, 9.15),
        ("y := a^2 + (if Bernoulli(0.5) == 1 then Normal(1, 0.2) else Normal(-1, 0.2))", 8, 10),
        ("y ~ Poisson(a^2)", 7, 11),
    ],
)
def test_the_noise_keeps_its_shape(equation, low, high):
    found = learnt(equation, "a -> y", rows=1_500).model
    again = cd.simulate(found, 20_000, do={"a": 3}).y
    assert [*again.quantile([0.25, 0.75])] == pytest.approx([low, high], abs=(high - low) / 3)


def test_two_labels_two_humps_and_a_constant():
    random = np.random.default_rng(0)
    a = random.normal(size=2_000) + 6 * (random.random(2_000) < 0.5)
    answer = np.where(a - 3 + random.logistic(size=2_000) > 0, "yes", "no")
    rows = pd.DataFrame({"a": a, "b": 1.0, "y": answer})
    found = cd.fit(cd.parse("a, b -> y"), rows, formulas=True).model
    again = cd.simulate(found, 5_000)
    assert again.a.between(2.5, 3.5).mean() < 0.02
    assert (again.y[again.a > 6] == "yes").mean() > 0.95
    assert set(again.b) == {1}


def test_the_calendar_is_never_fitted_as_noise():
    steps, noise = np.arange(700), np.random.default_rng(0).normal(size=700)
    days = np.array(["mon", "tue", "wed", "thu", "fri", "sat", "sun"])[steps % 7]
    rows = pd.DataFrame({"n": steps + 1, "name": days, "rest": 1 * (steps % 7 > 4)})
    model = cd.parse("time t; n[t], name[t], rest[t] -> y[t]")
    found = cd.fit(model, rows.assign(y=0.1 * rows.n + 5 * rows.rest + noise), formulas=True)
    assert any(each.startswith("rest[t] stays unknown") for each in found.problems)
    again = cd.simulate(found.model, 699, do={"rest": 0})
    assert again[["n", "name"]].values.tolist() == rows[["n", "name"]][1:].values.tolist()
