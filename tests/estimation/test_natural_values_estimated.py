"""Estimates under policies that read the natural value, against the simulated truth."""

import numpy as np
import pandas as pd
import pytest

import causaldsl as cd
from causaldsl.errors import DataError, OverlapError, UsageError

EFFECT = "E[y | do(p)] - E[y]"
CONFOUNDED = "z -> x, y; x -> y"
DOSE = "z ~ Normal(0, 1); x := z + Normal(0, 1); y := x + x^2/2 + x*z/2 + sin(z) + Normal(0, 1)"
BOUNDED = "z ~ Normal(0, 1); x ~ Uniform(0, 10); y := x + z + Normal(0, 1)"
COUNT = "z ~ Bernoulli(0.5); x ~ Binomial(3, 0.3 + 0.4*z); y := x^2 + 2*z + Normal(0, 1)"
BINARY = "z ~ Bernoulli(0.5); x ~ Bernoulli(0.3 + 0.4*z); y ~ Bernoulli(0.1 + 0.3*x + 0.5*x*z)"
LEVELS = "ordinal x {low, mid, high}"
HALVE = "x := if x == 1 then Bernoulli(0.5) else 0"


def with_rule(text, rule):
    return cd.parse(f"{text}\nintervention p {{ {rule} }}")


def estimated(equations, graph, rule, rows=3_000, seed=0, **options):
    data = cd.simulate(with_rule(equations, rule), rows, seed=seed)
    return cd.estimate(with_rule(graph, rule), data, EFFECT, **options)


def true_effect(equations, rule):
    model = with_rule(equations, rule)
    return (cd.simulate(model, 400_000, do="p").y - cd.simulate(model, 400_000).y).mean()


@pytest.mark.parametrize(
    ("equations", "graph", "rule", "estimator"),
    [
        (DOSE, CONFOUNDED, "x := min(x, 1)", "policy"),
        (DOSE, CONFOUNDED, "x := if z > 0 then x - 1 else x", "policy"),
        (DOSE, CONFOUNDED, "x ~ Normal(x, 0.5)", "policy"),
        (BOUNDED, CONFOUNDED, "x := if x < 8 then x + 2 else x", "policy"),
        (COUNT, CONFOUNDED, "x := min(x + 1, 3)", "policy"),
        (BINARY, CONFOUNDED, HALVE, "discrete"),
        (BINARY, CONFOUNDED, "x ~ table(x) { 0: 0.3, 0.7; 1: 0, 1 }", "discrete"),
        (
            f"{LEVELS}; z ~ Normal(0, 1); x ~ Categorical(logistic(z)/2, 0.5 - logistic(z)/2, 0.5)"
            "; y := (x == mid) + 3*(x == high) + z + Normal(0, 1)",
            f"{LEVELS}; {CONFOUNDED}",
            "x := if x == high then mid else x",
            "policy",
        ),
        (
            "latent u; u ~ Normal(0, 1); x := u + Normal(0, 1); m := x/2 + Normal(0, 1)"
            "; y := m + m^2/2 + u + Normal(0, 1)",
            "x -> m -> y; x <-> y",
            "x := x + 0.5",
            "policy",
        ),
        (
            "latent u; u ~ Normal(0, 1); a ~ Normal(0, 1); k := a + u + Normal(0, 1)"
            "; b := k/2 + Normal(0, 1); y := a + b + b*k/4 + u + Normal(0, 1)",
            "a -> k -> b -> y; a, k -> y; k <-> y",
            "a := a + 0.5; b := max(b, 0)",
            "policy",
        ),
        (
            "binary x; latent u, v; u ~ Bernoulli(0.5); v ~ Bernoulli(0.5)"
            "; w ~ Bernoulli(0.1 + 0.4*u + 0.4*v); z ~ Bernoulli(0.3 + 0.4*w)"
            "; x ~ Bernoulli(0.2 + 0.3*z + 0.3*u); y ~ Bernoulli(0.1 + 0.3*x + 0.5*x*v)",
            "binary x; w -> z -> x -> y; w <-> x; w <-> y",
            HALVE,
            "discrete",
        ),
        (
            "z ~ Normal(0, 1); x := z + Normal(0, 1); y := 2*x + Normal(0, 1)"
            "; covariance x, y = 0.5",
            "x := linear(z); y := linear(x); x <-> y",
            "x := x + 1",
            "moments",
        ),
    ],
)
def test_the_estimate_is_near_the_truth(equations, graph, rule, estimator):
    result, truth = estimated(equations, graph, rule), true_effect(equations, rule)
    assert result.estimator == estimator
    assert abs(result.estimate - truth) < 3 * result.standard_error < 0.4 * abs(truth)


