"""Tests of Verma constraints, on exact distributions and on samples."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support.verma import sample

from causaldsl import Covariance, falsify, parse

VERMA = "a -> b -> c -> d; b <-> d"
GRAPHS = [
    VERMA,
    f"{VERMA}; a -> c",
    "a -> b -> c -> d -> e; b <-> e; a <-> c",
    "a -> b -> c -> d -> e; a <-> c; c <-> e",
]


def constraints(text, data):
    return [check for check in falsify(parse(text), data).checks if check.do]


def structure(text):
    """The variables, with the hidden ones first, and random weights for their parents."""
    graph = parse(text).graph
    hidden = [(a, b) for a, link, b in graph.edges if link == "<->"]
    names = [*hidden, *sorted(graph.nodes)]
    edges = np.array(
        [
            [(x in hidden and y in x) or x in graph.parents(y) for x in names]
            for y in names[len(hidden) :]
        ]
    )
    weights = edges * np.random.default_rng(0).uniform(0.8, 1.6, edges.shape)
    return names[len(hidden) :], np.vstack([np.zeros((len(hidden), len(names))), weights])


def exact_covariance(text):
    names, weights = structure(text)
    effects = np.linalg.inv(np.eye(len(weights)) - weights)[-len(names) :]
    return Covariance(effects @ effects.T, 5000, names)


def exact_rows(text, rows=40_000):
    names, weights = structure(text)
    cells = np.array(list(product([-1, 1], repeat=len(weights))))
    chances = expit(cells * (cells @ weights.T)).prod(axis=1).reshape(-1, 2 ** len(names)).sum(0)
    counts = np.rint(rows * chances).astype(int)
    return pd.DataFrame(cells[: len(counts), -len(names) :].repeat(counts, axis=0), columns=names)


@pytest.mark.parametrize("text", GRAPHS)
@pytest.mark.parametrize(("exact", "rounding"), [(exact_covariance, 1e-6), (exact_rows, 2e-3)])
def test_fixing_leaves_no_dependence_unless_the_edge_is_there(text, exact, rounding):
    found = constraints(text, exact(text))
    assert found
    for place, check in enumerate(found):
        assert check.effect_size < rounding
        assert (
            constraints(text, exact(f"{text}; {check.x} -> {check.y}"))[place].status == "rejected"
        )


@pytest.mark.slow
@pytest.mark.parametrize("binary", ["", "abcd"])
def test_p_values_are_spread_evenly_under_a_true_model(binary):
    p = np.sort([constraints(VERMA, sample(seed, binary))[0].p_value for seed in range(20)])
    assert abs(p - np.linspace(0, 1, len(p))).max() < 0.3


@pytest.mark.parametrize("binary", ["", "abcd", "c", "abd"])
def test_an_edge_that_only_the_constraint_shows_is_named(binary):
    assert not falsify(parse(VERMA), sample(0, binary)).rejected
    found = falsify(parse(VERMA), sample(0, binary, direct=0.7))
    assert found.objections == (("a", "d"),)
    assert "missing edge between a and d: P(d | do(a, c)) depends on a." in str(found)
    assert found.checks[-1].adjusted_p_value == pytest.approx(2 * found.checks[-1].p_value, abs=0)


def test_dependences_that_cancel_over_strata_are_found():
    data = sample(0, "abc", rows=2000)
    assert falsify(parse(VERMA), data.assign(d=data.d + data.a * data.c / 2)).rejected


def test_what_the_rows_cannot_answer_is_untested():
    data = sample(0, "abcd")
    reasons = {
        "lacks a level of 'c'": constraints(VERMA, data[(data.b > 0) | (data.c < 0)]),
        "too few": constraints(VERMA, data[:30]),
        "determine 'c'": constraints(VERMA, sample(0).eval("c = 2 * b")),
        "is linear in": constraints(f"{VERMA}; c := b^2 + Normal(0, 1)", sample(0)),
    }
    for reason, [check] in reasons.items():
        assert (check.status, check.p_value) == ("untested", None)
        assert reason in check.reason


def test_a_test_for_curves_does_not_let_a_linear_constraint_reject_a_true_model():
    u, a, *noise = np.random.default_rng(1).normal(size=(5, 2000))
    b = a + u + noise[0]
    c = np.exp(b / 2) + noise[1]
    data = pd.DataFrame({"a": a, "b": b, "c": c, "d": c**2 / 5 + u + noise[2]})
    assert falsify(parse(VERMA), data, test="fisher-z").rejected
    by_default = falsify(parse(VERMA), data)
    assert not by_default.rejected
    assert "is not linear in" in by_default.checks[-1].reason
    found = falsify(parse(VERMA), data, test="kernel")
    assert not found.rejected
    assert "is linear in" in found.checks[-1].reason
