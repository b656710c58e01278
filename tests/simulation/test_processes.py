import numpy as np
import pytest
from support.commands import run

from causaldsl import UsageError, compute, identify, load, parse, plot, simulate

WAREHOUSE = load("examples/warehouse.scm")
LINEAR = (
    "time t; x[t] := 1 + 0.5*x[t-1] + Normal(0, 1); y[t] := 0.8*y[t-1] + 2*x[t-1] + Normal(0, 1)"
)
EFFECT = "E[y[t] | do(x[t-1] = 1)] - E[y[t] | do(x[t-1] = 0)]"


@pytest.mark.parametrize(
    ("formula", "twin"),
    [
        ("3.7*x[t-1]*(1 - x[t-1])", lambda a, b: 3.7 * a * (1 - a)),
        ("max(0.1, min(x[t-1]/x[t-2], 2)) - 0.05", lambda a, b: max(0.1, min(a / b, 2)) - 0.05),
        ("if x[t-1] > 1 then -x[t-2] else x[t-1] + 0.3", lambda a, b: -b if a > 1 else a + 0.3),
        ("sin(x[t-1]) + cos(x[t-2])^2", lambda a, b: np.sin(a) + np.cos(b) ** 2),
        (
            "log(1 + exp(tanh(x[t-1]))) + sqrt(abs(x[t-2]))",
            lambda a, b: np.log(1 + np.exp(np.tanh(a))) + abs(b) ** 0.5,
        ),
        (
            "logistic(x[t-1]) + (x[t-2] <= 0.5 or not x[t-1] < 1)",
            lambda a, b: 1 / (1 + np.exp(-a)) + (b <= 0.5 or a >= 1),
        ),
    ],
)
def test_the_compiled_loop_equals_a_plain_one(formula, twin):
    path = [0.3, 0.3]
    for _ in range(20):
        path.append(twin(path[-1], path[-2]))
    found = simulate(parse(f"time t; x[t] := {formula}; x[0] := 0.3"), 20)
    assert found.x.tolist() == pytest.approx(path[2:])
    assert found.t.tolist() == list(range(1, 21))


@pytest.mark.parametrize(
    ("draw", "mean", "variance"),
    [
        ("Poisson(3*k[t])", 3, 3),
        ("Poisson(400*k[t])", 400, 400),
        ("Binomial(10, 0.3*k[t])", 3, 2.1),
        ("Bernoulli(0.2*k[t])", 0.2, 0.16),
        ("Exponential(2*k[t])", 0.5, 0.25),
        ("Uniform(0, 6*k[t])", 3, 3),
        ("Normal(k[t], 2*k[t])", 1, 4),
    ],
)
def test_a_draw_whose_arguments_change_has_its_law(draw, mean, variance):
    x = simulate(parse(f"time t; k[t] := k[t-1]; k[0] := 1; x[t] ~ {draw}"), 40_000).x
    assert x.mean() == pytest.approx(mean, abs=4 * (variance / len(x)) ** 0.5)
    assert x.var() == pytest.approx(variance, rel=0.06)


def test_an_action_holds_from_its_start_and_leaves_the_noise_alone():
    plain, acted = (
        simulate(WAREHOUSE, 30, **how) for how in ({}, {"do": {"orders": 0}, "start": 11})
    )
    assert acted[:10].equals(plain[:10])
    assert (acted.orders[10:] == 0).all()
    assert acted.stock[:13].equals(plain.stock[:13])
    assert acted.stock[13] == pytest.approx(plain.stock[13] - plain.orders[10])


def test_a_policy_that_counts_what_is_on_its_way_does_not_overshoot():
    runs = (simulate(WAREHOUSE, 40, do=do, units=500) for do in (None, "mindful"))
    plain, mindful = (rows.groupby("t").stock.mean().max() for rows in runs)
    assert mindful < 62 < 70 < plain


