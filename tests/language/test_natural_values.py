"""An intervention's rule may read the natural value of its own variable."""

import pytest

from causaldsl import CausalDslError, parse
from causaldsl.ir.mechanisms import reads_natural_value


@pytest.mark.parametrize(
    ("declared", "rule"),
    [
        ("", "x := x + 1"),
        ("continuous x", "x := min(x, 30)"),
        ("continuous x", "x ~ Normal(x + z, 1)"),
        ("binary x", "x := if x == 1 then Bernoulli(0.5) else 0"),
        ("binary x", "x ~ table(x) { 0: 1, 0; 1: 0.5, 0.5 }"),
        ("discrete x {0, 1, 2}", "x := min(x + 1, 2)"),
        ("ordinal x {low, mid, high}", "x := if x == high then mid else x"),
    ],
)
def test_a_rule_reads_its_own_variable(declared, rule):
    model = parse(f"z -> x -> y; {declared}; intervention p {{ {rule} }}")
    [mechanism] = model.interventions[0].mechanisms
    assert reads_natural_value(mechanism)
    assert model.graph == parse("z -> x -> y").graph
    assert parse(model.to_scm()) == model


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x := x + 1", "the equation of 'x' uses itself"),
        ("binary x; x -> y; intervention p { x := x + 1 }", "is 2 at x = 1"),
        ("binary x; x -> y; intervention p { x ~ table(x) { 0: 1, 0 } }", "no row for x = 1"),
        ("a -> b; intervention p { a := b; b := b + 1 }", "under this intervention"),
        (
            "a -> b -> y; c -> y; intervention p { a := c }; intervention q { c := b; b := b + 1 }"
            "; query P(y | do(p, q))",
            "under this intervention",
        ),
    ],
)
def test_what_stays_an_error(text, message):
    with pytest.raises(CausalDslError, match=message):
        parse(text)


def test_a_rule_that_ignores_the_natural_value_cuts_the_old_parents():
    assert parse("a -> b; intervention p { a := b; b := 1 }").interventions
