"""Equilibria, against solutions by hand."""

import numpy as np
import pytest

import causaldsl as cd

MARKET = cd.parse(
    """graph cyclic
    income ~ Normal(0, 1); cost ~ Normal(0, 1)
    quantity := 10 - 0.8*price + 0.6*income + Normal(0, 1)
    price := 1 + 0.5*quantity + 0.7*cost + Normal(0, 0.5)
    intervention tax { price := price + 1 }
    query demand: E[quantity | do(price = 5)] - E[quantity | do(price = 4)]"""
)


def cyclic(text):
    return cd.parse(f"graph cyclic; {text}")


def test_linear_loops_are_solved_exactly():
    assert cd.compute(MARKET, "E[price]").value == pytest.approx(6 / 1.4)
    assert cd.compute(MARKET, "demand").value == pytest.approx(-0.8)
    taxed = cd.compute(MARKET, "E[price | do(tax)] - E[price]")
    assert (taxed.value, taxed.standard_error) == (pytest.approx(1 / 1.4), 0)
    unit = "E[quantity[price = 3] | price = 5, quantity = 7]"
    assert cd.compute(MARKET, unit).value == pytest.approx(8.6)


def test_rows_satisfy_their_equations_with_the_noise_of_other_worlds():
    rows, fixed = (cd.simulate(MARKET, 500, do=do) for do in (None, {"price": 2}))
    assert np.allclose(rows.quantity + 0.8 * rows.price, fixed.quantity + 1.6)
    assert np.allclose(cd.simulate(MARKET, 500, do="tax").price - rows.price, 1 / 1.4)


def test_an_instrument_recovers_the_demand_curve_and_fit_both():
    rows = cd.simulate(MARKET, 5_000)
    found = cd.estimate(MARKET, rows)
    assert found.estimator == "2sls"
    assert abs(found.estimate + 0.8) < 3 * found.standard_error < 0.15
    fitted = cd.fit(cyclic("income, price -> quantity; cost, quantity -> price"), rows)
    slopes = [fitted[name].value for name in ("price -> quantity", "quantity -> price")]
    assert slopes == pytest.approx([-0.8, 0.5], abs=0.06)
    assert cd.compute(fitted.model, "E[price]").value == pytest.approx(rows.price.mean())
    assert cd.falsify(MARKET, rows)


def test_correlated_noise_and_a_gain_above_one():
    model = cyclic("x := 2*y + Normal(0, 1); y := -3*x + Normal(0, 1); covariance x, y = 0.5")
    assert cd.simulate(model, 40_000).x.var() == pytest.approx(7 / 49, rel=0.03)


@pytest.mark.parametrize(
    "equations",
    [
        "x := 0.9*tanh(y) + u; y := -4*x + v",
        "x := exp(-y) + u^2; y := sqrt(x) + v",
        "x := if u > 0 then y / 2 else v; y := max(x, 0) / 2 + u",
        "x := u > 0 and y > 0; y := if u > 0 then v else x + v",
    ],
)
def test_curved_and_discrete_loops_satisfy_their_equations(equations):
    rows = cd.simulate(cyclic(f"u ~ Normal(0, 1); v ~ Normal(0, 1); {equations}"), 300)
    for _, row in rows[::30].iterrows():
        for name, side in (each.split(" := ") for each in equations.split("; ")):
            given = "; ".join(
                f"{k} := {value!r}" for k, value in row.astype(float).to_dict().items()
            )
            again = cd.simulate(cd.parse(f"{given}; out := {side}"), 1).out[0]
            assert again == pytest.approx(row[name], abs=1e-8)


def test_noise_whose_scale_reads_the_loop_is_the_units_own():
    written = "x := tanh(y) / 4 + Normal(0, 1); y {}"
    first, second = (
        cd.simulate(cyclic(written.format(y)), 200)
        for y in ("~ Uniform(x / 9, 2 + x / 9)", ":= x / 9 + 2*Uniform(0, 1)")
    )
    assert np.allclose(first, second)


@pytest.mark.parametrize(
    ("equations", "message"),
    [
        ("x := 2*y + Normal(0, 1); y := x / 2 + Normal(0, 1)", "gain round their loop is 1"),
        ("x := 3*tanh(y) + Normal(0, 1); y := x", "in one unit both"),
        ("x := y^2 + 2 + Uniform(0, 1); y := x", "no solution"),
        ("x := abs(y); y := x", "in one unit both"),
        ("binary x, y; x := y; y := x", "in one unit both"),
        ("binary x, y; x := not y; y := x", "no solution"),
        ("x ~ Bernoulli(logistic(y)); y := x + Normal(0, 1)", "write the noise out"),
    ],
)
def test_equations_without_one_solution_are_refused(equations, message):
    with pytest.raises(cd.UsageError, match=message):
        cd.simulate(cyclic(equations), 100)


def test_random_equations_keep_the_loops():
    graph = cyclic("z -> x -> y -> x; x <-> y")
    assert cd.simulate(cd.random_equations(graph), 10).shape == (10, 3)


def test_of_two_rings_that_fit_alike_the_stable_one_is_given():
    ring = cyclic(
        "a := 0.7*c + Normal(0, 1); b := 0.9*a + Normal(0, 1); c := -0.8*b + Normal(0, 2)"
    )
    found = cd.fit(ring.graph, cd.simulate(ring, 20_000))
    slopes = [found[name].value for name in ("c -> a", "a -> b", "b -> c")]
    assert slopes == pytest.approx([0.7, 0.9, -0.8], abs=0.1)
    assert "these are the stable ones" in found.problems[0]
