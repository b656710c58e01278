"""Searches that allow for loops, on models with a known truth."""

from pathlib import Path

import numpy as np
import pytest
from support.loops import linear_rows, random_cyclic

import causaldsl as cd
from causaldsl.discovery.cyclic.equivalence import equivalent_weights
from causaldsl.graphs.orientation import ENDS
from causaldsl.graphs.reach import descendants
from causaldsl.kernels.noise_entropy import ENTROPY, noise_entropies

MARKET = cd.parse("graph cyclic; z -> x -> y -> x; w -> y; y -> v").graph
RING = cd.parse("graph cyclic; e -> a -> b -> c -> a; c -> d").graph


def rows_of(graph, rows=4_000, noise="exponential", seed=0):
    return linear_rows(graph, rows, seed, noise, 0.4, 0.7)[1]


def false_claims(found, truth):
    ends = ((a, ENDS[link][0], b) for a in found.nodes for link, b in found.around[a])
    return [
        (a, mark, b)
        for a, mark, b in ends
        if mark != "circle" and (mark == "tail") != (b in descendants(truth, [a]))
    ]


@pytest.mark.parametrize("seed", range(40))
def test_with_an_oracle_no_claim_is_false(seed):
    truth = random_cyclic(seed, 7, 0.18, 0)
    assert cd.compare(cd.discover(truth, "ccd"), truth).shd == 0
    confounded = random_cyclic(seed, 6, 0.2, 0.1)
    assert not false_claims(cd.discover(confounded, "fci", cycles=True).graph, confounded)


def test_ccd_finds_richardsons_two_cycle_in_normal_data_and_is_the_default_there():
    truth = cd.parse("graph cyclic; z -> x -> y -> x; w -> y").graph
    wanted = cd.parse("graph cpag; z, w -> x, y; x -- y").graph
    rows = rows_of(truth, 20_000, "normal")
    assert cd.discover(truth, "ccd").graph == cd.discover(rows, "ccd").graph == wanted
    found = cd.discover(rows, cycles=True)
    assert found.graph.kind == "cpag"
    assert not false_claims(found.graph, truth)


@pytest.mark.parametrize("method", [None, "ling"])
@pytest.mark.parametrize("noise", ["exponential", "uniform", "laplace"])
@pytest.mark.parametrize("truth", [MARKET, RING])
def test_noise_gives_the_arrows_and_the_weights_in_any_units(method, noise, truth):
    weights, rows = linear_rows(truth, 4_000, 0, noise, 0.4, 0.7)
    units = np.array([1e-3, -1, 50, 1, 1e4])
    found = cd.discover((rows * units + 7).iloc[:, ::-1], method, cycles=True)
    assert found.graph == truth
    for a, b, weight in found.weights:
        i, j = truth.nodes.index(a), truth.nodes.index(b)
        assert weight * units[i] / units[j] == pytest.approx(weights[i, j], abs=0.1)
    assert cd.parse(found.to_scm()).graph == truth
    assert np.allclose(cd.simulate(found, 20_000)[[*rows]].corr(), (rows * units).corr(), atol=0.05)


def test_opposite_arrows_that_cancel_are_found():
    errors = np.random.default_rng(0).exponential(size=(3_000, 2))
    rows = errors @ np.linalg.inv([[1, -0.5], [0.5, 1]])
    assert len(cd.discover(rows, cycles=True).graph.edges) == 2


def test_ling_lists_each_equivalent_model_and_marks_the_stable_one():
    rows = rows_of(RING)
    found = cd.discover(rows, "ling")
    assert (found.figures["models"], found.figures["stable models"]) == (2, (1,))
    assert found.models[1].graph == cd.parse("graph cyclic; e -> c -> b -> a -> c; c -> d").graph
    assert np.allclose(cd.simulate(found.models[1], 40_000)[[*rows]].corr(), rows.corr(), atol=0.05)


def test_a_complete_graph_has_a_model_for_every_order():
    weights = np.random.default_rng(0).uniform(0.1, 0.2, (4, 4)) * (1 - np.eye(4))
    assert len([*equivalent_weights(weights)]) == 24


def test_fask_directs_skewed_variables_and_finds_a_two_cycle():
    errors = np.random.default_rng(0).exponential(size=(20_000, 4)) ** 1.5
    weights = np.zeros((4, 4))
    weights[[0, 1, 2], [1, 0, 3]] = 0.6, 0.5, 0.5
    found = cd.discover(errors @ np.linalg.inv(np.eye(4) - weights), "fask")
    assert {edge[::2] for edge in found.graph.edges} == {("x0", "x1"), ("x1", "x0"), ("x2", "x3")}
    assert cd.discover(rows_of(RING, noise="uniform"), "fask").graph.kind == "cpag"


@pytest.mark.parametrize("curve", [np.square, np.exp])
def test_curves_get_no_linear_equations(curve):
    x, e, other = np.random.default_rng(0).uniform(-2, 2, (3, 2_000))
    found = cd.discover({"x": x, "y": curve(x) + e / 2, "other": other}, cycles=True)
    assert found.graph.edges == (("x", "o-o", "y"),)


