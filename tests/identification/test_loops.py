"""Formulas for models with loops, against enumeration."""

import random

import pytest
from support.loops import SimpleWorld, random_cyclic

import causaldsl as cd
from causaldsl.identification.checkers.loops import check_in_loops
from causaldsl.identification.solvers.answer import solve_query
from causaldsl.ir.loops import without_loops
from causaldsl.language.compiler import parse_query

MARKET = "graph cyclic; z -> x -> y -> x; w -> y"


def queries(graph, seed):
    rng = random.Random(seed)
    for _ in range(8):
        y, x, other, *_ = rng.sample(graph.nodes, 3)
        yield rng.choice(
            [f"P({y} | do({x}))", f"P({y} | do({x}, {other}))"] * 2 + [f"P({y} | {other}, do({x}))"]
        )


@pytest.mark.parametrize("seed", range(30))
def test_each_formula_equals_enumeration_and_each_verdict_is_replayed(seed):
    graph = random_cyclic(seed)
    world = SimpleWorld(graph, seed)
    assert world.table((), (), None) == pytest.approx(1)
    for query in queries(graph, seed):
        found = cd.identify(graph, query)
        if found.identified:
            assert world.gap(found.query, found.estimand, found.proof.lemmas) < 1e-12
        if found.identified or seed < 4:
            assert cd.verify(graph, found.to_dict()).checked


def test_the_models_tell_a_wrong_formula_from_a_right_one():
    world = SimpleWorld(cd.parse(MARKET).graph)
    naive = cd.identify(cd.parse("z -> x -> y; w -> y"), "P(y | do(x))")
    assert world.gap(naive.query, naive.estimand) > 0.01


def test_a_step_that_holds_only_in_the_acyclic_model_is_rejected():
    model = cd.parse(MARKET)
    acyclic = without_loops(model, frozenset())
    proof = solve_query(acyclic, parse_query(model, "P(y | do(x))")).proof
    with pytest.raises(cd.ProofError, match="does not hold in the loops"):
        check_in_loops(acyclic.loops, proof)


def test_a_formula_for_one_direction_does_not_verify_with_feedback():
    saved = cd.identify(cd.parse("z -> x -> y; w -> y"), "P(y | do(x))").to_dict()
    with pytest.raises(cd.ProofError):
        cd.verify(cd.parse(MARKET), saved)


@pytest.mark.parametrize("text", [MARKET, "graph cyclic; x -> m -> y -> m; x <-> m"])
def test_a_refusal_has_two_models(text):
    found = cd.identify(cd.parse(text), "P(y | do(x))")
    assert found.status == "not identifiable"
    assert "witness holds" in str(cd.verify(cd.parse(text), found.to_dict()))


def test_linear_loops_have_instruments_and_experiments_count():
    linear = cd.parse("graph cyclic; x := linear(z, y); y := linear(x, w)")
    [finding] = cd.identify(linear, "E[y | do(x = 1)] - E[y | do(x = 0)]").with_assumptions
    assert finding.where[0].instruments == ("z",)
    assert cd.identify(cd.parse(f"{MARKET}; data P(* | do(x))"), "P(y | w, do(x))").identified
    other = cd.parse(f"{MARKET}; data P(*); data P(* | do(y))")
    assert not cd.identify(other, "P(y | do(x))").identified


def test_a_difference_in_one_member_reaches_its_whole_loop():
    text = f"{MARKET}; y -> v; domain lab differs x; data P(*) in lab"
    assert not cd.identify(cd.parse(text), "P(y | do(z))").identified
    assert cd.identify(cd.parse(text), "P(v | do(y))").identified


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("E[y | do(x = 1)] - E[x | do(y = 1)]", "each part on its own"),
        ("E[y | do(tax)]", "natural value"),
    ],
)
def test_what_no_one_acyclic_model_answers_is_refused(query, message):
    with pytest.raises(cd.UsageError, match=message):
        cd.identify(cd.parse(MARKET + "; intervention tax { x := x + 1 }"), query)
