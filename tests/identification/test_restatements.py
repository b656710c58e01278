"""Equal queries get equal verdicts, and queries that differ are never taken for equal."""

import itertools
import json
import random
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from support.queries import random_question
from support.units import Population, assert_true_estimand, random_model

import causaldsl as cd
from causaldsl.api.models import as_query
from causaldsl.identification.checkers.restatement import are_equal, restatements

BOW = "x -> y; x <-> y\n"
NDE, NIE = "E[y[x = 1, m = m[x = 0]] - y[x = 0]]", "E[y[x = 1] - y[x = 1, m = m[x = 0]]]"
BENEFIT, HARM = "P(y[x = 1] = 1, y[x = 0] = 0)", "P(y[x = 1] = 0, y[x = 0] = 1)"


@pytest.mark.parametrize(
    ("text", "query", "estimand"),
    [
        ("x -> m -> y; x -> y; m <-> y", f"{NDE} + {NIE}", "E[y | x = 1] − E[y | x = 0]"),
        ("binary x, y; x -> y", f"{BENEFIT} - {HARM}", "P(y = 1 | x = 1) − P(y = 1 | x = 0)"),
        (
            "x -> y; z -> w; z <-> w",
            "E[y + w | do(x = 1, z = 1)] - E[y + w | do(x = 0, z = 1)]",
            "E[y | x = 1] − E[y | x = 0]",
        ),
        (BOW + "binary y", "P(y = 1 | do(x)) + P(y = 0 | do(x))", "1"),
        (BOW + "w -> x", "log(E[y | do(x = 1, w = 1)]) - log(E[y | do(x = 1, w = 0)])", "0"),
        ("selection s; y -> s; x -> w", "E[y | do(x = 1)] / E[y | do(x = 0)]", "1"),
        (BOW, "P(y[x = 1] = 1 and x = 1)", "P(x = 1, y = 1)"),
        (BOW + "binary x", "E[y[x = 1] * x]", "E[y | x = 1] P(x = 1)"),
        (BOW + "binary x", "E[y[x = 1] | x > 0]", "E[y | x = 1]"),
        ("x -> y", "E[(y[x = 1] - y[x = 0]) / 2]", "[E[y | x = 1] − E[y | x = 0]] / 2"),
        ("x -> y, w; x <-> w", "P(y | do(x), w > 0)", "P(y | x)"),
        (
            "x -> y, w, a; a -> w; a <-> w; data P(x, y); data P(w | do(x))",
            "E[(y + w) / 2 | do(x = 1)]",
            None,
        ),
        ("x -> y, w; y <-> w; data P(x, y); data P(x, w)", "E[(y + w) / 2 | do(x = 1)]", None),
        (BOW + "discrete x {0, 1, 2}; data P(*); data P(y | do(x))", "E[y[x = 0] | x > 0]", None),
    ],
)
def test_what_is_identified_as_a_whole(text, query, estimand):
    result = cd.identify(cd.parse(text), query)
    assert estimand in (None, str(result.estimand))
    assert_true_estimand(result)
    assert cd.verify(result.model, json.loads(result.render("json"))).checked
    assert (result.restated is None) != ("the query equals" in str(result))


SPELLINGS = [
    [
        "P({y}[{x} = 1] = 1, {x} = 0)",
        "P({y}[{x} = 1] = 1 and {x} = 0)",
        "E[{y}[{x} = 1] * (1 - {x})]",
    ],
    [
        "E[{y}[{x} = 0] | {x} = 1]",
        "E[{y}[{x} = 0] | {x} > 0]",
        "P({y}[{x} = 0] != 0 | not {x} = 0)",
    ],
    [
        "E[{y} | do({x} = 1)]",
        "P({y}[{x} = 1] = 1)",
        "1 - P(0 = {y} | do({x} = 1))",
        "E[2 * {y}[{x} = 1]] / 2",
    ],
    [
        "E[{y} | do({x} = 1)] - E[{y} | do({x} = 0)]",
        "E[-({y}[{x} = 0] - {y}[{x} = 1])]",
        "P({y}[{x} = 1] > {y}[{x} = 0]) - P({y}[{x} = 1] < {y}[{x} = 0])",
    ],
    ["P({y}[{x} = 1] = 1, {y}[{x} = 0] = 0)", "P({y}[{x} = 1] > {y}[{x} = 0])"],
]


