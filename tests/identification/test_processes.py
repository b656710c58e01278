"""Answers for an endless past, against those in a long unrolling."""

import json
from itertools import combinations, product

import numpy as np
import pytest
from support.series import ARROWS

import causaldsl
from causaldsl import Graph, parse
from causaldsl.graphs.separation import is_separated
from causaldsl.ir.indices import lagged


def random_process(seed):
    """Four series, one of them latent, and the same arrows over 40 steps."""
    random, names = np.random.default_rng(seed), "uxyz"
    links = [
        (a, lag, b)
        for a, lag, b in product(names, range(3), names)
        if (lag or a < b) and random.random() < 0.17
    ]
    arrows = "; ".join(f"{lagged(a, lag)} -> {b}[t]" for a, lag, b in links)
    edges = [(lagged(a, k + lag), "->", lagged(b, k)) for a, lag, b in links for k in range(38)]
    nodes = [lagged(name, k) for name in names for k in range(41)]
    return parse(f"time t; latent u[t]; observed x[t], y[t], z[t]; {arrows}"), Graph.diagram(
        nodes, edges
    )


@pytest.mark.parametrize("seed", range(25))
def test_separation_and_implications_are_those_of_a_long_unrolling(seed):
    model, unrolled = random_process(seed)
    random, names = np.random.default_rng(seed), [lagged(s, k) for s in "xyz" for k in range(3)]
    for x, y in combinations(names, 2):
        given = frozenset(n for n in names if n not in (x, y) and random.random() < 0.4)
        truth = is_separated(unrolled, [x], frozenset([y]), given)
        assert bool(causaldsl.separated(model, x, y, given)) == truth
    for x, y, given in causaldsl.implications(model).independences:
        assert is_separated(unrolled, [x], frozenset([y]), given)


@pytest.mark.parametrize("seed", range(25))
def test_an_adjustment_set_blocks_every_path_through_the_past(seed):
    model, unrolled = random_process(seed)
    x, y = frozenset(["x[t-1]"]), frozenset(["y[t]"])
    for given in causaldsl.adjustment_sets(model, x, y):
        assert is_separated(unrolled, x, y, frozenset(given), cut_out_of=x)


def test_a_saved_derivation_is_checked_in_its_window():
    model = parse(ARROWS)
    found = causaldsl.identify(model, "E[c[t] | do(b[t-1] = 1)]")
    saved = json.loads(found.render("json"))
    assert found.identified
    assert '"' not in found.render("text")
    assert causaldsl.verify(model, saved)
    confounded = parse(ARROWS + "; latent u; u[t-3] -> b[t], c[t]; u[t-1] -> u[t]")
    with pytest.raises(causaldsl.ProofError, match="separation"):
        causaldsl.verify(confounded, saved)
    with pytest.raises(causaldsl.ProofError, match="too short"):
        causaldsl.verify(model, saved | {"window": 0})


def test_a_lasting_hidden_cause_is_refused_with_a_certificate_for_every_window():
    model = parse("time t; latent u; u[t-1] -> u[t]; u[t] -> x[t], y[t]; x[t-1] -> y[t]")
    found = causaldsl.identify(model, "P(y[t] | do(x[t-1]))")
    assert found.status == "not identifiable"
    assert causaldsl.verify(model, json.loads(found.render("json")))


def test_a_time_is_typeset_as_a_subscript():
    found = causaldsl.identify(parse(ARROWS), "P(b[t] | do(a[t-2]))")
    assert r"b_{t} \mid \mathrm{do}(a_{t - 2})" in found.render("latex")
