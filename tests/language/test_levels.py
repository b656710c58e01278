"""Right sides that leave their variable's declared levels."""

import pytest

from causaldsl import ModelError, parse


@pytest.mark.parametrize(
    ("text", "flaw"),
    [
        ("continuous z; z -> x; intervention p { x := 2*z }", "is continuous"),
        ("z ~ Normal(0, 1); intervention p { x := if z > 0 then z else 0 }", "is continuous"),
        ("x := 1 + Normal(0, 1)", "is continuous"),
        ("binary z; intervention p { x := 2*z }", "is 2 at z = 1"),
        ("binary z; x := z - 1", "is -1 at z = 0"),
    ],
)
def test_an_evident_departure_is_an_error(text, flaw):
    with pytest.raises(ModelError, match=f"'x' is binary, but this right side {flaw}"):
        parse(f"binary x; {text}")


@pytest.mark.parametrize(
    "text",
    [
        "continuous z; intervention p { x := z > 0 }",
        "continuous z; intervention p { x := f(z) }",
        "continuous z; intervention p { x ~ Bernoulli(logistic(z)) }",
        "continuous z; intervention p { z := 0.5; x := 2*z }",
        "binary z; intervention p { x := 1 - z }",
        "binary z, w; x := z + w",
        "discrete z {0.2, 0.3}; x := 10 * (z - 0.2)",
    ],
)
def test_a_right_side_that_may_keep_to_the_levels_is_accepted(text):
    assert parse(f"binary x; {text}").kind_of["x"].levels == (0, 1)
