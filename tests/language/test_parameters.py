"""Defined params, constraints and defaults, and what every command makes of them."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causaldsl import (
    CausalDslError,
    CausalDslWarning,
    LimitError,
    ModelError,
    compute,
    convert,
    identify,
    parse,
    simulate,
)
from causaldsl.ir.parameters import forms_of

EFFECT = "E[y | do(x = 1)] - E[y | do(x = 0)]"


def test_a_constraint_is_solved_and_written_into_the_equations():
    model = parse("x, z -> y; param a, b, ab = a*b; constraint a + b == 1; y := a*x + b*z")
    assert "param a = 1 - b\n" in model.to_scm()
    assert "param ab = a * b\n" in model.to_scm()
    assert "y := (1 - b) * x + b * z\n" in model.to_scm()
    assert parse(model.to_scm()) == model


def test_the_order_of_statements_does_not_matter():
    lines = ["param a, b, c", "param d = 2*c", "constraint b = a + d", "constraint 3 == c + a"]
    assert len({parse("\n".join(order)) for order in permutations(lines)}) == 1


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.integers(-3, 3), min_size=5, max_size=5), min_size=1, max_size=5))
def test_the_solution_is_that_of_linear_algebra(rows):
    lines = [f"constraint {a}*a + {b}*b/10 == {c}*c - ({d}*d + {e})" for a, b, c, d, e in rows]
    text, matrix = "; ".join(["param a, b, c, d", *lines]), np.array(rows) * [1, 0.1, -1, 1, 1]
    rank = np.linalg.matrix_rank(matrix[:, :4])
    if rank < np.linalg.matrix_rank(matrix):
        with pytest.raises(ModelError, match="contradicts"):
            parse(text)
        return
    model = parse(text)
    forms = forms_of(model.parameters)
    keys = [*"abcd", None]
    solution = np.array([[forms[name].get(key, 0) for key in keys] for name in "abcd"])
    assert matrix @ np.vstack([solution, np.eye(5)[4]]) == pytest.approx(0, abs=1e-9)
    assert np.linalg.matrix_rank(solution[:, :4]) == 4 - rank
    assert parse(model.to_scm()) == model


def test_identification_and_simulation_honour_a_constraint():
    tied = "param a, b; x ~ Normal(0, 1); m := a*x + Normal(0, 1); y := m + b*x + Normal(0, 1)"
    assert compute(parse(f"{tied}; constraint a == 2; constraint b == 1 + a"), EFFECT).value == 5
    assert "= a + b\n" in str(identify(parse(tied), EFFECT))
    assert "= 3*b\n" in str(identify(parse(f"{tied}; constraint a == 2*b"), EFFECT))


def test_a_default_is_only_for_simulation():
    model = parse("continuous x; param b default 2; y := b*x + Normal(0, 1)")
    assert "= b\n" in str(identify(model, EFFECT))
    model = parse("param b default 2, c = b^2; x ~ Normal(0, 1); y := c*x")
    assert parse(model.to_scm()) == model
    assert compute(model, EFFECT).value == 4
    rows = simulate(model, 5)
    assert list(rows.y) == list(4 * rows.x)
    with pytest.raises(CausalDslError, match="needs a value for the param 'b'"):
        simulate(parse("param b, c = b^2; x ~ Normal(0, 1); y := c*x"), 5)


def test_an_export_that_cannot_hold_a_constraint_says_so():
    model = parse("x, z -> y; param a, b; constraint a == -b; y := a*x + b*z + Normal(0, 1)")
    with pytest.warns(CausalDslWarning, match="equations of 'y'"):
        convert(model, "dagitty")


def test_the_new_words_are_still_names():
    model = parse(
        "constraint -> default\nparam b\ndefault := b*constraint\nconstraint ~ Bernoulli(1)"
    )
    assert model.graph.edges == (("constraint", "->", "default"),)
    assert parse(model.to_scm()) == model
    assert parse("param default default 1, constraint").parameters[0].default == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("param a, b; constraint a*b == 1", "must be linear"),
        ("param a, b, ab = a*b; constraint ab == 0", "must be linear"),
        ("param a; constraint a > 0", "is an equality"),
        ("param a = 1; constraint a == 2", "contradicts"),
        ("param a; x -> y; constraint a == x", "a param must stand here, not 'x'"),
        ("param a = b, b = a", "in a circle"),
        ("param a = a + 1", "in a circle"),
        ("param a, b = a > 0", "not conditions"),
        ("param a, b = 1/a; constraint a == 0", "divides by zero"),
        ("param a default 1, a default 2", "differently"),
        ("param a, b, ab := a*b", "define a param with '='"),
        ("param a, b; a == b", "write constraint a == b"),
        ("param s; constraint s == -1; x ~ Normal(0, s)", "must be above 0"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(ModelError, match=message):
        parse(text)


def test_definitions_that_double_at_each_step_are_refused():
    with pytest.raises(LimitError):
        parse("param p0; " + "; ".join(f"param p{i + 1} = p{i}*p{i}" for i in range(60)))


def test_a_long_chain_of_constraints_is_solved():
    names = [f"p{i}" for i in range(1500)]
    ties = (f"constraint {a} == {b}" for a, b in zip(names, [*names[1:], "1"], strict=True))
    assert {p.value for p in parse("; ".join([f"param {', '.join(names)}", *ties])).parameters} == {
        1
    }