def test_a_linear_response_is_exact():
    found = compute(parse(LINEAR), EFFECT, horizon=3)
    truth = [2 * sum(0.5**j * 0.8 ** (k - j) for j in range(k + 1)) for k in range(4)]
    assert [case.value for case in found.cases] == pytest.approx(truth)
    assert found.methods == ("algebra",)
    assert compute(parse(LINEAR), "E[y[t]]").value == pytest.approx(20)


def test_a_curved_process_is_averaged_over_its_stationary_law():
    model = parse("time t; x[t] := 0.6*x[t-1] + Normal(0, 1); y[t] := x[t-1]^2")
    found = compute(model, "E[y[t]]", draws=100_000)
    assert found.value == pytest.approx(1 / (1 - 0.36), abs=4 * found.standard_error)


@pytest.mark.parametrize("step", ["Normal(0, 1)", "abs(Normal(0, 1))"])
def test_a_process_without_a_stationary_law_is_refused(step):
    with pytest.raises(UsageError, match="none was found"):
        compute(parse(f"time t; x[t] := x[t-1] + {step}"), "E[x[t]]", draws=10_000)


def test_an_explosion_names_its_step():
    with pytest.raises(UsageError, match=r"at step 10, the equation of 'x'"):
        simulate(parse("time t; x[t] := x[t-1]^2; x[0] := 2"), 50)


def test_after_an_event_nothing_is_measured():
    model = parse("time t in 1..3; event y; x[t] ~ Normal(0, 1); y[t] ~ Bernoulli(0.3)")
    rows = simulate(model, 5_000)
    assert rows["x[3]"].isna().equals(rows["y[2]"] == 1)
    assert rows["y[3]"].mean() == pytest.approx(1 - 0.7**3, abs=0.03)


def test_a_plot_has_a_line_for_each_run_and_series_and_labels_stay_text():
    runs = {"<b>": simulate(WAREHOUSE, 50), "many": simulate(WAREHOUSE, 50, units=20)}
    svg = plot(runs).svg
    assert (svg.count("<polygon"), "<b>" in svg, "&lt;b&gt;" in svg) == (3, False, True)
    with pytest.raises(UsageError, match="horizon"):
        plot(compute(parse(LINEAR), EFFECT))


def test_the_command_sets_steps_and_plots(tmp_path):
    table = run("simulate", "examples/warehouse.scm", "-n", "3", "--do", "orders[2..3]=50").stdout
    assert [line.split(",")[1] for line in table.splitlines()[2:]] == ["50", "50"]
    run("simulate", "examples/warehouse.scm", "--do", "mindful", "-o", tmp_path / "paths.svg")
    assert "as it is" in (tmp_path / "paths.svg").read_text()


def test_a_policy_for_every_step_has_always_held_in_a_query():
    model = parse(
        LINEAR + "; intervention more { x[t] := x[t] + 1 }; intervention once { x[t-1] := 4 }"
    )
    assert compute(model, "E[y[t] | do(more)] - E[y[t]]").value == pytest.approx(20)
    assert compute(model, "E[y[t] | do(once)] - E[y[t]]").value == pytest.approx(4)
    assert compute(WAREHOUSE, "E[stock[t] | do(mindful)]", draws=50_000).value == pytest.approx(
        60, abs=0.3
    )
    with pytest.raises(UsageError, match="holds at every step"):
        identify(model, "E[y[t] | do(more)]")


def test_an_action_starts_after_the_burn_in():
    model = parse("time t; o[t] := 0; s[t] := 0.5*s[t-1] + o[t-1]")
    assert simulate(model, 3, do={"o": 1}).s.tolist() == [0, 1, 1.5]


def test_a_stock_that_never_forgets_its_start_needs_one():
    with pytest.raises(UsageError, match=r"s\[0\] := 0"):
        simulate(parse("time t; s[t] := s[t-1] + 2"), 3)


def test_a_process_without_chance_has_its_equilibrium():
    model = parse("time t; s[t] := s[t-1] + 0.1*s[t-1]*(1 - s[t-1]/1000); s[0] := 1")
    assert compute(model, "E[s[t]]", draws=1_000).value == pytest.approx(1_000)
