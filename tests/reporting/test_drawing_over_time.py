import pytest

import causaldsl
from causaldsl import draw, load, parse
from causaldsl.ir.signs import signs_of

WAREHOUSE = load("examples/warehouse.scm")


@pytest.mark.parametrize(
    ("formula", "sign"),
    [
        ("x[t-1] - 0.1*x[t-1]", 1),
        ("max(0, 5 - 2*x[t-1]) + Normal(0, 1)", -1),
        ("Bernoulli(logistic(-x[t-1]))", -1),
        ("-0.1*x[t-1]*p[t-1]", -1),
        ("-0.1*x[t-1]*z[t-1]", None),
        ("1/(1 + exp(x[t-1]))", -1),
        ("if x[t-1] > 3 then 0 else p[t-1]", -1),
        ("x[t-1]^2", None),
        ("sin(x[t-1])", None),
        ("Normal(x[t-1], exp(x[t-1]))", None),
    ],
)
def test_a_sign_is_given_only_where_it_always_holds(formula, sign):
    model = parse(f"time t; p[t] := max(0, z[t]); y[t] := {formula}")
    assert signs_of(model).get(("x[t-1]", "y[t]")) == sign


def test_loops_are_marked_by_the_product_of_their_signs():
    model = parse(
        "time t; a[t] := b[t-2] - c[t-1] + sin(d[t-1]); b[t] := a[t]; c[t] := a[t]; d[t] := a[t]"
    )
    drawing = draw(model, loops=True)
    for line in "R1, reinforcing: a → b", "B1, balancing: a → c", "L1, of unknown sign: a → d":
        assert line in drawing.svg
    assert "b -> a (+ delay 2)" in drawing.description


def test_the_window_repeats_each_edge_with_time_to_the_right():
    drawing = draw(WAREHOUSE)
    across = [drawing.positions[f"stock[t{lag}]"][0] for lag in ("-3", "-2", "-1", "")]
    assert across == sorted(across)
    assert drawing.description.count("-> orders") == 4


def test_a_path_through_the_past_is_drawn_in_its_window():
    path = causaldsl.separated(WAREHOUSE, "stock[t-1]", "stock[t-2]", "orders[t-1]")
    assert not path
    assert "<->" in draw(WAREHOUSE, highlight=path).description