@pytest.mark.parametrize("method", ["ccd", "cyclic-fci", "two-step", "ling", "fask"])
def test_knowledge_holds(method):
    known = cd.parse("graph cyclic; x -> y -> x; tiers v < z; forbid w -- y")
    graph = cd.discover(rows_of(MARKET), method, knowledge=known).graph
    tails = {(a, b) for a in graph.nodes for k, b in graph.around[a] if ENDS[k][0] == "tail"}
    assert {("x", "y"), ("y", "x")} <= tails
    assert "y" not in dict(map(reversed, graph.around["w"]))
    assert "v" not in descendants(
        cd.Graph("cyclic", graph.nodes, ((a, "->", b) for a, b in tails)), "z"
    )


@pytest.mark.parametrize("method", [None, "ccd", "bcause"])
def test_the_bootstrap_keeps_loops(method):
    found = cd.discover(rows_of(MARKET, 3_000), method, cycles=True, bootstrap=8)
    assert cd.is_legal(found)
    assert found.graph == MARKET if method is None else found.graph.kind == "cpag"
    assert "feedback loops, and each row" in cd.report(found).render("text")


def test_what_cannot_have_cycles_says_so():
    with pytest.raises(cd.UsageError, match="assumes no feedback"):
        cd.discover(MARKET, "pc", cycles=True)
    with pytest.raises(cd.UsageError, match="leave out cycles"):
        cd.discover(rows_of(RING), cycles=True, lags=1)


def test_the_entropy_kernel_has_the_right_value_and_gradient():
    columns = np.random.default_rng(0).laplace(size=(3, 20_000))
    columns -= columns.mean(axis=1, keepdims=True)

    def at(weights):
        figures, gradient = np.zeros((3, 3)), np.zeros(2)
        arrows = np.array([0, 2, 2, 2]), np.array([1, 2]), np.array(weights)
        noise_entropies(
            columns, np.arange(1), *arrows, 0.1, np.empty((3, 24_000)), figures, gradient
        )
        return figures[0, ENTROPY], gradient

    assert at([0.0, 0.0])[0] == pytest.approx(1 + np.log(2), abs=0.02)
    slope = (at([0.3 + 1e-6, -0.2])[0] - at([0.3 - 1e-6, -0.2])[0]) / 2e-6
    assert at([0.3, -0.2])[1][0] == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize("latents", [False, True])
def test_by_default_tests_deny_no_feedback(latents):
    """The loop's way back is too weak to show, so the named method takes y for a collider."""
    weights = np.zeros((4, 4))
    weights[[0, 1, 2, 3], [2, 2, 3, 1]] = 0.6, 0.6, 0.6, 0.01
    rows = np.random.default_rng(0).normal(size=(2_000, 4)) @ np.linalg.inv(np.eye(4) - weights)
    assert ("x1", "->", "x2") in cd.discover(rows, "ccd").graph.edges
    graph = cd.discover(rows, cycles=True, latents=latents).graph
    marks = {mark for _, link, _ in graph.edges for mark in ENDS[link]}
    assert marks == {"tail", "circle"}


def test_opposite_arrows_that_cancel_give_no_false_cause():
    """Price and quantity are nearly uncorrelated, so each cause looks like their common effect."""
    market = cd.parse(
        "graph cyclic; a ~ Normal(0, 1); b ~ Normal(0, 1)\n"
        "q := -0.8*p + 0.6*a + Normal(0, 1); p := 0.5*q + 0.7*b + Normal(0, 0.5)"
    )
    for seed in range(10):
        graph = cd.discover(cd.simulate(market, 2_000, seed=seed), cycles=True).graph
        assert not {"a", "b"} & {*graph.linked("p", "->", "--o"), *graph.linked("q", "->", "--o")}


def test_a_small_weight_that_plainly_shows_is_kept():
    """Standardised, x1 -> x0 is 0.18: the noise of x0 is much the larger."""
    errors = np.random.default_rng(0).exponential(size=(2_000, 2)) * [2, 0.5]
    weights = np.array([[0, 0.1], [0.7, 0]])
    found = cd.discover(errors @ np.linalg.inv(np.eye(2) - weights), cycles=True)
    assert {edge[::2] for edge in found.graph.edges} == {("x0", "x1"), ("x1", "x0")}


def test_one_curve_among_many_variables_leaves_the_other_arrows():
    rows = np.random.default_rng(0).exponential(size=(2_000, 20))
    rows[:, 1::2] += 0.7 * rows[:, ::2]
    rows[:, 1] += 2 * np.sin(3 * rows[:, 0])
    edges = cd.discover(rows, cycles=True).graph.edges
    assert {*edges} == {
        ("x0", "o-o", "x1"),
        *((f"x{k}", "->", f"x{k + 1}") for k in range(2, 20, 2)),
    }


def test_logarithms_or_an_unrelated_flag_leave_the_loop():
    rows = cd.simulate(Path(__file__).parents[2] / "examples/market.scm", 2_000)
    flag = np.random.default_rng(0).integers(0, 2, len(rows))
    truth = {
        ("cost", "price"),
        ("income", "quantity"),
        ("price", "quantity"),
        ("quantity", "price"),
    }
    for table in np.exp(rows / 2), rows.assign(flag=flag):
        assert {edge[::2] for edge in cd.discover(table, cycles=True).graph.edges} == truth