@pytest.mark.slow
@pytest.mark.parametrize("family", ["plain", "selection", "partial"])
def test_equal_queries_get_equal_verdicts(family):
    for seed, spellings in zip(range(30), itertools.cycle(SPELLINGS)):
        lines = random_question(family, seed)[0].splitlines()
        *causes, y = names = lines[0].removeprefix("observed ").split(", ")
        graph = [line for line in lines if not line.startswith(("binary", "discrete"))]
        model, x = (
            cd.parse("\n".join([*graph, f"binary {', '.join(names)}"])),
            causes[seed % len(causes)],
        )
        verdicts = {cd.identify(model, each.format(x=x, y=y)).status for each in spellings}
        assert len(verdicts) == 1, (seed, verdicts)


def test_restatements_and_equalities_hold_in_random_models():
    restated = equal = 0
    for seed in range(60):
        rng, text = random.Random(seed), random_question("spelling", seed, (2, 3))[0]
        model = cd.parse(text)
        *causes, y = model.graph.observed
        truth, x = Population(model, random_model(model, seed)), rng.choice(causes)
        terms = [each.format(x=x, y=y) for group in SPELLINGS for each in group]
        texts = (
            f"({rng.choice(terms)}) {rng.choice('+-*/')} ({rng.choice(terms)})" for _ in range(2)
        )
        with suppress(cd.ModelError), np.errstate(all="ignore"):
            formulas = [as_query(model, each).formula for each in (*texts, *rng.sample(terms, 4))]
            for other in restatements(model, formulas[0]):
                values = truth.answer(formulas[0]), truth.answer(other)
                restated += 1
                assert (
                    abs(values[0]) > 1e9
                    or values[0] == pytest.approx(values[1], nan_ok=True)
                    or np.isnan(values[0])
                )
            for first, second in itertools.combinations(formulas[2:], 2):
                if are_equal(model, first, second):
                    equal += 1
                    assert truth.answer(first) == pytest.approx(truth.answer(second))
    assert restated > 50
    assert equal > 25


def test_a_restated_query_is_estimated():
    rng = np.random.default_rng(0)
    x, hidden = rng.integers(0, 2, (2, 20_000))
    m = x + hidden + rng.normal(size=len(x))
    rows = pd.DataFrame({"x": x, "m": m, "y": x + 2 * m + 3 * hidden + rng.normal(size=len(x))})
    found = cd.estimate(cd.parse("x -> m -> y; x -> y; m <-> y"), rows, f"{NDE} + {NIE}")
    assert found.interval[0] < 3 < found.interval[1] < found.interval[0] + 0.3


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("binary x, y; x -> y", "P(y[x = 1] > y[x = 0] | y[x = 0])"),
        (BOW + "binary x, y", "E[x * y + (1 - x) * y[x = 1] | x]"),
        (BOW + "binary x, z; z -> y", "E[z * y | z, do(x = 1)] - E[y | z, do(x = 1)]"),
        (BOW, "P(y > 3 and y < 3.5 | do(x = 1))"),
    ],
)
def test_a_symbol_that_a_formula_reads_keeps_all_its_levels(text, query):
    assert cd.identify(cd.parse(text), query).status == "not identifiable"


def test_the_spot_check_alone_stops_a_false_restatement(monkeypatch):
    monkeypatch.setattr(
        "causaldsl.identification.checkers.restatement._have_one_form", lambda *_: True
    )
    model = cd.parse(BOW + "binary x, y")
    first, second, third = (
        as_query(model, q).formula for q in ("E[x * y | x]", "E[y | x]", "E[y[x] | x]")
    )
    assert not are_equal(model, first, second)
    assert are_equal(model, second, third)


def test_a_query_whose_terms_all_cancel_is_estimated_as_its_number():
    rows = pd.DataFrame({"x": [0, 1] * 20, "y": [0, 0, 1, 1] * 10})
    found = cd.estimate(
        cd.parse(BOW + "binary y"), rows, "P(y = 1 | do(x = 1)) + P(y = 0 | do(x = 1))"
    )
    assert (found.estimate, found.interval) == (1, (1, 1))
    assert "cancel" in str(found)


def test_an_event_joins_a_condition_that_reads_its_variable():
    assert_true_estimand(cd.identify(cd.parse("x -> y"), "P(y = 1 | y = 1 or x = 1)"))