@pytest.mark.slow
def test_the_interval_of_a_shift_covers():
    """The truth is E[δ + δx + δ²/2 + δz/2] = 0.625."""
    results = [estimated(DOSE, CONFOUNDED, "x := x + 0.5", 1_000, seed) for seed in range(40)]
    assert sum(low < 0.625 < high for low, high in (each.interval for each in results)) >= 35
    assert np.mean([each.standard_error for each in results]) < 0.04


def test_simulation_agrees():
    result = estimated(DOSE, CONFOUNDED, "x := x + 0.5", estimator="simulation", bootstrap=40)
    assert abs(result.estimate - 0.625) < 3 * result.standard_error < 0.15


@pytest.mark.parametrize("estimator", [None, "simulation"])
@pytest.mark.parametrize(
    ("treatment", "rule"),
    [
        ("Uniform(0, 10)", "x := x + 0.5"),
        ("Exponential(1)", "x := x - 0.1"),
        ("5*Bernoulli(0.5) + Uniform(0, 2)", "x := if x < 3 then x + 1 else x"),
        ("z + Uniform(0, 0.3)", "x := x + 0.05"),
        ("Uniform(0, 1 + 9*logistic(z))", "x := if x < 5 then x + 1 else x"),
        ("if g == 1 then min(Normal(0, 1), 1) else Normal(0, 1)", "x := x + 0.7"),
    ],
)
def test_a_shift_off_the_support_is_refused(treatment, rule, estimator):
    equations = f"z ~ Normal(0, 1); g ~ Bernoulli(0.3); x := {treatment}; y := x + Normal(z + g, 1)"
    with pytest.raises(OverlapError, match="positivity fails: the intervention moves x"):
        estimated(equations, "z, g -> x, y; x -> y", rule, estimator=estimator)


def test_a_level_that_some_units_never_get_is_refused():
    treatment = "x := if z > 0.5 then Bernoulli(0.5) else Binomial(2, 0.5)"
    equations = f"z ~ Normal(0, 1); {treatment}; y := x + z + Normal(0, 1)"
    with pytest.raises(OverlapError, match="at points such as x = 2, z = "):
        estimated(equations, CONFOUNDED, "x := min(x + 1, 2)", learner="linear")


def test_declared_linear_equations_extrapolate_a_linear_rule():
    graph = "z -> x; y := linear(x, z)"
    result = estimated(BOUNDED, graph, "x := x + 5")
    assert abs(result.estimate - 5) < 3 * result.standard_error < 0.2
    assert "extrapolates" in result.notes[0]
    with pytest.raises(OverlapError) as refusal:
        estimated(BOUNDED, graph, "x := min(x + 5, 12)")
    assert "declare linear equations" not in str(refusal.value)


@pytest.mark.parametrize("outcome", ["y := x + Normal(0, 1)", "y ~ Bernoulli(x/4)"])
def test_a_level_that_no_row_has_is_refused(outcome):
    equations = f"z ~ Bernoulli(0.5); x ~ Binomial(3, 0.3 + 0.4*z); {outcome}"
    data = cd.simulate(cd.parse(equations), 2_000)
    with pytest.raises(DataError, match=r"positivity fails: .* declare `continuous x`"):
        cd.estimate(with_rule(CONFOUNDED, "x := x + 1"), data, EFFECT)


@pytest.mark.parametrize("estimator", ["discrete", "plug-in"])
def test_a_rule_that_leaves_the_declared_levels_loses_no_units(estimator):
    data = cd.simulate(cd.parse(BINARY), 2_000)
    model = with_rule(f"binary x; {CONFOUNDED}", "x := x + z")
    with pytest.raises((DataError, UsageError), match=r"the intervention (on x )?gives"):
        cd.estimate(model, data, "P(x = 1 | do(p))", estimator=estimator)


def test_decimal_levels_survive_rounding():
    x = np.tile([0.1, 0.2, 0.3], 200)
    data = pd.DataFrame({"x": x, "y": 10 * x + np.random.default_rng(0).normal(0, 0.1, 600)})
    model = with_rule("discrete x; x -> y", "x := if x < 0.25 then x + 0.1 else x")
    assert cd.estimate(model, data, EFFECT).estimate == pytest.approx(2 / 3, abs=0.02)


@pytest.mark.parametrize(
    "query",
    ["E[x | do(p)] - E[x]", "E[y | x > 1, do(p)]", "E[y | z > 0, do(p)]", "P(y > 1 | do(p))"],
)
def test_other_queries_read_the_assigned_value(query):
    model = with_rule(DOSE, "x := min(x + 0.5, 2)")
    result = cd.estimate(model, cd.simulate(model, 3_000), query)
    truth = cd.compute(model, query, draws=400_000).value
    assert abs(result.estimate - truth) < 3 * result.standard_error < 0.2 * abs(truth)
