"""What `monotone` and odds ratios add, against enumeration."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.findings import entries
from support.worlds import Units, World

import causaldsl as cd
from causaldsl.identification.queries.translation import query_expression
from causaldsl.ir.queries import Query

SEEDS = st.integers(0, 10**6)
seeded = settings(derandomize=True, deadline=None, max_examples=30, database=None)
pytestmark = pytest.mark.filterwarnings("ignore::causaldsl.errors.CausalDslWarning")
EFFECT = "E[y | do(x = 1)] - E[y | do(x = 0)]"
COMPLIERS = "x[z = 1] = 1, x[z = 0] = 0"
PN = "P(y[x = 0] = 0 | x = 1, y = 1)"


def monotone_units(model, seed, cause, effect):
    units = Units(model.graph, seed, dict.fromkeys(model.graph.nodes, 2))
    responses = units.responses[effect]
    responses.sort(axis=1 + units.parents[effect].index(cause))
    responses[-1] = np.indices(responses.shape[1:])[units.parents[effect].index(cause)]
    weights = np.bincount(units.noise[effect], units.weight)
    units.tables[effect] = np.tensordot(weights, responses[..., None] == np.arange(2), 1)
    return units


@seeded
@given(SEEDS, st.sampled_from(["", "w -> z, y", "w -> z, x"]), st.booleans())
def test_complier_effect_equals_enumeration(seed, extra, as_mean):
    model = cd.parse(f"binary z, x, y; z -> x -> y; x <-> y; monotone z -> x; {extra}")
    [found] = entries(model, EFFECT if as_mean else "P(y = 1 | do(x = 1))", "complier effect")
    units = monotone_units(model, seed, "z", "x")
    truth = units.value(query_expression(model, Query(found.quantity)), {})
    assert not found.is_query
    assert units.value(found.formula, {}) == pytest.approx(truth)


@pytest.mark.parametrize(
    ("query", "is_query"),
    [
        (f"E[y[x = 1] - y[x = 0] | {COMPLIERS}]", True),
        ("E[y[x = 1] - y[x = 0] | x[z = 1] > x[z = 0], w = 1]", True),
        (f"P(y[x = 1] = 1 | {COMPLIERS}) - P(y[x = 0] = 1 | x[z = 0] != x[z = 1])", True),
        (f"E[y[x = 0] - y[x = 1] | {COMPLIERS}]", False),
        (f"E[(y[x = 1] - y[x = 0])^2 | {COMPLIERS}]", False),
        (f"E[y[x = 1] - y[x = 0] | {COMPLIERS}, y = 1]", False),
        ("E[y[x = 1] - y[x = 0] | x[z = 1] = 1]", False),
    ],
)
def test_the_complier_effect_is_the_query_when_it_is_asked_for(query, is_query):
    model = cd.parse("binary w, x, y, z; z -> x -> y; x <-> y; w -> x, y; monotone z -> x")
    result = cd.identify(model, query)
    [found] = result.with_assumptions
    assert found.is_query == is_query
    assert ("not the query" in str(result)) != is_query


@pytest.mark.parametrize("flaw", ["z -> y", "z <-> y"])
def test_no_complier_effect_from_a_bad_instrument(flaw):
    model = f"binary z, x, y; z -> x -> y; x <-> y; monotone z -> x; {flaw}"
    assert not entries(model, EFFECT, "complier effect")


@seeded
@given(
    SEEDS,
    st.sampled_from(["", "w -> x, y", "x <-> y; data P(x, y); data P(y | do(x))"]),
    st.sampled_from(
        [
            "P(y[x = 0] = 0 | x = 1, y = 1)",
            "P(y[x = 1] = 1 | x = 0, y = 0)",
            "P(y[x = 1] = 1, y[x = 0] = 0)",
            "P(y[x = 0] = 0 | y = 1)",
        ]
    ),
)
def test_probabilities_of_causation_equal_enumeration(seed, extra, query):
    model = cd.parse(f"binary x, y; x -> y; monotone x -> y; {extra}")
    result = cd.identify(model, query)
    [found] = result.with_assumptions
    units = monotone_units(model, seed, "x", "y")
    assert not result.identified
    assert units.value(found.formula, {}) == pytest.approx(units.value(result.query, {}))


@pytest.mark.parametrize(
    ("query", "score"),
    [
        ("P(y[x = 1] > y[x = 0])", lambda x, y, y0, y1: (y1 > y0, 1)),
        ("P(y[x = 1] - y[x = 0] < 1 | y = 1)", lambda x, y, y0, y1: (y1 == y0, y)),
        ("E[y[x = 0] | x = 1, y = 1]", lambda x, y, y0, y1: (y0, x * y)),
        ("E[y[x = 0] * y[x = 1] / 4 - y[x = 1]]", lambda x, y, y0, y1: (y0 * y1 / 4 - y1, 1)),
    ],
)
def test_monotone_events_and_means_are_read_by_their_values(query, score):
    model = cd.parse("binary x, y; x -> y; w -> x, y; monotone x -> y")
    [found] = entries(model, query, "monotonicity")
    units = monotone_units(model, 1, "x", "y")
    x, y = (units.outcome(name, [], {}) for name in "xy")
    y0, y1 = (units.outcome("y", [("x", 0)], {("x", 0): at}) for at in (0, 1))
    values, among = score(x, y, y0, y1)
    truth = np.average(values, weights=units.weight * among)
    assert units.value(found.formula, {}) == pytest.approx(truth)


def test_no_formula_is_given_for_units_that_monotonicity_rules_out():
    model = "binary x, y; x -> y; monotone x -> y"
    assert not entries(model, "E[x | y[x = 0] = 1, y[x = 1] = 0]", "monotonicity")


@pytest.mark.parametrize(
    ("equations", "is_refuted"),
    [
        ("y ~ Bernoulli(0.7 - 0.6*x)", True),
        ("w ~ Bernoulli(0.1); y ~ Bernoulli(0.5 + 0.3*x - 0.4*x*w)", True),
        ("m ~ Bernoulli(0.7 - 0.6*x); y ~ table(m) { 0: 0.9, 0.1; 1: 0.3, 0.7 }", True),
        ("y := if Bernoulli(0.2) == 1 then 1 - x else x", True),
        ("y ~ Bernoulli(0.1 + 0.6*x)", False),
        ("param b; y ~ Bernoulli(0.5 + b*x)", False),
    ],
)
def test_equations_that_refute_monotonicity_leave_no_formula(equations, is_refuted):
    result = cd.identify(cd.parse(f"binary x, y; {equations}; monotone x -> y"), PN)
    [found] = [each for each in result.with_assumptions if each.method == "monotonicity"]
    assert (found.formula is None) == is_refuted
    assert ("the equations contradict monotone x -> y" in str(result)) == is_refuted


def test_equations_that_make_defiers_leave_no_complier_effect():
    model = "binary x, y, z; x ~ Bernoulli(0.7 - 0.6*z); x -> y; x <-> y; monotone z -> x"
    [found] = entries(model, EFFECT, "complier effect")
    assert found.formula is None
    assert "contradict" in found.note


ODDS = [
    "(P(y=1 | {1}) / P(y=0 | {1})) / (P(y=1 | {0}) / P(y=0 | {0}))",
    "P(y=1 | {1}) * (1 - P(y=1 | {0})) / (1 - P(y=1 | {1})) / P(y=1 | {0})",
    "log(E[y | {0}] / (1 - E[y | {0}])) - log(E[y | {1}] / (1 - E[y | {1}]))",
]


@pytest.mark.slow
@seeded
@given(SEEDS, st.sampled_from(ODDS), st.sampled_from(["", "w -> x, y", "w -> x, s"]), st.booleans())
def test_odds_ratios_equal_enumeration(seed, form, extra, causal):
    model = cd.parse(f"binary x, y; selection s; x -> y -> s; {extra}")
    query = form.format(*(f"do(x={at})" if causal else f"x={at}" for at in (0, 1)))
    result, world = cd.identify(model, query), World(model.graph, seed, {"x": 2, "y": 2})
    assert result.identified == (not extra or (extra == "w -> x, y" and not causal))
    if result.identified:
        assert world.gap(result.estimand, query_expression(model, result.asked)) < 1e-9
        assert cd.verify(model, result.to_dict()).checked
        return
    [found] = entries(model, query, "odds ratio")
    assert not found.is_query
    assert world.gap(found.formula, query_expression(model, Query(found.quantity))) < 1e-9


def test_only_a_recoverable_odds_ratio_is_given():
    model = "binary x, y; selection s; x -> y -> s"
    assert not entries(model, "P(y=1 | x=1) / P(y=1 | x=0)", "odds ratio")
    assert not entries(model + "; x -> s", ODDS[0].format("x=0", "x=1"), "odds ratio")
