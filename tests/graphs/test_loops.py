"""Graphs with loops, against the definitions."""

import itertools

import numpy as np
import pytest
from support.graphs import ancestors_of
from support.loops import is_connected, linear_rows, questions, random_cyclic

import causaldsl as cd
from causaldsl.graphs.loops import acyclification, components
from causaldsl.graphs.separation import is_separated

RING = "graph cyclic; a -> b -> c -> d -> a"
LINEAR_RING = "graph cyclic; a := linear(d); b := linear(a); c := linear(b); d ~ Normal(c / 2, 1)"


@pytest.mark.parametrize("seed", range(25))
def test_sigma_separation_is_the_definitions_and_the_acyclifications(seed):
    graph = random_cyclic(seed)
    for x, y, given in questions(graph):
        truth = not is_connected(graph, x, y, given, sigma=True)
        assert bool(cd.separated(graph, x, y, given)) == truth
        assert is_separated(acyclification(graph), [x], frozenset(y), given) == truth
    for claim in cd.implications(graph).independences:
        assert not is_connected(graph, *claim, sigma=True)


@pytest.mark.parametrize("seed", range(25))
def test_components_come_causes_first(seed):
    graph = random_cyclic(seed, 9, 0.15)
    found = components(graph)
    for a, b in itertools.combinations(found, 2):
        assert (b in found[a]) == (b in ancestors_of(graph, [a]))


def test_only_linear_loops_have_d_separation():
    assert not cd.separated(cd.parse(RING), "a", "c", ["b", "d"])
    assert cd.separated(cd.parse(LINEAR_RING), "a", "c", ["b", "d"])
    assert len(cd.implications(cd.parse(LINEAR_RING)).independences) == 2
    for curve in "tanh(c), 1", "0, exp(c)":
        curved = cd.parse(LINEAR_RING.replace("c / 2, 1", curve))
        assert not cd.separated(curved, "a", "c", ["b", "d"])


@pytest.mark.parametrize("seed", range(15))
def test_adjustment_gives_the_slope_and_a_failure_shows_real_edges(seed):
    graph = random_cyclic(seed, 6, 0.2, 0)
    mixing = np.linalg.inv(np.eye(6) - linear_rows(graph, 1, seed)[0])
    covariance = mixing.T @ mixing
    for (i, x), (j, y) in itertools.permutations(enumerate(graph.nodes), 2):
        for each in cd.adjustment_sets(graph, x, y, "all"):
            read = [i, *map(graph.nodes.index, each)]
            slope = np.linalg.solve(covariance[np.ix_(read, read)], covariance[read, j])[0]
            assert slope == pytest.approx(mixing[i, j] / mixing[i, i], abs=1e-10)
        if failure := cd.is_adjustment_set(graph, x, y, []).failure:
            steps = zip(
                failure.path.nodes, failure.path.links, failure.path.nodes[1:], strict=False
            )
            assert all((link, b) in graph.around[a] for a, link, b in steps)


def test_projections():
    model = cd.parse("graph cyclic; latent u, v; x -> u -> v -> u; v -> y -> x; v -> w")
    projected = cd.project(model, "admg")
    assert projected == cd.parse("graph cyclic; x -> y, w; y -> x; w <-> y").graph
    assert cd.parse(projected.to_scm()).graph == projected
    market = cd.parse("graph cyclic; z -> x -> y -> x; w -> y")
    assert cd.markov_equivalent(market, cd.parse("z, w -> x, y; x -> y"))
    assert cd.project(market, "pag") == cd.discover(market, "fci").graph


def test_a_cycle_needs_the_statement_and_the_statement_needs_no_cycle():
    with pytest.raises(cd.ModelError, match=r"(?s)cycle.*graph cyclic.*time t"):
        cd.parse("a -> b -> a")
    assert cd.identify(cd.parse("graph cyclic; x -> y"), "P(y | do(x))").identified


@pytest.mark.parametrize(
    "statement", ["time t", "group g {a, b}", "missing a by r", "a -- e", "tiers a < b"]
)
def test_what_loops_do_not_go_with(statement):
    with pytest.raises(cd.ModelError):
        cd.parse(f"{RING}; {statement}")


def test_a_cpag_is_checked_and_compared_but_answers_nothing():
    cpag = cd.parse("graph cpag; z -> x; z -> y; w -> x; w -> y; x -- y")
    assert cd.parse(cpag.to_scm()) == cpag
    assert cd.compare(cpag, cd.parse("graph cyclic; z -> x -> y -> x; w -> y")).shd == 0
    assert cd.compare(cpag, cd.parse("z, w -> x, y; x -> y")).shd == 1
    with pytest.raises(cd.UsageError, match="graph cyclic"):
        cd.identify(cpag, "P(y | do(z))")
    with pytest.raises(cd.ModelError, match="no ancestor"):
        cd.parse("graph cpag; a -> b -- c -> a")


@pytest.mark.parametrize("style", ["dagitty", "dot", "tetrad", "lavaan", "gml"])
def test_other_formats_keep_loops(style):
    model = cd.parse("graph cyclic; z -> x -> y -> x; w -> y; x <-> y")
    back = cd.parse(cd.convert(model, style), format=style).graph
    assert back.kind == "cyclic"
    assert set(model.graph.edges) == set(back.edges) - {("w", "<->", "z")}
